"""How many positives a log is missing, and where. Ranks and scores in, numbers out."""
