"""Held-out positives, seen as hits down a ranking of the cells that a model was not trained on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Hits:
    """Several folds' rankings, laid side by side. Only ranks count, so scores have no scale."""

    ranks: NDArray[np.floating]
    """For each hit in turn, how many cells of all the folds rank above it."""
    cells: float
    """The untrained cells of all the folds."""

    @classmethod
    def pooled(cls, ranks: Sequence[NDArray[np.floating]], cells: Sequence[float]) -> Self:
        """From each fold's own ranks and number of cells."""
        shares = [of_fold / max(size, 1) for of_fold, size in zip(ranks, cells, strict=True)]
        return cls(np.sort(np.concatenate(shares)) * sum(cells), sum(cells))

    def halved(self) -> Self:
        """For a ranking that has every cell twice, and so only seems to hold twice the evidence."""
        return type(self)(self.ranks[1::2] / 2, self.cells / 2)

    def __len__(self) -> int:
        return len(self.ranks)

    def depths(self, counts: NDArray[np.integer]) -> NDArray[np.floating]:
        """How many cells one has to go down to find so many hits."""
        return np.maximum(np.concatenate([[0], self.ranks + 0.5])[counts], counts)
