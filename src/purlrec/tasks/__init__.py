"""Jobs other than recommending, built on the same models."""
