"""Predicted against observed rates: do pairs with a chance of 0.3 come true 3 times in 10?"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from purlrec.evaluation.bootstrap import CONFIDENCE, Estimate

_MOST_BINS = 8
_HITS_PER_BIN = 25


class Rate(NamedTuple):
    """Some pairs: how many, their mean chance, and the share that came true."""

    pairs: int
    predicted: float
    observed: Estimate


def rate_of(rows: np.ndarray, chances: np.ndarray, outcomes: np.ndarray) -> Rate:
    """`rows` has each pair's user.

    One user's pairs come true together, as in one large order. So the interval is Jeffreys' at
    the size of an independent sample that would be as precise (Korn and Graubard 1998).
    """
    share, size = float(outcomes.mean()), float(len(outcomes))
    variance = np.sum(np.bincount(rows, outcomes - share) ** 2) / size**2
    if variance > 0:
        size = min(size, share * (1 - share) / variance)
    tail = (1 - CONFIDENCE) / 2
    low, high = betaincinv(size * share + 0.5, size * (1 - share) + 0.5, [tail, 1 - tail]).tolist()
    observed = Estimate(share, min(low, share), max(high, share))
    return Rate(len(outcomes), float(chances.mean()), observed)


def binned_rates(rows: np.ndarray, chances: np.ndarray, outcomes: np.ndarray) -> list[Rate]:
    """Bins of rising chance that expect about as many hits each. Equal chances share a bin."""
    rising = np.sort(chances)
    expected = np.cumsum(rising)
    count = int(np.clip(expected[-1] // _HITS_PER_BIN, 1, _MOST_BINS))
    edges = rising[np.searchsorted(expected, expected[-1] * np.arange(1, count) / count)]
    bins = np.searchsorted(edges, chances)
    members = (bins == number for number in np.unique(bins))
    return [rate_of(rows[chosen], chances[chosen], outcomes[chosen]) for chosen in members]
