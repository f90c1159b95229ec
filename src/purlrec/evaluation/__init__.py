"""Accuracy of recommendation lists on pairs that training did not see."""
