"""The models, what they share, and the model file."""
