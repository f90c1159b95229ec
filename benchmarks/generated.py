"""Large generated logs, with power-law degrees and tastes that a model can learn."""

import numpy as np
from scipy.sparse import csr_array

_TASTES = 50
_OFF_TASTE = 0.2
_ROWS_PER_DRAW = 4_000_000


def power_law_log(users: int, items: int, entries: int, seed: int = 0) -> csr_array:
    """A 0/1 matrix with about that many distinct entries, and at least one for each user.

    The r-th busiest user and the r-th most popular item have degrees in proportion to r^−0.5 and
    r^−0.75. Each item has one of 50 tastes, and four in five of a user's items have one of two.
    """
    random = np.random.default_rng(seed)
    activity = random.permutation(np.arange(1, users + 1) ** -0.5)
    likes = random.integers(_TASTES, size=(users, 2), dtype=np.int8)
    names = random.permutation(items).astype(np.int32)
    counts = 1 + random.poisson(activity * ((entries - users) / activity.sum()))
    edges = np.searchsorted(np.cumsum(counts), np.arange(0, counts.sum(), _ROWS_PER_DRAW))

    def draw(rows: np.ndarray) -> np.ndarray:
        tastes = likes[rows, random.integers(2, size=len(rows))]
        is_off = random.random(len(rows)) < _OFF_TASTE
        tastes = np.where(is_off, random.integers(_TASTES, size=len(rows)), tastes)
        places = (random.random(len(rows)) ** 4 * (items // _TASTES)).astype(np.int64)
        return rows * items + names[places * _TASTES + tastes]

    columns, degrees = [], []
    for block in np.split(np.arange(users), edges[1:]):
        wanted, cells = counts[block], np.zeros(0, np.int64)
        found = np.zeros_like(wanted)
        # Popular items are drawn twice, so the shortfall is drawn again.
        for _ in range(3):
            cells = np.sort(np.append(cells, draw(np.repeat(block, wanted - found))))
            cells = cells[np.diff(cells, prepend=-1) > 0]
            found = np.bincount(cells // items - block[0], minlength=len(block))
        columns.append((cells % items).astype(np.int32))
        degrees.append(found)
    indices = np.concatenate(columns)
    indptr = np.append(0, np.cumsum(np.concatenate(degrees))).astype(np.int32)
    return csr_array((np.ones(len(indices), np.float32), indices, indptr), shape=(users, items))
