"""Recall, precision, NDCG and coverage of top-k lists, on row and column numbers."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


class Listed(NamedTuple):
    """A block of lists, with one entry for each listed pair. Ranks start at 1."""

    rows: np.ndarray
    columns: np.ndarray
    ranks: np.ndarray
    is_hit: np.ndarray


@dataclass(frozen=True)
class Accuracy:
    """One value of each metric for every user who counts, and the lists' coverage."""

    recall: np.ndarray
    precision: np.ndarray
    ndcg: np.ndarray
    coverage: float

    def means(self) -> dict[str, float]:
        """Each metric as one number, in which every user counts equally."""
        return {
            "recall": float(self.recall.mean()),
            "precision": float(self.precision.mean()),
            "ndcg": float(self.ndcg.mean()),
            "coverage": self.coverage,
        }


def accuracy_of(
    blocks: Iterable[Listed],
    truth_sizes: np.ndarray,
    catalogue_size: int,
    k: int,
    counted: np.ndarray | None = None,
) -> Accuracy:
    """Score lists of at most k entries, given the number of true items of each row.

    For a user with t true items, h of them listed, recall is h/t and precision is h/k. NDCG is
    the sum of 1/log₂(1 + rank) over the hits, divided by that sum for min(t, k) hits at the top.
    A user with a truth and no list scores 0. Columns past the catalogue add no coverage.

    The rows that are `counted` are by default those with a truth. One without has a recall of 0
    and an NDCG of 1, as in Wang et al. 2025: no order of its items is better than another.
    """
    hits = np.zeros(len(truth_sizes))
    gains = np.zeros(len(truth_sizes))
    covered = np.zeros(catalogue_size, dtype=bool)
    for rows, columns, ranks, is_hit in blocks:
        np.add.at(hits, rows[is_hit], 1)
        np.add.at(gains, rows[is_hit], _discount(ranks[is_hit]))
        covered[columns[columns < catalogue_size]] = True

    scored = np.flatnonzero(truth_sizes) if counted is None else counted
    sizes = np.maximum(truth_sizes[scored], 1)
    return Accuracy(
        recall=hits[scored] / sizes,
        precision=hits[scored] / k,
        ndcg=np.where(truth_sizes[scored] > 0, gains[scored] / _ideal_gains(sizes, k), 1.0),
        coverage=float(covered.mean()),
    )


def _discount(ranks: np.ndarray) -> np.ndarray:
    return 1 / np.log2(1.0 + ranks)


def _ideal_gains(truth_sizes: np.ndarray, k: int) -> np.ndarray:
    longest = min(k, int(truth_sizes.max()))
    gain_by_length = np.cumsum(_discount(np.arange(1, longest + 1)))
    return gain_by_length[np.minimum(truth_sizes, longest) - 1]
