"""How many held-out edges a ranking finds, against how many non-edges it lists on the way."""

from dataclasses import dataclass
from typing import Self

import numpy as np


@dataclass(frozen=True, eq=False)
class MissCurve:
    """The corners of the curve, from an empty list to one of all pairs.

    Tied pairs lie on a straight stretch, which is the mean over every order they could come in.
    """

    hits: np.ndarray
    false_alarms: np.ndarray

    @classmethod
    def from_counts(
        cls, edges: np.ndarray, above: np.ndarray, at_least: np.ndarray, non_edges: int
    ) -> Self:
        """For each distinct score of a held-out edge, from high to low: how many of these edges
        have it, and how many non-edges score above it and at least as high.
        """
        found = np.cumsum(edges)
        hits = np.column_stack([found - edges, found]).ravel()
        false_alarms = np.column_stack([above, at_least]).ravel()
        return cls(np.r_[0, hits, found[-1]], np.r_[0, false_alarms, non_edges])

    def precision(self) -> float:
        """The share of held-out edges among as many top pairs as there are held-out edges."""
        edges = self.hits[-1]
        return float(np.interp(edges, self.hits + self.false_alarms, self.hits) / edges)

    def miss_rate(self, false_positive_rate: float) -> float:
        """The share of held-out edges still missing when that share of non-edges is listed."""
        allowed = false_positive_rate * self.false_alarms[-1]
        return float(1 - np.interp(allowed, self.false_alarms, self.hits) / self.hits[-1])
