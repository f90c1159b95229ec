"""Scores that are dot products of a user's and an item's factors."""

from dataclasses import dataclass

import numpy as np

from purlrec.kernels.compiler import Floats, Ints
from purlrec.kernels.sparse import pair_products
from purlrec.scoring.scorer import Queries, Scorer

# BLAS sums the rows at a block's ragged edge in another order. Padding to whole tiles keeps a
# user's scores, and so the order of near ties, the same alone and in a batch.
_TILE_ROWS = 16


@dataclass(frozen=True, eq=False)
class LowRank(Scorer):
    user_factors: Floats
    item_factors: Floats

    def scores(self, queries: Queries) -> Floats:
        rows = np.pad(queries.rows, (0, -len(queries) % _TILE_ROWS))
        return (self.user_factors[rows] @ self.item_factors.T)[: len(queries)]

    def pair_scores(self, queries: Queries, positions: Ints, items: Ints) -> Floats:
        users = self.user_factors[queries.rows]
        return pair_products(
            users, positions.astype(np.int32), self.item_factors, items.astype(np.int32)
        )
