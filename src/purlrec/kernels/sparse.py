"""Products between factor matrices and the logged cells."""

import numpy as np

from purlrec.kernels.compiler import Floats, Ints, kernel
from purlrec.kernels.prefetch import prefetch_row

_AHEAD = 8


@kernel
def pair_products(left: Floats, rows: Ints, right: Floats, columns: Ints) -> Floats:
    """left[rows[p]] · right[columns[p]] for each pair p."""
    products = np.empty(len(rows), np.float32)
    for pair in range(len(rows)):
        prefetch_row(right, columns[min(pair + _AHEAD, len(rows) - 1)])
        row, column = rows[pair], columns[pair]
        total = np.float32(0)
        for f in range(left.shape[1]):
            total += left[row, f] * right[column, f]
        products[pair] = total
    return products


@kernel
def add_product(out: Floats, indptr: Ints, indices: Ints, values: Floats, factors: Floats) -> None:
    """out += A @ factors, for a block of rows of the CSR matrix A."""
    for row in range(len(out)):
        for entry in range(indptr[row], indptr[row + 1]):
            prefetch_row(factors, indices[min(entry + _AHEAD, len(indices) - 1)])
            value, column = values[entry], indices[entry]
            for f in range(out.shape[1]):
                out[row, f] += value * factors[column, f]


@kernel
def add_rows(out: Floats, rows: Ints, values: Floats) -> None:
    """out[rows] += values."""
    for position in range(len(rows)):
        total, value = out[rows[position]], values[position]
        for f in range(len(total)):
            total[f] += value[f]
