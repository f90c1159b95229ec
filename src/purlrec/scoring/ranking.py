"""From any Scorer to lists, pairs' scores and ranks, a block of users at a time."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from purlrec.kernels.compiler import Floats, Ints
from purlrec.kernels.pool import Pool, even_blocks
from purlrec.kernels.selection import largest_columns
from purlrec.scoring.scorer import Queries, Scorer, entry_rows

_CELLS_PER_BLOCK = 4_000_000


class Lists(NamedTuple):
    """A row for each listed item: by query, and then best first."""

    positions: Ints
    """The query's position in its block."""
    items: Ints
    ranks: Ints
    """From 0."""
    scores: Floats

    @classmethod
    def joined(cls, blocks: Iterable["Lists"]) -> "Lists":
        none = cls(*np.zeros((3, 0), np.int32), np.zeros(0, np.float32))
        return cls(*map(np.concatenate, zip(none, *blocks, strict=True)))

    def only(self, kept: np.ndarray) -> "Lists":
        """The rows where `kept` is true, with no gaps in their ranks."""
        positions = self.positions[kept]
        ranks = np.arange(len(positions)) - np.searchsorted(positions, positions)
        return Lists(positions, self.items[kept], ranks, self.scores[kept])


def user_blocks(users: int, items: int) -> list[slice]:
    """Blocks whose scores are small in memory, yet large enough to keep BLAS busy."""
    return even_blocks(users, min(max(_CELLS_PER_BLOCK // items, 16), 1024))


def exclude(scores: Floats, cells: csr_array) -> None:
    """Keep the stored cells out of any list."""
    scores[entry_rows(cells), cells.indices] = -np.inf


def open_scores(scorer: Scorer, queries: Queries) -> Floats:
    """The scores of the cells that may turn up next: logged ones too, if the Scorer repeats."""
    scores = scorer.scores(queries)
    if not scorer.repeats:
        exclude(scores, queries.history)
    return scores


def top_k(scores: Floats, k: int) -> Lists:
    """Each row's k best items, or fewer if the rest are excluded. Ties go to the earlier item."""
    best = largest_columns(scores, min(k, scores.shape[1]))
    best_scores = np.take_along_axis(scores, best, axis=1)
    listed = best_scores > -np.inf
    positions, ranks = np.nonzero(listed)
    return Lists(positions, best[listed], ranks, best_scores[listed])


def score_pairs(scorer: Scorer, log: csr_array, rows: Ints, items: Ints, pool: Pool) -> Floats:
    """The score of each (row, item), in the order given."""
    users, positions = np.unique(rows, return_inverse=True)
    order = np.argsort(positions, kind="stable")
    starts = np.searchsorted(positions[order], np.arange(len(users) + 1))
    scores = np.empty(len(rows), np.float32)

    def score_block(block: slice) -> None:
        pairs = order[starts[block.start] : starts[block.stop]]
        queries = Queries.from_log(log, users[block])
        scores[pairs] = scorer.pair_scores(queries, positions[pairs] - block.start, items[pairs])

    pool.run(score_block, user_blocks(len(users), log.shape[1]))
    return scores
