"""When each pair was logged. Time is counted in days since 1970-01-01 UTC."""

from dataclasses import dataclass
from typing import Self

import numpy as np

SECONDS_PER_DAY = 86_400
_LAST_SECOND = 2.0**62


@dataclass(frozen=True, eq=False)
class Events:
    """The rows of a timed log, by pair and then by day, whatever their order in the source."""

    entries: np.ndarray
    """Each event's position in the Log's `counts.data`: int32."""
    days: np.ndarray
    """Each event's time: float64."""
    weights: np.ndarray | None
    """Each event's weight, if a weight column was named: float64."""

    @classmethod
    def from_rows(cls, cells: np.ndarray, days: np.ndarray, weights: np.ndarray | None) -> Self:
        """Put rows in order, given each one's cell: row × the number of items + column."""
        order = np.lexsort((days, cells) if weights is None else (weights, days, cells))
        entries = _number_runs(cells[order])
        return cls(entries, days[order], None if weights is None else weights[order])

    def __len__(self) -> int:
        return len(self.days)

    def select(self, mask: np.ndarray) -> Self:
        """The events where `mask` is true, for a Log that keeps only the pairs among them."""
        weights = None if self.weights is None else self.weights[mask]
        return type(self)(_number_runs(self.entries[mask]), self.days[mask], weights)


def date_text(day: float) -> str:
    """A day for people, in UTC: `2011-11-01`, or `2011-11-01 08:26:00` if it is not midnight."""
    seconds = round(float(np.clip(day * SECONDS_PER_DAY, -_LAST_SECOND, _LAST_SECOND)))
    return str(np.datetime64(seconds, "s")).removesuffix("T00:00:00").replace("T", " ")


def _number_runs(keys: np.ndarray) -> np.ndarray:
    """0 for the first run of equal keys, 1 for the next, and so on."""
    numbers = np.zeros(len(keys), dtype=np.int32)
    np.cumsum(keys[1:] != keys[:-1], out=numbers[1:])
    return numbers
