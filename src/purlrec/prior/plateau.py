"""The hit rate at the very top of a ranking, where every cell is taken to be a true positive.

Proximal transport between the ranks of held-out positives and of all untrained cells costs
nothing up to the weight 1/prior, and that weight is the hit rate of the top over the hit rate of
all. The narrower the top, the truer and the noisier that is. So no width is chosen: the number of
cells from one hit to the next is fitted by

    gap(u) = least_gap · (1 + growth · u^bend),    u = the share of the fitted hits that lie above,

and read at u = 0. A large bend is a long plateau with a cliff, and a small one a steady slope.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from purlrec.prior.hits import Hits

FITTED_SHARE = 0.2
FEWEST_HITS = 100

_BINS = 15
_GROWTHS = np.geomspace(0.003, 100, 60)[:, None, None]
_BENDS = np.geomspace(0.7, 6, 12)[:, None]
# The curve is trusted less where it has left the plateau, lest far bins steer the very top.
_MISFIT, _MISFIT_OFF_PLATEAU = 0.005, 0.08
_NEAR_THE_TOP = 0.1


class Plateau(NamedTuple):
    hit_rate: float
    interval: tuple[float, float]
    """Holds the fitted curve's top with a chance of 90%."""
    rise: float
    """How far the hit rate still climbs over the top 2% of the hits, as a share of its value."""


def fit_plateau(hits: Hits) -> Plateau:
    """The posterior over a grid of curves. Needs `FEWEST_HITS`."""
    fitted = int(FITTED_SHARE * len(hits))
    edges = np.unique(np.geomspace(16, fitted + 16, _BINS + 1).round().astype(int)) - 16
    counts, u = np.diff(edges), edges / fitted
    gaps = np.maximum(np.diff(hits.depths(edges)) / counts, 1)
    mean_gap = np.average(gaps, weights=counts)

    least_gaps = np.geomspace(max(1, mean_gap / 60), 1.5 * mean_gap, 300)
    excess = _GROWTHS * np.diff(u ** (_BENDS + 1)) / (_BENDS + 1) / np.diff(u)
    # The mean of n gaps is a gamma variable of shape n. Misfit lowers that shape.
    shapes = 1 / (1 / counts + _MISFIT**2 + (_MISFIT_OFF_PLATEAU * np.log1p(excess)) ** 2)
    ratios = gaps / (least_gaps[:, None, None, None] * (1 + excess))
    log_likelihood = (shapes * (np.log(ratios) - ratios + 1) + np.log(shapes) / 2).sum(axis=-1)
    posterior = np.exp(log_likelihood - log_likelihood.max())

    high, middle, low = 1 / _quantiles(least_gaps, posterior.sum(axis=(1, 2)), [0.05, 0.5, 0.95])
    rise = _quantiles(_GROWTHS * _NEAR_THE_TOP**_BENDS, posterior.sum(axis=0), [0.5])[0]
    return Plateau(float(middle), (float(low), float(high)), float(rise))


def _quantiles(values: NDArray, weights: NDArray, shares: list[float]) -> NDArray:
    order = np.argsort(values, axis=None)
    weights = weights.ravel()[order] / weights.sum()
    return np.interp(shares, np.cumsum(weights) - weights / 2, values.ravel()[order])
