"""Generated grids whose whole truth is known."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.sparse import csr_array
from scipy.special import expit


class Planted(NamedTuple):
    truth: np.ndarray
    log: csr_array

    @property
    def prior(self) -> float:
        return float(self.truth.mean())


def thresholded(random, prior, rank=5, shape=(1000, 1000)):
    """The highest cells of a low-rank matrix are the true positives."""
    matrix = random.standard_normal((shape[0], rank)) @ random.standard_normal((rank, shape[1]))
    return matrix > np.quantile(matrix, 1 - prior)


def drawn(random, prior, rank=5, shape=(1000, 1000), taste=2.0, spread=1.2):
    """Each cell is drawn from its own probability, with busy users and popular items."""
    users, items = (random.standard_normal((size, rank + 1)) for size in shape)
    logits = taste * users[:, 1:] @ items[:, 1:].T / rank**0.5
    logits += spread * (users[:, :1] + items[:, 0])
    offset = brentq(lambda offset: expit(logits + offset).mean() - prior, -50, 50, xtol=1e-3)
    return random.random(shape) < expit(logits + offset)


def logged(random, truth, label_rate, popularity_bias=0.0):
    """Show a share of the true positives. With a bias, popular items are shown more often."""
    appeal = (truth.sum(axis=0) + 1.0) ** popularity_bias
    rates = label_rate * appeal / np.average(appeal, weights=truth.sum(axis=0))
    return Planted(truth, csr_array(truth & (random.random(truth.shape) < rates)))
