"""Products between factor matrices and the logged cells."""

import numpy as np

from purlrec.kernels.compiler import Floats, Ints, kernel


@kernel
def pair_products(left: Floats, rows: Ints, right: Floats, columns: Ints) -> Floats:
    """left[rows[p]] · right[columns[p]] for each pair p."""
    products = np.empty(len(rows), np.float32)
    for pair in range(len(rows)):
        a, b = left[rows[pair]], right[columns[pair]]
        total = np.float32(0)
        for f in range(len(a)):
            total += a[f] * b[f]
        products[pair] = total
    return products


@kernel
def add_product(out: Floats, indptr: Ints, indices: Ints, values: Floats, factors: Floats) -> None:
    """out += A @ factors, for a block of rows of the CSR matrix A."""
    for row in range(len(out)):
        total = out[row]
        for entry in range(indptr[row], indptr[row + 1]):
            value, factor = values[entry], factors[indices[entry]]
            for f in range(len(total)):
                total[f] += value * factor[f]


@kernel
def add_rows(out: Floats, rows: Ints, values: Floats) -> None:
    """out[rows] += values."""
    for position in range(len(rows)):
        total, value = out[rows[position]], values[position]
        for f in range(len(total)):
            total[f] += value[f]
