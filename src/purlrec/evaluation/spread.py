"""How picks spread over a catalogue, from its best sellers to its long tail."""

from dataclasses import dataclass
from typing import Self

import numpy as np

TIERS = 3


@dataclass(frozen=True, eq=False)
class Tiers:
    """The catalogue from most to least logged, cut where a third and two thirds of the log lie.

    Cutting by the log's mass, and not by the number of items, suits a catalogue of any skew.
    """

    of_item: np.ndarray

    @classmethod
    def by_popularity(cls, users_per_item: np.ndarray) -> Self:
        order = np.argsort(-users_per_item, kind="stable")
        ahead = np.cumsum(users_per_item[order]) - users_per_item[order]
        of_item = np.empty(len(order), np.int64)
        of_item[order] = np.minimum(TIERS * ahead // users_per_item.sum(), TIERS - 1)
        return cls(of_item)

    def sizes(self) -> list[int]:
        return np.bincount(self.of_item, minlength=TIERS).tolist()

    def shares(self, picks_per_item: np.ndarray) -> list[float]:
        """The share of the picks that falls in each tier. All are 0 if there is no pick."""
        picks = np.bincount(self.of_item, picks_per_item, minlength=TIERS)
        return (picks / max(picks.sum(), 1)).tolist()
