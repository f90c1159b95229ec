"""The items that stand in for the whole catalogue in each batch."""

import numpy as np

from purlrec.kernels.compiler import Floats, Ints


def inclusion_chances(counts: Ints, size: int) -> Floats:
    """Each item's chance to be in a sample of `size` distinct items.

    Popular items score high and so carry most of the gradient. Drawing them more often, and
    weighting each draw by 1 / chance, lowers the noise and adds no bias.
    """
    if size >= len(counts):
        return np.ones(len(counts))
    appeal = (counts + 1.0) ** 0.75
    certain = np.zeros(len(counts), bool)
    while True:
        chances = np.where(certain, 1, appeal * (size - certain.sum()) / appeal[~certain].sum())
        if chances.max() <= 1:
            return chances
        certain = chances >= 1


def draw_samples(chances: Floats, samples: int, random: np.random.Generator) -> list[Ints]:
    """Systematic samples: lay the chances end to end, and take the item at each whole step.

    The samples start at evenly spread offsets, so each item is drawn about its due number of times.
    """
    order = random.permutation(len(chances))
    ends = np.cumsum(chances[order])
    steps = np.arange(round(ends[-1]))
    offsets = (random.permutation(samples) + random.random()) / samples
    return [order[np.searchsorted(ends[:-1], steps + offset, side="right")] for offset in offsets]
