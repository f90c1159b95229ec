"""One user's scores for all items."""

import numpy as np

from purlrec.kernels.compiler import Floats, kernel


@kernel
def row_products(matrix: Floats, vector: Floats) -> Floats:
    """matrix @ vector. Memory sets the pace, and four far-apart rows at once hide its waits."""
    products, quarter = np.zeros(len(matrix), np.float32), len(matrix) // 4
    for first in range(quarter):
        second, third, fourth = first + quarter, first + 2 * quarter, first + 3 * quarter
        a = b = c = d = np.float32(0)
        for f in range(len(vector)):
            a += matrix[first, f] * vector[f]
            b += matrix[second, f] * vector[f]
            c += matrix[third, f] * vector[f]
            d += matrix[fourth, f] * vector[f]
        products[first], products[second], products[third], products[fourth] = a, b, c, d
    for row in range(4 * quarter, len(matrix)):
        for f in range(len(vector)):
            products[row] += matrix[row, f] * vector[f]
    return products
