"""Keep only the strongest values of each row."""

import numpy as np

from purlrec.kernels.compiler import Floats, Ints, kernel

_ALL_BUT_THE_SIGN = 0x7FFFFFFF


@kernel
def _count_from(sizes: Ints, least: int) -> int:
    count, bound = np.int32(0), np.int32(least)
    for position in range(len(sizes)):
        count += np.int32(sizes[position] >= bound)
    return int(count)


@kernel
def strongest_entries(indptr: Ints, values: Floats, k: int) -> Ints:
    """The places in `values`, which are float32, of each row's k largest in size, in their order.

    The first win a tie, and a 0 is never kept. The cut is found by bisection: the bits of a
    float's size are in the order of the sizes, and counting is a vector loop where a heap is not.
    """
    kept, count = np.empty(min(len(values), k * (len(indptr) - 1)), np.int64), 0
    for row in range(len(indptr) - 1):
        sizes = values[indptr[row] : indptr[row + 1]].view(np.int32).copy()
        sizes &= np.int32(_ALL_BUT_THE_SIGN)
        cut, too_high, above = 1, _ALL_BUT_THE_SIGN, 0
        enough = _count_from(sizes, cut)
        while enough > k and too_high - cut > 1:
            middle = (cut + too_high) // 2
            found = _count_from(sizes, middle)
            if found >= k:
                cut, enough = middle, found
            else:
                too_high, above = middle, found
        room = k - above
        for position in range(len(sizes)):
            size = sizes[position]
            if size >= cut and (size >= too_high or room > 0):
                room -= size < too_high
                kept[count] = indptr[row] + position
                count += 1
    return kept[:count]
