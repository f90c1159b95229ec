"""The largest k stored values of each row of a CSR matrix."""

import numpy as np

from purlrec.kernels.compiler import Floats, Ints, kernel
from purlrec.kernels.selection import largest_columns


@kernel
def largest_entries(indptr: Ints, data: Floats, rows: Ints, k: int) -> Ints:
    """For each of `rows`, the places in `data` of its k largest values. Each must have k."""
    best = np.empty((len(rows), k), np.int64)
    for position, row in enumerate(rows):
        values = data[indptr[row] : indptr[row + 1]]
        columns = largest_columns(values.reshape(1, len(values)), k)
        for rank in range(k):
            best[position, rank] = indptr[row] + columns[0, rank]
    return best
