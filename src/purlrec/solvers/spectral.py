"""A start for least squares: the log's leading singular directions, roughly.

From random factors, the first few sweeps do little but find these. Two rounds of subspace
iteration (Halko et al. 2011) cost about one sweep, and get as far as three.
"""

import numpy as np
from scipy.sparse import csr_array

from purlrec.kernels.compiler import Floats, Ints
from purlrec.kernels.pool import Pool, blocks_by_entries
from purlrec.kernels.sparse import add_product
from purlrec.solvers.factors import block_of, gram, transform

ROUNDS = 2
# Busy users and popular items would otherwise take nearly all the directions for themselves.
_DAMPING = 0.25


def iterate_subspace(
    by_user: csr_array, by_item: csr_array, users: Floats, items: Floats, length: float, pool: Pool
) -> None:
    """Turn the random `items` into orthogonal columns of that length. `users` is scratch space."""
    user_scales, item_scales = (degree_scales(np.diff(log.indptr)) for log in (by_user, by_item))
    for _ in range(ROUNDS):
        _multiply(users, by_user, user_scales, item_scales, items, pool)
        _multiply(items, by_item, item_scales, user_scales, users, pool)
        transform(items, orthogonalising(gram(items, pool), length), pool)


def degree_scales(degrees: Ints) -> Floats:
    return degrees.clip(min=1).astype(np.float32) ** -_DAMPING


def orthogonalising(factor_gram: Floats, length: float) -> Floats:
    """A direction that the log lacks holds only rounding, and stays short."""
    sizes, axes = np.linalg.eigh(factor_gram)
    return np.asarray(length * axes / np.sqrt(sizes.clip(1e-6 * sizes[-1] + 1e-30)))


def _multiply(
    out: Floats,
    log: csr_array,
    row_scales: Floats,
    column_scales: Floats,
    other: Floats,
    pool: Pool,
) -> None:
    def multiply_block(rows: slice) -> None:
        indptr, indices, values = block_of(log, rows)
        out[rows] = 0
        add_product(out[rows], indptr, indices, values * column_scales[indices], other)
        out[rows] *= row_scales[rows, None]

    pool.run(multiply_block, blocks_by_entries(log.indptr))
