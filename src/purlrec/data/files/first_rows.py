"""What the first rows of a file are: titles, a header, or data."""

import re
from collections.abc import Collection
from typing import NamedTuple

from purlrec.data.names import is_edge_header, is_usual_name

Row = list[str]

_MOST_TITLE_ROWS = 30
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")


class Verdict(NamedTuple):
    is_header: bool
    in_doubt: bool = False


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def count_title_rows(
    rows: list[Row], width: int, named: Collection[str], header: bool | None
) -> tuple[int, bool]:
    """How many rows stand above the table, and whether they could as well have been part of it."""
    if width == 1 or len(rows) < 2:
        return 0, False
    names = [_count_names(row, named) for row in rows[: _MOST_TITLE_ROWS + 1]]
    if names[0] and len(rows[0]) == width and all(rows[0]):
        return 0, False
    lowest = next((n for n, count in enumerate(names) if count >= 2), None)
    if header is not False and lowest is not None:
        are_full = [len(row) == width and all(row) for row in rows[:lowest]]
        if not (header and any(are_full)):
            return lowest, any(are_full)
    count = next((n for n, row in enumerate(rows) if not _is_sparse(row, width)), 0)
    if not 0 < count <= _MOST_TITLE_ROWS or (names[0] and len(rows[0]) == width):
        return 0, False
    if header is not False and judge(rows[count], rows[count + 1 :], named).is_header:
        return count, False
    are_sentences = all(" " in row[0] and not any(row[1:]) for row in rows[:count])
    # A row of the right width may be data with empty cells, and a flag says that it is no title.
    if are_sentences and (header is None or len(rows[0]) != width):
        return count, True
    return 0, False


def _counts_up(cells: Row) -> bool:
    """As the names do that pandas gives to an array's columns."""
    return cells == [str(n) for n in range(len(cells))]


def judge(first: Row, below: list[Row], named: Collection[str]) -> Verdict:
    """Whether the first row is a header.

    A row that gives no sign is kept as data: a stray id harms less than a lost one.
    """
    below = [row for row in below if len(row) >= len(first) and row != first]
    columns = [(top, [row[n] for row in below if row[n]]) for n, top in enumerate(first)]
    folded = {name.strip().casefold() for name in named}
    if is_edge_header(first) or any(
        top.casefold() in folded or (is_usual_name(top) and top not in cells)
        for top, cells in columns
    ):
        return Verdict(True)
    if len(first) > 1 and not first[0] and all(first[1:]) and is_index(below):
        return Verdict(True)
    if len(first) > 3 and not is_number(first[0]) and _counts_up(first[1:]):
        return Verdict(True)
    if len(first) > 1 and _counts_up(first):
        return _judge_counting([cells for _, cells in columns])
    columns = [(top, cells) for top, cells in columns if top or cells]
    if any(is_number(top) or top in cells for top, cells in columns):
        return Verdict(False)
    if len(first) > 1 and below and all(all(map(is_number, cells)) for _, cells in columns):
        return Verdict(True)
    if any(map(_has_digit, first)):
        words_over_numbers = any(
            not _has_digit(top) and top and len(cells) > 2 and all(map(is_number, cells))
            for top, cells in columns
        )
        return Verdict(words_over_numbers, words_over_numbers)
    words_over_codes = [bool(cells) and all(map(_has_digit, cells)) for _, cells in columns]
    if any(words_over_codes):
        return Verdict(True, len(first) == 1 or not all(words_over_codes[:2]))
    return Verdict(False, any(first))


def is_index(rows: list[Row]) -> bool:
    """Whether the first column holds row numbers, which pandas and R leave without a name."""
    numbers = [row[0] for row in rows]
    return all(map(str.isdecimal, numbers)) and len(set(numbers)) == len(numbers)


def _judge_counting(columns: list[list[str]]) -> Verdict:
    """`0,1` is how pandas names columns that have no names, and the first edge of many graphs."""
    if any(cells and not any(map(is_number, cells)) for cells in columns):
        return Verdict(True)
    return Verdict(False, in_doubt="0" not in columns[0] + columns[1])


def _count_names(row: Row, named: Collection[str]) -> int:
    folded = {name.strip().casefold() for name in named}
    count = sum(is_usual_name(cell) or cell.casefold() in folded for cell in row)
    return max(count, 2 * is_edge_header(row))


def _is_sparse(row: Row, width: int) -> bool:
    """Whether a row has the look of a title, which a spreadsheet pads with empty cells."""
    return len(row) != width or 2 * sum(map(bool, row)) <= width


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))
