"""How a text file is laid out, guessed from its first lines.

DuckDB has a sniffer of its own, but on a ragged file it may skip rows or settle for one column
without a word. So we guess here, where each guess is reported, and DuckDB parses strictly.
"""

import csv
import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import islice

from purlrec.data.names import is_edge_header, is_usual_name
from purlrec.data.text import counted, listed
from purlrec.errors import InputError

SPACES = " "
_SEPARATORS = {"\t": "tabs", ",": "commas", ";": "semicolons", "|": "bars", SPACES: "spaces"}
_SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 10
_MOST_COLUMNS = 100_000
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_PLAIN_COMMENT = re.compile(r"#([\s#]|$)")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Dialect:
    """What DuckDB must be told in order to parse a file without guessing."""

    separator: str
    width: int
    """The number of cells in each row."""
    header: list[str] | None
    lines_before_data: int
    comment_lines: int
    header_in_doubt: bool
    """Whether the first row could as well have been taken the other way."""

    def describe(self) -> str:
        parts = [f"separated by {_SEPARATORS[self.separator]}" if self.width > 1 else "one column"]
        parts.append("with a header" if self.header else "no header")
        if self.comment_lines:
            parts.append(counted(self.comment_lines, "comment line"))
        return ", ".join(parts)


def sniff(text: str, name: str, named_columns: Collection[str], split_on_spaces: bool) -> Dialect:
    """The dialect of a file that starts with `text`, which has at least one row."""
    lines = _LINE.findall(text)
    try:
        return _sniff_lines(lines, name, named_columns, split_on_spaces)
    except csv.Error as error:
        raise InputError(
            f"{name}: its first lines cannot be split into cells ({error}). "
            "Look for a quote that is never closed."
        ) from None


def _sniff_lines(
    lines: list[str], name: str, named_columns: Collection[str], split_on_spaces: bool
) -> Dialect:
    filled = [line for line in lines if line.strip()]
    body = [line for line in filled if not line.startswith("#")] or filled
    separator = _choose_separator(body, split_on_spaces)
    width = len(_split(body, separator)[0])
    if width > _MOST_COLUMNS:
        raise InputError(
            f"{name} has {width:,} columns, and the limit is {_MOST_COLUMNS:,}. "
            "Give one row for each pair."
        )
    start = next(
        (n for n, line in enumerate(lines) if not _is_preamble(line, separator, width)), len(lines)
    )
    comments = [line for line in lines[:start] if line.strip()]
    first, *below = _split(lines[start:], separator) or [[""] * width]
    _refuse_title_rows(name, first, below, named_columns)
    is_header, in_doubt = _judge_first_row(first, below, named_columns)
    header = first if is_header else _header_in_comment(comments, separator, width)
    if is_header:
        start += 1
    return Dialect(separator, len(first), header, start, len(comments), in_doubt)


def _split(lines: list[str], separator: str) -> list[list[str]]:
    """The first rows that have any cells."""
    if separator == SPACES:
        return list(islice(filter(None, map(str.split, lines)), _SAMPLE_ROWS))
    rows = filter(None, csv.reader(lines, delimiter=separator, skipinitialspace=True))
    return [[cell.strip() for cell in row] for row in islice(rows, _SAMPLE_ROWS)]


def _choose_separator(lines: list[str], split_on_spaces: bool) -> str:
    """Among those that split the first row, the one that splits most rows the same way."""

    def merit(separator: str) -> tuple[bool, float, bool, int]:
        widths = [len(row) for row in _split(lines, separator)]
        regularity = widths.count(widths[0]) / len(widths)
        return widths[0] > 1, regularity, separator == "\t", widths[0]

    best = max((separator for separator in _SEPARATORS if separator != SPACES), key=merit)
    if len(_split(lines, best)[0]) > 1:
        return best
    has_quotes = any('"' in line for line in lines[:_SAMPLE_ROWS])
    if split_on_spaces and not has_quotes and len(lines[0].split()) > 1:
        return SPACES
    return ","


def _is_preamble(line: str, separator: str, width: int) -> bool:
    """Whether a line above the data is blank or a comment. `#1001,tea` is neither."""
    if not line.startswith("#"):
        return not line.strip()
    return bool(_PLAIN_COMMENT.match(line)) or len(_split([line], separator)[0]) != width


def _header_in_comment(comments: list[str], separator: str, width: int) -> list[str] | None:
    """NumPy and SNAP write their header as the last comment: `# FromNodeId<tab>ToNodeId`."""
    rows = _split([comment.lstrip("# ") for comment in comments[-1:]], separator)
    if rows and len(rows[0]) == width and any(map(is_usual_name, rows[0])):
        return rows[0]
    return None


def _refuse_title_rows(
    name: str, first: list[str], below: list[list[str]], named_columns: Collection[str]
) -> None:
    """A header further down means that what stands above it would be read as pairs."""

    def count_names(row: list[str]) -> int:
        return sum(is_usual_name(cell) or cell in named_columns for cell in row)

    header = next((row for row in below[:_MOST_TITLE_ROWS] if count_names(row) >= 2), None)
    if header and count_names(first) == 0:
        raise InputError(
            f"{name}: the header, {listed(header)}, is not the first row. "
            "Remove the lines above it, or start each with `# `."
        )


def _judge_first_row(
    first: list[str], below: list[list[str]], named_columns: Collection[str]
) -> tuple[bool, bool]:
    """Whether the first row is a header, and whether that is in doubt.

    A row that gives no sign is kept as data: a stray id harms less than a lost one.
    """
    below = [row for row in below if len(row) == len(first) and row != first]
    columns = [(top, [row[n] for row in below if row[n]]) for n, top in enumerate(first)]
    named = {name.strip().casefold() for name in named_columns}
    if is_edge_header(first) or any(
        top.casefold() in named or (is_usual_name(top) and top not in cells)
        for top, cells in columns
    ):
        return True, False
    if len(first) > 1 and not first[0] and all(first[1:]) and _is_index(below):
        return True, False
    if any(_NUMBER.fullmatch(top) or top in cells for top, cells in columns):
        return False, False
    if len(first) > 1 and below and all(_NUMBER.fullmatch(cell) for row in below for cell in row):
        return True, False
    if any(map(_has_digit, first)):
        return False, False
    words_over_codes = [bool(cells) and all(map(_has_digit, cells)) for _, cells in columns]
    if any(words_over_codes):
        return True, len(first) == 1 or not all(words_over_codes[:2])
    return False, any(first)


def _is_index(rows: list[list[str]]) -> bool:
    """Whether the first column holds row numbers, which pandas and R leave without a name."""
    numbers = [row[0] for row in rows]
    return all(map(str.isdecimal, numbers)) and len(set(numbers)) == len(numbers)


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))
