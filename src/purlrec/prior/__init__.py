"""How many positives a log is missing. Scores in, numbers out."""
