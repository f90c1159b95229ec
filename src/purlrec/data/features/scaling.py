"""Numbers brought to one scale: linearly where they behave, and tamed where they do not."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, issparse

from purlrec.data.features.ready_made import Matrix

LINEAR_REACH = 4.0
"""How many standard deviations from the mean a number is taken at face value."""
_NORMAL_DECILE_RANGE = 2.563
_LONG_TAIL = 10.0
_WILD_RATIO = 10.0


class Scale(NamedTuple):
    centre: float
    spread: float


def scale_of(values: np.ndarray) -> Scale:
    """The mean and standard deviation, once outliers have been pulled in (winsorised).

    A column of 0 and 1 is left as it is, so that it stays sparse and a rare 1 is no outlier.
    """
    values = values[~np.isnan(values)].astype(np.float64)
    if len(values) == 0 or np.isin(values, (0, 1)).all():
        return Scale(0.0, 1.0)
    low, median, high = np.quantile(values, [0.1, 0.5, 0.9], method="nearest")
    unit = high / _NORMAL_DECILE_RANGE - low / _NORMAL_DECILE_RANGE
    if unit == 0:
        others = values[values != median]
        if len(others) == 0:
            return Scale(median, 1.0)
        unit = np.median(abs(others - median))
    # Working in units keeps the squares of 1e200 and 1e-200 within range.
    with np.errstate(over="ignore"):
        pulled_in = np.clip((values - median) / unit, -LINEAR_REACH, LINEAR_REACH)
    return Scale(median + unit * pulled_in.mean(), unit * pulled_in.std())


def knee_of(values: np.ndarray) -> float | None:
    """Where a long-tailed column, such as view counts, turns logarithmic. None for any other."""
    values = values[~np.isnan(values)]
    if len(values) < 20 or values.min() < 0:
        return None
    low, median, high = np.quantile(values, [0.05, 0.5, 0.95], method="nearest")
    if median == low or high - median < _LONG_TAIL * (median - low):
        return None
    return float(np.quantile(values[values > 0], 0.1))


def bent(values: np.ndarray, knee: float | None) -> np.ndarray:
    """asinh(x / knee), which is linear below the knee and logarithmic above it."""
    return values if knee is None else np.arcsinh(values / knee)


def standardised(values: np.ndarray, centres: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """z = (x − centre) / spread up to ±4, then ±(8 − 16 / |z|), which keeps order. A gap is 0."""
    with np.errstate(over="ignore"):
        scores = (values - centres) / spreads
    scores[np.isnan(scores)] = 0
    far = abs(scores) > LINEAR_REACH
    scores[far] = np.sign(scores[far]) * LINEAR_REACH * (2 - LINEAR_REACH / abs(scores[far]))
    return scores


def shares_one_scale(vectors: np.ndarray) -> bool:
    """Whether columns look like the axes of one space, as an embedding's do.

    They do not if one's deviation is ten times the median's, or a tenth of it, or if they
    lie so far from the origin that all rows point the same way.
    """
    filled = vectors[~np.isnan(vectors).all(axis=1)]
    if len(filled) == 0 or np.isnan(filled).any():
        return len(filled) == 0
    if np.isin(filled, (0, 1)).all():
        return True
    with np.errstate(over="ignore", invalid="ignore"):
        means, variances = filled.mean(axis=0), filled.var(axis=0)
        varying = variances[variances > 0]
        if len(varying) == 0 or not np.isfinite(varying).all():
            return False
        ratios = np.sqrt(varying / np.median(varying))
        is_near_origin = means @ means <= _WILD_RATIO * varying.sum()
    return bool(is_near_origin and ratios.max() <= _WILD_RATIO and ratios.min() >= 1 / _WILD_RATIO)


def sparse_weights(matrix: csr_array) -> np.ndarray:
    """1 for each column, but less for one whose entries are wildly larger than the others'."""
    largest = abs(matrix).max(axis=0).toarray()
    if not largest.any():
        return np.ones(len(largest))
    typical = np.median(largest[largest > 0])
    is_wild = largest > _WILD_RATIO**2 * typical
    return 1 / np.where(is_wild, largest, typical)


def to_sparse(matrix: Matrix) -> csr_array:
    """float32 rows without their gaps and zeros."""
    if issparse(matrix):
        sparse = csr_array(matrix, dtype=np.float32, copy=True)
        sparse.data[np.isnan(sparse.data)] = 0
        sparse.eliminate_zeros()
        return sparse
    values = matrix.astype(np.float32)
    kept = (values != 0) & ~np.isnan(values)
    columns = np.broadcast_to(np.arange(values.shape[1], dtype=np.int32), values.shape)
    starts = np.append(0, np.cumsum(kept.sum(axis=1))).astype(np.int32)
    return csr_array((values[kept], columns[kept], starts), shape=values.shape)


def typical_length(rows: csr_array) -> float:
    """The root mean square of the lengths of the rows that are not empty."""
    filled = np.count_nonzero(np.diff(rows.indptr))
    return float(np.sqrt(np.square(rows.data, dtype=np.float64).sum() / filled)) if filled else 1.0
