"""A hash table of byte strings, with linear probing (Knuth, The Art of Computer Programming, 6.4).

Strings lie end to end, and `offsets` says where each starts. They are read through `words`, a view
whose entry n is the eight bytes from byte n on. A slot holds a string's hash in its upper half and
the string's number + 1 in its lower half. An empty slot holds 0.
"""

import numpy as np

from purlrec.kernels.compiler import Ints, kernel

_GOLDEN_RATIO = -0x61C8864680B583EB
_LOWER_HALF = 0xFFFFFFFF
_GROUP = 64


@kernel
def number_strings(
    words: Ints,
    offsets: Ints,
    seed: int,
    slots: Ints,
    known_words: Ints,
    known_offsets: Ints,
    known_count: int,
    adding: bool,
) -> tuple[Ints, int, int]:
    """Each string's number in the table. One that is new is added, or else gets −1.

    Returns the numbers, the new count of known strings, and a sum that means nothing.
    """
    numbers = np.empty(len(offsets) - 1, np.int32)
    hashes = np.empty(_GROUP, np.int64)
    mask, touched = len(slots) - 1, 0
    for first in range(0, len(numbers), _GROUP):
        size = min(_GROUP, len(numbers) - first)
        for n in range(size):
            hashes[n] = _hash(words, offsets[first + n], offsets[first + n + 1], seed)
        # A look-up waits on three cache misses. In this loop, those of a whole group overlap.
        for n in range(size):
            likeliest = max((slots[hashes[n] & mask] & _LOWER_HALF) - 1, 0)
            touched += known_words[known_offsets[likeliest]]
        for n in range(size):
            start, end, at = offsets[first + n], offsets[first + n + 1], hashes[n] & mask
            while slots[at]:
                number = (slots[at] & _LOWER_HALF) - 1
                if slots[at] >> 32 == hashes[n] and _is_equal(
                    words, start, end, known_words, known_offsets[number], known_offsets[number + 1]
                ):
                    break
                at = (at + 1) & mask
            if adding and not slots[at]:
                tail = known_offsets[known_count]
                for step in range(0, end - start, 8):
                    known_words[tail + step] = words[start + step]
                known_count += 1
                known_offsets[known_count] = tail + end - start
                slots[at] = hashes[n] << 32 | known_count
            numbers[first + n] = (slots[at] & _LOWER_HALF) - 1
    return numbers, known_count, touched


@kernel
def spread_slots(slots: Ints, size: int) -> Ints:
    """The same entries in a larger table. `size` is a power of two."""
    wider = np.zeros(size, np.int64)
    for slot in slots:
        if slot:
            at = (slot >> 32) & (size - 1)
            while wider[at]:
                at = (at + 1) & (size - 1)
            wider[at] = slot
    return wider


@kernel
def _hash(words: Ints, start: int, end: int, seed: int) -> int:
    """31 bits, by multiplying and folding each word in turn."""
    mixed = seed + end - start
    for at in range(start, end, 8):
        mixed = (mixed ^ _first_bytes(words[at], end - at)) * _GOLDEN_RATIO
        mixed ^= (mixed >> 32) & _LOWER_HALF
    return (mixed * _GOLDEN_RATIO >> 33) & (_LOWER_HALF >> 1)


@kernel
def _is_equal(
    words: Ints, start: int, end: int, others: Ints, other_start: int, other_end: int
) -> bool:
    if end - start != other_end - other_start:
        return False
    for step in range(0, end - start, 8):
        if _first_bytes(words[start + step] ^ others[other_start + step], end - start - step):
            return False
    return True


@kernel
def _first_bytes(word: int, count: int) -> int:
    """A little-endian word without the bytes that belong to the next string."""
    return word if count >= 8 else word & ((1 << 8 * count) - 1)
