"""The label rate, from where held-out positives rank among the cells that a pilot never saw."""

import numpy as np
from numpy.typing import NDArray


def label_rate(ranks: NDArray[np.int64], folds: int, share: float) -> float:
    ranks = np.sort(ranks)
    if len(ranks) < 20:
        return 1.0
    hits = np.unique(np.geomspace(20, max(20, len(ranks) // 2), 20).astype(int))
    rates = hits / (folds * (ranks[hits - 1] + 1))
    hit_rate = min(1.0, float(np.max(rates * (1 - 2 / np.sqrt(hits)))))
    return hit_rate / (share + (1 - share) * hit_rate)
