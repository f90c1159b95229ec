"""Scorers, and the best k items under any of them."""
