"""Logs taken apart into rows, and put together again on another grid."""

import hashlib
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from purlrec.data.account import Account
from purlrec.data.ids import Vocabulary
from purlrec.data.log import Log, as_float32, cells_of, check_size
from purlrec.data.timeline import Events


class Rows(NamedTuple):
    """A timed log's events, or another's distinct pairs."""

    users: np.ndarray
    items: np.ndarray
    counts: np.ndarray
    weights: np.ndarray | None
    days: np.ndarray | None

    @classmethod
    def of(cls, log: Log) -> Self:
        users, items = log.pairs()
        if log.events is None:
            return cls(users, items, log.counts.data, log.weights, None)
        entries = log.events.entries
        ones = np.ones(len(entries), np.float32)
        return cls(users[entries], items[entries], ones, log.events.weights, log.events.days)

    def take(self, which: np.ndarray) -> "Rows":
        return Rows._make(None if column is None else column[which] for column in self)

    def renumbered(self, users: np.ndarray, items: np.ndarray) -> Self:
        """Given each user's and each item's new number."""
        return self._replace(users=users[self.users], items=items[self.items])

    def on_day(self, day: float) -> "Rows":
        """Pairs without times, as events that all took place at once."""
        events = self.take(np.repeat(np.arange(len(self.users)), self.counts.astype(np.int64)))
        weights = None if events.weights is None else events.weights / events.counts
        ones = np.ones_like(events.counts)
        return events._replace(counts=ones, weights=weights, days=np.full(len(ones), day))

    def joined(self, other: "Rows") -> "Rows":
        """Both must have weights or neither, and likewise days."""
        pairs = zip(self, other, strict=True)
        return Rows._make(None if a is None else np.concatenate([a, b]) for a, b in pairs)

    def to_log(self, users: Vocabulary, items: Vocabulary, account: Account) -> Log:
        check_size(len(self.users), (len(users), len(items)))
        cells = cells_of(self.users, self.items, len(items))
        distinct, entries = np.unique(cells, return_inverse=True)
        starts = np.searchsorted(distinct, np.arange(len(users) + 1) * len(items)).astype(np.int32)
        counts = np.bincount(entries, self.counts).astype(np.float32)
        columns = (distinct % len(items)).astype(np.int32)
        matrix = csr_array((counts, columns, starts), shape=(len(users), len(items)))
        weights = None if self.weights is None else as_float32(np.bincount(entries, self.weights))
        events = None if self.days is None else Events.from_rows(cells, self.days, self.weights)
        return Log(users, items, matrix, weights, "pandas", account, events)


def fingerprint(log: Log) -> str:
    """The same for the same rows, in any order and from any kind of file."""
    digest = hashlib.sha256()
    rows = Rows.of(log)
    for vocabulary, numbers in ((log.users, rows.users), (log.items, rows.items)):
        is_used = np.bincount(numbers, minlength=len(vocabulary)) > 0
        spellings = vocabulary.spelled().filter(is_used).to_pylist()
        digest.update("\0".join(text.removesuffix(".0") for text in spellings).encode())
        digest.update(np.cumsum(is_used, dtype=np.int32)[numbers].data)
    for column in (rows.counts, rows.weights, rows.days):
        digest.update(b"" if column is None else np.ascontiguousarray(column).data)
    return digest.hexdigest()
