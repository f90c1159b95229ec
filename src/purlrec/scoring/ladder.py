"""Where a score stands among very many cells, kept in a few thousand numbers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from purlrec.kernels.compiler import Floats, Ints
from purlrec.kernels.pool import Pool
from purlrec.scoring.ranking import open_scores, user_blocks
from purlrec.scoring.scorer import Queries, Scorer

# Each rung stands for this share of the cells above it, so the very top is exact.
_RUNG_WIDTH = 0.005


@dataclass(frozen=True)
class Ladder:
    scores: Floats
    """Distinct and rising."""
    counts: Floats
    """How many cells each score stands for."""

    @classmethod
    def of(cls, scores: Floats) -> Self:
        falling = np.sort(scores)[::-1]
        rungs = int(np.log(len(falling) + 1) / _RUNG_WIDTH) + 2
        edges = np.unique(np.geomspace(1, len(falling) + 1, rungs).round().astype(int)) - 1
        return cls(falling[(edges[:-1] + edges[1:]) // 2], np.diff(edges)).joined()

    def joined(self, *others: "Ladder") -> Self:
        ladders: list[Ladder] = [self, *others]
        scores, rungs = np.unique(np.concatenate([x.scores for x in ladders]), return_inverse=True)
        counts = np.bincount(rungs, np.concatenate([x.counts for x in ladders]))
        return type(self)(scores, counts.astype(float))

    @property
    def cells(self) -> float:
        return float(self.counts.sum())

    def ranks(self, scores: Floats) -> Floats:
        """How many cells stand above each score, in rising order. Ties are spread evenly."""
        falling = np.sort(scores)[::-1]
        from_top = self.cells - np.concatenate([[0], np.cumsum(self.counts)])
        above = from_top[np.searchsorted(self.scores, falling, side="right")]
        tied = from_top[np.searchsorted(self.scores, falling, side="left")] - above
        first, last = (np.searchsorted(-falling, -falling, side=side) for side in ("left", "right"))
        return above + tied * (np.arange(len(falling)) - first + 0.5) / (last - first)

    def scores_at(self, ranks: Floats) -> Floats:
        rungs = np.searchsorted(np.cumsum(self.counts[::-1]), ranks)
        return self.scores[::-1][rungs.clip(max=len(self.scores) - 1)]


def unlogged_ladders(
    scorer: Scorer,
    log: csr_array,
    users: Ints,
    pool: Pool,
    floor: float = -np.inf,
    item_groups: list[np.ndarray] | None = None,
) -> list[Ladder]:
    """The users' unlogged cells that score above `floor`: a ladder for each mask over the items."""

    def block_ladders(block: slice) -> list[Ladder]:
        scores = open_scores(scorer, Queries.from_log(log, users[block]))
        high = scores > floor
        masks = [high] if item_groups is None else [high & group for group in item_groups]
        return [Ladder.of(scores[mask]) for mask in masks]

    blocks = user_blocks(len(users), log.shape[1]) or [slice(0, 0)]
    by_group = zip(*pool.map(block_ladders, blocks), strict=True)
    return [Ladder.joined(*ladders) for ladders in by_group]
