"""What the methods learn from, and the batches in which they see it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import torch
from scipy.sparse import csr_array
from torch import Tensor

import purlrec
from purlrec.torch import PairSampler

LOGGED_SHARE_OF_BATCH, RATED_SHARE_OF_BATCH = 0.1, 0.5


class Batch(NamedTuple):
    """First some marked cells, which are logged or rated, and then cells from the whole grid."""

    users: Tensor
    items: Tensor
    marks: Tensor
    weights: Tensor
    """The share of the grid that each stands for. A marked cell counts only among the first."""
    marked: int
    """How many the first are."""

    def grid_mean(self, terms: Tensor) -> Tensor:
        """An unbiased estimate of the terms' mean over all cells."""
        return self.weights @ terms

    def only_marked(self) -> Self:
        return Batch(*(column[: self.marked] for column in self[:-1]), self.marked)


class Marks:
    """A set of cells, as a 0/1 grid and as pairs."""

    def __init__(self, matrix: csr_array, share_of_batch: float, device: str) -> None:
        self._log, self._share_of_batch = purlrec.read(matrix), share_of_batch
        self.count, self.density = self._log.positives, self._log.density
        self.grid = torch.as_tensor(matrix.toarray(), device=device).float()
        self.pairs = self.grid.nonzero(as_tuple=True)

    def batches(self, size: int, seed: int) -> "Batches":
        share, device = self._share_of_batch, self.grid.device
        sampler = PairSampler(self._log, size, positive_share=share, seed=seed, device=device)
        return Batches(self, sampler)


@dataclass(frozen=True)
class Batches:
    """Each loop over them has every marked cell once."""

    marks: Marks
    sampler: PairSampler

    def __iter__(self) -> Iterator[Batch]:
        for first, rest in self.sampler:
            users, items = (torch.cat(numbers) for numbers in zip(first, rest, strict=True))
            marks, marked = self.marks.grid[users, items], len(first.users)
            weights = (1 - marks) / len(rest.users)
            weights[:marked] = self.marks.density / marked
            yield Batch(users, items, marks, weights, marked)


@dataclass(frozen=True)
class Feedback:
    logged: Marks
    """The positives. Among the rated pairs, these are the labels."""
    rated: Marks | None
    propensities: Tensor
    """θ: each item's chance that a true positive of it is logged."""

    @classmethod
    def of(cls, logged: csr_array, rated: csr_array | None = None, device: str = "cpu") -> Self:
        """With θ = √(the item's positives / the most that an item has), as in Saito et al. 2020."""
        positives = Marks(logged, LOGGED_SHARE_OF_BATCH, device)
        counts = positives.grid.sum(dim=0).clamp(min=1)
        ratings = None if rated is None else Marks(rated, RATED_SHARE_OF_BATCH, device)
        return cls(positives, ratings, (counts / counts.max()).sqrt())

    @property
    def shape(self) -> tuple[int, int]:
        return tuple(self.logged.grid.shape)

    @property
    def device(self) -> torch.device:
        return self.logged.grid.device
