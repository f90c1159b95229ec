"""Factored weighted least squares over the whole grid, at a cost linear in the log.

    Σ_logged c (w·h − target)² + Σ_blank (w·h)² + ridge · (‖W‖² + ‖H‖²)

is minimised by sweeps that improve every row of W, and then every row of H.
"""

import numpy as np
from scipy.sparse import csr_array

from purlrec.kernels.compiler import Floats
from purlrec.kernels.least_squares import improve_rows
from purlrec.kernels.pool import Pool, blocks_by_entries, even_blocks

_STEPS = 2
_ROWS_PER_PRODUCT = 4096


def gram(factors: Floats, pool: Pool) -> Floats:
    """factorsᵀ factors."""
    blocks = even_blocks(len(factors), _ROWS_PER_PRODUCT)
    parts = pool.map(lambda rows: factors[rows].T @ factors[rows], blocks)
    return sum(parts, np.zeros((factors.shape[1],) * 2))


def _rotate(factors: Floats, rotation: Floats, pool: Pool) -> None:
    def rotate_block(rows: slice) -> None:
        factors[rows] = factors[rows] @ rotation

    pool.run(rotate_block, even_blocks(len(factors), _ROWS_PER_PRODUCT))


class LeastSquares:
    """Holds the factors between sweeps, so that a search can go on from them with new settings."""

    def __init__(self, log: csr_array, rank: int, seed: int, pool: Pool) -> None:
        """`log` has each positive's own weight, which is 1 unless counts or weights are used."""
        self._by_user, self._by_item = log, log.T.tocsr()
        self._pool = pool
        users, items = log.shape
        self.user_factors = np.zeros((users, rank), np.float32)
        self.item_factors = np.random.default_rng(seed).standard_normal((items, rank), np.float32)
        self.item_factors *= 0.1

    def sweep(self, weight: float, ridge: float, target: float = 1.0) -> None:
        """Lower the objective in which c is `weight` times the positive's own weight."""
        sides = (
            (self._by_user, self.user_factors, self.item_factors),
            (self._by_item, self.item_factors, self.user_factors),
        )
        for log, factors, other in sides:
            self._half_sweep(log, factors, other, weight, ridge, target)

    def _half_sweep(
        self,
        log: csr_array,
        factors: Floats,
        other: Floats,
        weight: float,
        ridge: float,
        target: float,
    ) -> None:
        # Turning both sides alike changes no score and no norm, and makes the Gram matrix diagonal.
        eigenvalues, rotation = np.linalg.eigh(gram(other, self._pool))
        for side in (factors, other):
            _rotate(side, rotation.astype(np.float32), self._pool)
        diagonal = (np.maximum(eigenvalues, 0) + ridge).astype(np.float32)
        weights = np.float32(weight) * log.data

        def improve_block(rows: slice) -> None:
            indptr = log.indptr[rows.start : rows.stop + 1]
            improve_rows(
                factors[rows], indptr, log.indices, weights, target, other, diagonal, _STEPS
            )

        self._pool.run(improve_block, blocks_by_entries(log.indptr))
