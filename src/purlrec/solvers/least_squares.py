"""Factored weighted least squares over the whole grid, at a cost linear in the log.

Sweeps improve every row of W and then every row of H, so the objective never rises.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from purlrec.kernels.compiler import Floats
from purlrec.kernels.least_squares import improve_bounded_rows, improve_rows
from purlrec.kernels.pool import Pool, blocks_by_entries, even_blocks

STEPS = 2
_ROWS_PER_PRODUCT = 4096


class Objective(NamedTuple):
    """Σ_logged weight · a · (X − target)² + Σ_blank X² + ridge · (‖W‖² + ‖H‖²),  X = W Hᵀ.

    a is the positive's own weight, which is 1 unless counts or weights are used. At its least
    over all factors of X, the last term is 2 · ridge · ‖X‖_*, the nuclear norm.
    """

    weight: float
    target: float
    ridge: float


def random_factors(random: np.random.Generator, rows: int, rank: int) -> Floats:
    """Where the items start."""
    return 0.1 * random.standard_normal((rows, rank), np.float32)


def gram(factors: Floats, pool: Pool) -> Floats:
    """factorsᵀ factors."""
    blocks = even_blocks(len(factors), _ROWS_PER_PRODUCT)
    parts = pool.map(lambda rows: factors[rows].T @ factors[rows], blocks)
    return sum(parts, np.zeros((factors.shape[1],) * 2))


def shared_matrix(other_gram: Floats, objective: Objective) -> Floats:
    """G + ridge·I, the part of the normal equations that all rows share."""
    # With no penalty and more factors than the log can fill, float32 needs some ridge anyway.
    ridge = max(objective.ridge, 1e-6 * other_gram.trace(), 1e-12)
    return other_gram + ridge * np.eye(len(other_gram))


def _rotate(factors: Floats, rotation: Floats, pool: Pool) -> None:
    def rotate_block(rows: slice) -> None:
        factors[rows] = factors[rows] @ rotation

    pool.run(rotate_block, even_blocks(len(factors), _ROWS_PER_PRODUCT))


class LeastSquares:
    """Holds the factors between sweeps, so that the caller decides when to stop."""

    def __init__(self, log: csr_array, rank: int, bounded: bool, seed: int, pool: Pool) -> None:
        """With `bounded`, 0 ≤ W, H ≤ √(1/rank), so that every score lies in [0, 1]."""
        self._by_user, self._by_item = log, log.T.tocsr()
        self._bound = rank**-0.5 if bounded else None
        self._pool = pool
        users, items = log.shape
        random = np.random.default_rng(seed)
        if self._bound is None:
            self.user_factors = np.zeros((users, rank), np.float32)
            self.item_factors = random_factors(random, items, rank)
        else:
            # A factor that is 0 on one side stays 0 on both, so neither starts there.
            self.user_factors = self._bound / 4 * random.random((users, rank), np.float32)
            self.item_factors = self._bound / 4 * random.random((items, rank), np.float32)

    def start_from(self, user_factors: Floats, item_factors: Floats) -> None:
        """Go on from another fit. Some of the random start stays in, since a factor that a higher
        penalty has driven to 0 could not grow back from there."""
        self.user_factors[:] = user_factors
        self.item_factors[:] = item_factors + self.item_factors / 4

    def sweep(self, objective: Objective) -> None:
        self._half_sweep(self._by_user, self.user_factors, self.item_factors, objective)
        self._half_sweep(self._by_item, self.item_factors, self.user_factors, objective)

    def _half_sweep(
        self, log: csr_array, factors: Floats, other: Floats, objective: Objective
    ) -> None:
        shared = shared_matrix(gram(other, self._pool), objective)
        if self._bound is None:
            # Turning both sides alike changes no score and no norm, and makes `shared` diagonal.
            shared, rotation = np.linalg.eigh(shared)
            for side in (factors, other):
                _rotate(side, rotation.astype(np.float32), self._pool)
        weights = np.float32(objective.weight) * log.data
        problem = log.indices, weights, objective.target, other, shared.astype(np.float32)

        def improve_block(rows: slice) -> None:
            indptr = log.indptr[rows.start : rows.stop + 1]
            if self._bound is None:
                improve_rows(factors[rows], indptr, *problem, STEPS)
            else:
                improve_bounded_rows(factors[rows], indptr, *problem, self._bound)

        self._pool.run(improve_block, blocks_by_entries(log.indptr))
