"""The largest k values of each row."""

import numpy as np

from purlrec.kernels.compiler import Floats, Ints, kernel

_STRIDE = 64


@kernel
def _is_worse(values: Floats, a: int, b: int) -> bool:
    """Among equal values the later column is worse, so ties always break the same way."""
    return bool(values[a] < values[b] or (values[a] == values[b] and a > b))


@kernel
def _replace_worst(heap: Ints, size: int, values: Floats, column: int) -> None:
    """Put `column` in place of the root of a heap that keeps its worst column there."""
    parent, child = 0, 1
    while child < size:
        if child + 1 < size and _is_worse(values, heap[child + 1], heap[child]):
            child += 1
        if not _is_worse(values, heap[child], column):
            break
        heap[parent] = heap[child]
        parent, child = child, 2 * child + 1
    heap[parent] = column


@kernel
def _push(heap: Ints, size: int, values: Floats, column: int) -> None:
    child = size
    while child > 0 and _is_worse(values, column, heap[(child - 1) // 2]):
        heap[child] = heap[(child - 1) // 2]
        child = (child - 1) // 2
    heap[child] = column


@kernel
def largest_columns(scores: Floats, k: int) -> Ints:
    """For each row, the columns of its k largest scores, best first. Needs k ≤ columns."""
    best = np.empty((len(scores), k), np.int32)
    if k == 0:  # An empty heap has no root to read.
        return best
    for row in range(len(scores)):
        values, heap = scores[row], best[row]
        for column in range(k):
            _push(heap, column, values, column)
        for start in range(k, len(values), _STRIDE):
            stretch = values[start : start + _STRIDE]
            # Few stretches hold a newcomer, and counting them is a vector loop.
            worst, better = values[heap[0]], np.int32(0)
            for offset in range(len(stretch)):
                better += np.int32(stretch[offset] > worst)
            if better:
                for offset in range(len(stretch)):
                    if stretch[offset] > values[heap[0]]:
                        _replace_worst(heap, k, values, start + offset)
        for size in range(k - 1, 0, -1):
            last = heap[size]
            heap[size] = heap[0]
            _replace_worst(heap, size, values, last)
    return best
