"""A side table's numbers and dates, rewritten plainly by the rules that a log's follow."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from purlrec.data.overrides import SIDE_TABLE
from purlrec.data.parts import part_of_arrow
from purlrec.data.table import Table
from purlrec.data.written_dates import are_written_dates, iso_text_sql
from purlrec.data.written_numbers import are_written_numbers, plain_numbers_sql
from purlrec.errors import InputError, warn

_SAMPLE_CELLS = 1000


def plain_cells(table: Table, position: int, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """A fetched column with `1 234,5` as `1234.5`, or with `31.01.2024` in ISO's form.

    No flag applies to a side table, so a column that is in doubt gets a warning and not an error.
    """
    if not pa.types.is_large_string(cells.type):
        return cells
    sample = pc.drop_null(cells[:_SAMPLE_CELLS]).combine_chunks()
    part = part_of_arrow(table.name, pa.table([cells], [table.columns[position]]))
    parts = [replace(part, separator=table.separator)]
    column = Table(table.name, parts, SIDE_TABLE)
    if are_written_numbers(sample, table.separator):
        try:
            return _fetched(column, plain_numbers_sql(column, 0))
        except InputError as doubt:
            mark = "," if table.separator == ";" else "."
            warn(f"{doubt} For now, {mark!r} was taken for the decimal mark.")
            column = Table(table.name, parts, replace(SIDE_TABLE, decimal=mark))
            return _fetched(column, plain_numbers_sql(column, 0))
    if are_written_dates(sample):
        try:
            return _fetched(column, iso_text_sql(column, 0)[0])
        except InputError as doubt:
            warn(f"{doubt} For now, the column was not read as dates.")
    return cells


def _fetched(column: Table, sql: str) -> pa.ChunkedArray:
    return column.fetch({"cells": sql})["cells"]
