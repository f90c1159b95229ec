"""Keep each user's best items as tiles of scores go by."""

import numpy as np

from purlrec.kernels.compiler import Floats, Ints, kernel

_STRIDE = 64


@kernel
def _is_worse(score: np.float32, item: int, other_score: np.float32, other_item: int) -> bool:
    """As in `selection.py`, the later item loses a tie."""
    return bool(score < other_score or (score == other_score and item > other_item))


@kernel
def _replace_worst(scores: Floats, items: Ints, score: np.float32, item: int) -> None:
    """In a heap that keeps its worst entry at the root."""
    parent, child = 0, 1
    while child < len(items):
        right = min(child + 1, len(items) - 1)
        child += _is_worse(scores[right], items[right], scores[child], items[child])
        if not _is_worse(scores[child], items[child], score, item):
            break
        scores[parent], items[parent] = scores[child], items[child]
        parent, child = child, 2 * child + 1
    scores[parent], items[parent] = score, item


@kernel
def keep_best(
    best_scores: Floats,
    best_items: Ints,
    users: Ints,
    tile: Floats,
    tile_items: Ints,
) -> None:
    """Offer row r of `tile` to the heap of `users[r]`. A heap starts as −inf."""
    for row in range(len(users)):
        scores, items, values = best_scores[users[row]], best_items[users[row]], tile[row]
        for start in range(0, len(values), _STRIDE):
            stretch = values[start : start + _STRIDE]
            # Few stretches hold a newcomer, and counting them is a vector loop.
            worst, contenders = scores[0], np.int32(0)
            for offset in range(len(stretch)):
                contenders += np.int32(stretch[offset] >= worst)
            if contenders:
                for offset in range(len(stretch)):
                    score, item = stretch[offset], tile_items[start + offset]
                    if _is_worse(scores[0], items[0], score, item):
                        _replace_worst(scores, items, score, item)
