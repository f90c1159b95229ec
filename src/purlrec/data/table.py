"""A table that DuckDB can scan, whatever it came from."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb
import pyarrow as pa

from purlrec.data.files import LONGEST_LINE
from purlrec.data.frames import FrameKind
from purlrec.data.text import counted, listed, printable, quoted
from purlrec.errors import InputError

_BATCH_ROWS = 1_000_000
_INTEGER_TYPES = re.compile(r"U?(TINYINT|SMALLINT|INTEGER|BIGINT)")
_NESTED_TYPES = re.compile(r"^(STRUCT|MAP)\(|\]$")
FLOAT_TYPES = ("FLOAT", "DOUBLE")


def column_sql(position: int) -> str:
    """A column's name in the view `source`. A file's own names are never identifiers."""
    return f'"column #{position}"'


def literal_sql(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


@dataclass(frozen=True)
class Table:
    """The view `source` in a DuckDB connection of its own. `open_table` makes one."""

    name: str
    """What messages call it."""
    columns: list[str]
    types: list[str]
    connection: duckdb.DuckDBPyConnection
    has_header: bool = True
    frame_kind: FrameKind | None = None
    layout: str | None = None
    """The dialect in words, if it is a text file."""
    warnings: tuple[str, ...] = ()

    def positions_of(self, name: str) -> list[int]:
        """The columns with exactly this name, or else those that have it in another letter case."""
        exact = [n for n, column in enumerate(self.columns) if column == name]
        loose = name.strip().casefold()
        return exact or [n for n, c in enumerate(self.columns) if c.strip().casefold() == loose]

    def position_of(self, name: str) -> int:
        """The one column with this name."""
        positions = self.positions_of(name)
        if len(positions) == 1:
            return positions[0]
        cause, remedy = ("several columns", "Rename one") if positions else ("no column", "Use one")
        raise InputError(
            f"{self.name} has {cause} named {quoted(name)}. "
            f"{remedy} of its columns: {listed(self.columns)}."
        )

    def id_sql(self, position: int) -> str:
        """A column as ids: numbers stay numbers, all else is text, and an empty id is NULL."""
        column, kind = column_sql(position), self.types[position]
        if _INTEGER_TYPES.fullmatch(kind):
            return column
        if kind in FLOAT_TYPES:
            # Adding 0 turns −0.0 into 0.0, which is the same id.
            return f"nullif({column}, 'nan') + 0"
        if _NESTED_TYPES.search(kind):
            raise InputError(
                f"{self.name}, column {quoted(self.columns[position])}: its cells are lists or "
                "records, not ids. Give one row for each id, as `explode` does."
            )
        text = f"CAST({column} AS VARCHAR)"
        if kind == "BLOB":
            text = f"coalesce(TRY(decode({column})), {text})"
        return f"nullif({text}, '')"

    def batches(self, expressions: Mapping[str, str]) -> Iterator[tuple[int, pa.RecordBatch]]:
        """The named SQL expressions for every row in order, with each batch's first row number."""
        first_row = 1
        with explain_failures(self.name):
            for batch in self._select(expressions).to_arrow_reader(_BATCH_ROWS):
                yield first_row, batch
                first_row += batch.num_rows

    def fetch(self, expressions: Mapping[str, str]) -> pa.Table:
        """The named SQL expressions for every row in order, all at once."""
        with explain_failures(self.name):
            return self._select(expressions).to_arrow_table()

    def _select(self, expressions: Mapping[str, str]) -> duckdb.DuckDBPyRelation:
        selection = ", ".join(f'{sql} AS "{name}"' for name, sql in expressions.items())
        return self.connection.sql(f"SELECT {selection} FROM source")


@contextmanager
def explain_failures(name: str) -> Iterator[None]:
    """Turn DuckDB's errors into ours. Those met while streaming arrive as Arrow's or the OS's."""
    try:
        yield
    except (duckdb.Error, pa.ArrowInvalid, OSError) as error:
        if str(error).startswith("INTERRUPT"):
            raise KeyboardInterrupt from None
        raise InputError(_explain(name, str(error))) from None


def first_line(error: object) -> str:
    """The part of a DuckDB error that is about the user's input, not about our query."""
    line = re.sub(r"^[\w ]+ Error: ", "", str(error).partition("\n")[0])
    return printable(line.partition(" when casting from source column")[0].rstrip(".!"))


def _explain(name: str, message: str) -> str:
    line = re.search(r"Error on Line: (\d+)", message)
    place = f"{name}, line {int(line[1]):,}" if line else name
    if cells := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        expected, found = int(cells[1]), int(cells[2])
        return (
            f"{place} has {'more' if found > expected else 'fewer'} than the "
            f"{counted(expected, 'cell')} of the first row. Mend or remove the line, "
            "and put quotes around any cell that holds the separator."
        )
    if "unterminated quote" in message:
        return f"{place} has a quote that is never closed. Close it, and double any inside a cell."
    if "Invalid unicode" in message:
        return f"{place} is not UTF-8 text. Save the file as CSV in UTF-8."
    if "Maximum line size" in message:
        return f"{place} is over {LONGEST_LINE:,} bytes long. Look for a quote that is not closed."
    if "state machine reached an invalid state" in message:
        return f"{place} mixes kinds of line end, or has a stray quote. Save it again as CSV."
    if "Conversion Error" in message:
        return f"{place}: {first_line(message)}. Mend that value, or use TRY_CAST in the filter."
    return f"{place} cannot be read: {first_line(message)}. Check that it is whole and undamaged."
