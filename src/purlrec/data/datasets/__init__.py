"""Public data sets: where their files come from, and how each one is laid out."""
