"""Delimited text cut into rows and cells: RFC 4180, and the ways in which real files stray."""

import numpy as np

from purlrec.kernels.compiler import Ints, kernel

SOUND, COMMENT, STRAY_QUOTE, UNCLOSED_QUOTE, _UNDECIDED = range(5)
"""The states of a row. A cell with a stray quote is taken letter for letter."""

_LF, _CR, _QUOTE, _BACKSLASH, _HASH, _SPACE, _TAB, _END_OF_FILE = b'\n\r"\\# \t\x1a'
_NOT_FOUND = -1


@kernel
def split_rows(
    text: Ints, separator: Ints, limit: int, is_last: bool, rows: Ints, cells: Ints
) -> tuple[int, int, int]:
    """Fill `rows` and `cells` from a text that ends in a line end. A space separates as a run.

    A row is (first cell, cells up to the last filled one, line, state), and a cell is (start,
    end, the byte that escapes its quotes or 0). A quote may stay open for `limit` bytes. Unless
    `is_last`, a row whose quote is still open at the end is left for the next text.

    Returns the numbers of rows, bytes and lines that were read.
    """
    at = row = cell = line = 0
    mark = separator[0]
    while at < len(text):
        row_start, first_cell, filled, inner_lines = at, cell, 0, 0
        state = COMMENT if _is_comment(text, at) else SOUND
        while True:
            while _is_padding(text[at]) and (text[at] != mark or mark == _SPACE):
                at += 1
            start, end, escape = at, _NOT_FOUND, 0
            if text[at] == _QUOTE and state != COMMENT:
                stop = min(row_start + limit, len(text))
                more_follows = not is_last and stop < row_start + limit
                end, escape, fault = _quoted_cell(text, at, stop, separator, more_follows)
                if fault == _UNDECIDED:
                    rows[row, 0] = first_cell
                    return row, row_start, line
                state = max(state, fault)
            if end != _NOT_FOUND:
                start, at = at + 1, end + 1
                inner_lines += _count_line_ends(text, start, end)
            # Nearly every byte fails this first test, which spares it the others.
            while (text[at] > _SPACE and text[at] != mark) or not _ends_cell(text, at, separator):
                at += 1
            end = at if end == _NOT_FOUND else end
            while start < end and _is_padding(text[start]):
                start += 1
            while start < end and _is_padding(text[end - 1]):
                end -= 1
            is_row_end = _is_line_end(text[at])
            if start < at or mark != _SPACE or cell == first_cell:
                cells[cell, 0], cells[cell, 1], cells[cell, 2] = start, end, escape
                cell += 1
                filled = cell - first_cell if start < end else filled
            if is_row_end:
                break
            at += len(separator)
        at += 2 if _is_crlf(text, at) else 1
        rows[row, 0], rows[row, 1], rows[row, 2], rows[row, 3] = first_cell, filled, line, state
        row, line = row + 1, line + 1 + inner_lines
    rows[row, 0] = cell
    return row, at, line


@kernel
def copy_cells(text: Ints, cells: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """The chosen cells end to end without their escapes, and where each starts, as in Arrow."""
    size = 0
    for cell in chosen:
        size += cells[cell, 1] - cells[cell, 0]
    copied, offsets = np.empty(size, np.uint8), np.zeros(len(chosen) + 1, np.int64)
    size = 0
    for number, cell in enumerate(chosen):
        at, end, escape = cells[cell, 0], cells[cell, 1], cells[cell, 2]
        while at < end:
            if escape and _is_escape(text, at, escape):
                at += 1
            copied[size] = text[at]
            at, size = at + 1, size + 1
        offsets[number + 1] = size
    return copied[:size], offsets


@kernel
def _quoted_cell(
    text: Ints, opening: int, stop: int, separator: Ints, more_follows: bool
) -> tuple[int, int, int]:
    """A cell's closing quote, the byte that escapes those inside it, and any fault."""
    fault = UNCLOSED_QUOTE
    # Spark and MySQL write \" where the standard has "".
    for escape in (_QUOTE, _BACKSLASH):
        at = opening + 1
        while at < stop and (text[at] != _QUOTE or _is_escape(text, at, escape)):
            at += 2 if _is_escape(text, at, escape) else 1
        if at >= stop and more_follows:
            return _NOT_FOUND, 0, _UNDECIDED
        if at < stop and _is_closed(text, at + 1, separator):
            return at, escape, SOUND
        if at < stop and escape == _QUOTE and _count_line_ends(text, opening, at) == 0:
            fault = STRAY_QUOTE
    return _NOT_FOUND, 0, fault


@kernel
def _is_escape(text: Ints, at: int, escape: int) -> bool:
    return text[at] == escape and (text[at + 1] == _QUOTE or text[at + 1] == escape)


@kernel
def _is_closed(text: Ints, at: int, separator: Ints) -> bool:
    """Whether only padding stands between here and the cell's end."""
    while not _ends_cell(text, at, separator):
        if not _is_padding(text[at]):
            return False
        at += 1
    return True


@kernel
def _ends_cell(text: Ints, at: int, separator: Ints) -> bool:
    if _is_line_end(text[at]) or (separator[0] == _SPACE and text[at] == _TAB):
        return True
    matched = 0
    while matched < len(separator) and text[at + matched] == separator[matched]:
        matched += 1
    return matched == len(separator)


@kernel
def _is_comment(text: Ints, at: int) -> bool:
    """`# note` is a comment, but `#1001` may be an id."""
    after = at
    while text[after] == _HASH:
        after += 1
    return after > at and text[after] == _SPACE


@kernel
def _count_line_ends(text: Ints, start: int, end: int) -> int:
    count = 0
    for at in range(start, end):
        count += _is_line_end(text[at]) and not _is_crlf(text, at)
    return count


@kernel
def _is_crlf(text: Ints, at: int) -> bool:
    return text[at] == _CR and at + 1 < len(text) and text[at + 1] == _LF


@kernel
def _is_line_end(byte: int) -> bool:
    return byte in (_LF, _CR)


@kernel
def _is_padding(byte: int) -> bool:
    return byte in (_SPACE, _TAB, _END_OF_FILE)
