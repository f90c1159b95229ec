"""How the label rate shows in a fold, when the log is a uniform sample of the true positives.

A fold trains on the log less a held-out `share` of it. Every other cell is untrained.
"""


def held_out_chance(label_rate: float, share: float) -> float:
    """The chance that an untrained true positive is a held-out one: the hit rate of a sure top."""
    return label_rate * share / (1 - label_rate * (1 - share))


def label_rate_for(hit_rate: float, share: float) -> float:
    """The inverse of `held_out_chance`."""
    return hit_rate / (share + (1 - share) * hit_rate)
