"""Auto's scores for items and users that have features and no positives."""
