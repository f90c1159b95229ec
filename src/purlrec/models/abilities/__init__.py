"""What each kind of trained Scorer can do besides scoring: fold in, update, explain, compare."""
