"""Clustering from features and pairs of points that belong together."""
