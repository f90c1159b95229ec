"""The default model: several parts, a learned way to combine them, and time."""
