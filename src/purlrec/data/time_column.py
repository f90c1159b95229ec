"""A column of dates, timestamps or numbers becomes days."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from purlrec.data.date_numbers import days_from_numbers
from purlrec.data.date_repairs import repair_days
from purlrec.data.table import FLOAT_TYPES, Table, column_sql
from purlrec.data.text import quoted
from purlrec.data.timeline import SECONDS_PER_DAY, date_text
from purlrec.errors import InputError

# DuckDB alone would also take `epoch`, and read 01-02-03 as a day in the year 1.
_YEAR_FIRST = r"^\d{4}[-/]\d\d?[-/]\d"
# DuckDB wants seconds before a zone, and no space. ISO 8601 and many exports differ.
_ZONE_AFTER_MINUTES = r"([T ]\d\d:\d\d)([Z+-])"
_SPACE_BEFORE_ZONE = r" ([+-][\d:]+)$"
_SMALLEST_LIKELY_UNIX_DAY = 365


class Times(NamedTuple):
    """What a time column held."""

    days: np.ndarray | None
    """A day for every row, or None if the column cannot put the rows in order."""
    description: str | None
    warnings: list[str]


class TimeColumn:
    """Collects a column's cells a batch at a time, and reads them once all are known."""

    def __init__(self, table: Table, position: int) -> None:
        self._source, self._name = table.name, quoted(table.columns[position])
        self._column, self._type = column_sql(position), table.types[position]
        self._is_typed = self._type.startswith(("DATE", "TIMESTAMP"))
        self._batches: list[tuple[np.ndarray, ...]] = []

    def selection(self) -> dict[str, str]:
        """SQL for each cell as text, as a date's Unix seconds, and as a number. A gap is NULL."""
        if self._is_typed:
            seconds = f"epoch({self._column})"
            return {"time_text": "NULL", "time_seconds": seconds, "time_number": "NULL::DOUBLE"}
        cell = f"nullif({self._column}, 'nan')" if self._type in FLOAT_TYPES else self._column
        text = f"nullif(trim(CAST({cell} AS VARCHAR)), '')"
        tidy = rf"regexp_replace({text}, '{_SPACE_BEFORE_ZONE}', '\1')"
        tidy = rf"regexp_replace({tidy}, '{_ZONE_AFTER_MINUTES}', '\1:00\2')"
        date = f"coalesce(TRY_CAST({text} AS TIMESTAMPTZ), TRY_CAST({tidy} AS TIMESTAMPTZ))"
        is_date = f"regexp_matches({text}, '{_YEAR_FIRST}')"
        return {
            "time_text": text,
            "time_seconds": f"CASE WHEN {is_date} THEN epoch({date}) END",
            "time_number": f"CASE WHEN NOT {is_date} THEN TRY_CAST({text} AS DOUBLE) END",
        }

    def append(self, batch: pa.RecordBatch, keep: pa.BooleanArray, first_row: int) -> None:
        """Take the kept rows of a batch that has the columns of `selection`."""
        rows = first_row + pc.indices_nonzero(keep).to_numpy()
        text, seconds, numbers = (batch[name].filter(keep) for name in self.selection())
        seconds, numbers = (cells.to_numpy(zero_copy_only=False) for cells in (seconds, numbers))
        is_filled = text.is_valid().to_numpy(zero_copy_only=False)
        unread = np.flatnonzero(is_filled & np.isnan(seconds) & ~np.isfinite(numbers))
        if len(unread):
            raise self._no_date(rows[unread[0]], f"{quoted(text[unread[0]].as_py())} is no date")
        self._batches.append((rows, seconds, numbers))

    def read(self) -> Times:
        """The times of every row appended. Empties the column."""
        batches, self._batches = self._batches, []
        rows, seconds, numbers = map(np.concatenate, zip(*batches, strict=True))
        self._refuse_mixture(rows, is_date=~np.isnan(seconds), is_number=~np.isnan(numbers))
        if np.isnan(numbers).all():
            days, form = seconds / SECONDS_PER_DAY, "dates" if self._is_typed else "ISO dates"
        else:
            days, form = self._read_numbers(rows, numbers)
        sound, notes = repair_days(days)
        if sound is None:
            return Times(None, None, self._placed(notes))
        if form.startswith("Unix") and np.abs(sound).max() < _SMALLEST_LIKELY_UNIX_DAY:
            notes.append(
                "the numbers were read as Unix seconds, which puts them all near 1970-01-01. "
                "Their order holds, but if they count days or years, write them as dates."
            )
        description = f"{form}, from {date_text(sound.min())} to {date_text(sound.max())} UTC"
        return Times(sound, description, self._placed(notes))

    def _read_numbers(self, rows: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, str]:
        is_filled = ~np.isnan(numbers)
        days = np.full(len(numbers), np.nan)
        days[is_filled], form = days_from_numbers(numbers[is_filled])
        unread = np.flatnonzero(is_filled & np.isnan(days))
        if len(unread):
            cause = f"{numbers[unread[0]]:.15g} is no date, though the column holds {form}"
            raise self._no_date(rows[unread[0]], cause)
        return days, form

    def _refuse_mixture(self, rows: np.ndarray, is_date: np.ndarray, is_number: np.ndarray) -> None:
        if not (is_date.any() and is_number.any()):
            return
        if is_number.sum() <= is_date.sum():
            raise self._no_date(rows[is_number][0], "a number stands among dates")
        raise self._no_date(rows[is_date][0], "a date stands among numbers")

    def _no_date(self, row: int, cause: str) -> InputError:
        return InputError(
            f"{self._source}, row {row:,}, column {self._name}: {cause}. Write every time like "
            "2011-03-01 or 2011-03-01T08:26:00+01:00, or every time as Unix seconds or "
            "milliseconds. Leave the cell empty if the time is unknown."
        )

    def _placed(self, notes: list[str]) -> list[str]:
        return [f"{self._source}, column {self._name}: {note}" for note in notes]
