"""Test pairs on the training grid."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from purlrec.data.ids import Vocabulary, as_ids, is_empty
from purlrec.data.log import Log, cells_of
from purlrec.errors import InputError, warn
from purlrec.io.inputs import LogLike
from purlrec.io.read import read
from purlrec.io.side_tables import PairList, read_pairs

PROTOCOLS = ("default", "paper")


@dataclass(frozen=True)
class Holdout:
    """The pairs that a model is tested on. By default, every user among them has a positive.

    A pair is stored as its cell, row × width + column, and cells are sorted and distinct. Items
    that training lacks take the columns past its catalogue: no model fitted here can list them,
    yet they count as truth.
    """

    train: Log
    width: int
    positives: np.ndarray
    candidates: np.ndarray | None
    """All the labelled cells, or None if the whole catalogue is to be ranked."""
    repeats: bool
    """Whether the pairs that training has are ranked, and count, too."""
    unseen_users: float
    """The share of the test set's users who have no positive in training."""
    unseen_items: float
    """The same share of its items."""
    protocol: str = "default"
    new_items: Vocabulary = field(default_factory=lambda: Vocabulary.numbers(0))
    """The ids of the columns past the catalogue."""

    def truth_sizes(self) -> np.ndarray:
        """The number of test positives of each row of the training log."""
        return np.bincount(self.positives // self.width, minlength=len(self.train.users))

    def scored_rows(self) -> np.ndarray:
        """The rows of the users who count, in order."""
        cells = self.positives if self.candidates is None else self.candidates
        return np.unique(cells // self.width)

    def is_positive(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """No pair with the column −1 is one."""
        cells = cells_of(rows, columns, self.width)
        nearest = np.searchsorted(self.positives, cells).clip(max=len(self.positives) - 1)
        return (self.positives[nearest] == cells) & (columns >= 0)

    def is_trained_on(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        trained = cells_of(*self.train.pairs(), self.width)
        return np.isin(cells_of(rows, columns, self.width), trained) & (columns >= 0)

    def columns_of(self, items: Any) -> np.ndarray:
        """Each id's column, or −1 if neither training nor the test has it."""
        columns, new = self.train.items.find(items), self.new_items.find(items)
        return np.where((columns < 0) & (new >= 0), len(self.train.items) + new, columns)

    def places_among(self, users: Vocabulary) -> np.ndarray:
        """For each row, its user's place among `users`, or −1."""
        return users.find(as_ids(self.train.users))

    def items_at(self, columns: np.ndarray) -> np.ndarray:
        """The ids of these columns, as text."""
        spellings = [*self.train.items.spelled().to_pylist(), *self.new_items]
        return np.array(spellings, dtype=object)[columns]


def make_holdout(
    train: Log, test: LogLike | PairList, repeats: bool = False, protocol: str = "default"
) -> Holdout:
    """Match `test` (pairs, or a source of them) to `train`, and warn of what is left out.

    The "paper" protocol (Wang et al. 2025) leaves nothing out. The test set's ids join the
    training grid, and pairs seen in training stay, as do users with no positive.
    """
    pairs = test if isinstance(test, PairList) else read_pairs(test)
    users, items, labels = _complete_rows(pairs)
    check_protocol(protocol, pairs.labels is not None)
    is_paper = protocol == "paper"
    if is_paper:
        train, repeats = read(train, users=pd.unique(users), items=pd.unique(items)), True
    rows = _rows_of(users, train)
    columns, new_items = _columns_of(items, train)
    width = len(train.items) + len(new_items)

    cells = rows * width + columns
    usable = rows >= 0
    if not repeats:
        usable &= ~_is_trained_on(cells, train, width)
    positives = np.unique(cells[usable & labels])
    if len(positives) == 0:
        raise InputError(
            "The test set has no positive that is new to training and whose user training knows. "
            "Check that the two use the same ids and hold different pairs, or use a larger log."
        )
    candidates = None
    if pairs.labels is not None:
        candidates = np.unique(cells[usable & (is_paper | np.isin(rows, positives // width))])
    trained_rows, trained_columns = train.pairs()
    unseen_users = _share_of_ids(users, ~np.isin(rows, trained_rows))
    unseen_items = _share_of_ids(items, ~np.isin(columns, trained_columns))
    return Holdout(
        train,
        width,
        positives,
        candidates,
        repeats,
        unseen_users,
        unseen_items,
        protocol,
        new_items,
    )


def check_protocol(protocol: str, may_have_labels: bool) -> None:
    if protocol not in PROTOCOLS:
        raise InputError(f"The protocol {protocol!r} is not known. Use default or paper.")
    if protocol == "paper" and not may_have_labels:
        raise InputError(
            "The paper's protocol ranks labelled pairs, and the test set has no labels. "
            "Give --test (test= in Python) a table with the columns user, item and label."
        )


def _complete_rows(pairs: PairList) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The users, items and labels of the rows that have both ids. No label means positive."""
    complete = ~is_empty(pairs.users) & ~is_empty(pairs.items)
    if not complete.all():
        warn(f"Test rows left out because an id is empty: {np.count_nonzero(~complete):,}.")
    labels = np.ones(len(complete), dtype=bool) if pairs.labels is None else pairs.labels
    return pairs.users[complete], pairs.items[complete], labels[complete]


def _rows_of(users: np.ndarray, train: Log) -> np.ndarray:
    rows = train.users.find(users)
    if unknown := len(pd.unique(users[rows < 0])):
        warn(f"Test users left out because training does not know them: {unknown:,}.")
    return rows


def _columns_of(items: np.ndarray, train: Log) -> tuple[np.ndarray, Vocabulary]:
    """Each item's column, and the ids of those past the catalogue."""
    columns = train.items.find(items)
    unknown = columns < 0
    # Sorted, because columns break ties, and the order of a file's rows may follow its labels.
    numbers, new_items = pd.factorize(items[unknown].astype(str), sort=True)
    columns[unknown] = len(train.items) + numbers
    return columns, Vocabulary(new_items.astype(object))


def _share_of_ids(ids: np.ndarray, chosen: np.ndarray) -> float:
    """The share of the distinct ids that are in the chosen rows."""
    return len(pd.unique(ids[chosen])) / len(pd.unique(ids))


def _is_trained_on(cells: np.ndarray, train: Log, width: int) -> np.ndarray:
    rows, columns = train.pairs()
    repeated = np.isin(cells, rows.astype(np.int64) * width + columns)
    if count := len(np.unique(cells[repeated])):
        remedy = "" if train.any_events is None else " To count them, add --repeats (repeats=True)."
        warn(f"Test pairs left out because training has them too: {count:,}.{remedy}")
    return repeated
