"""The one road in: a file, a frame or a list of rows becomes a Table."""

import glob
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa

from purlrec.data import files
from purlrec.data.dialect import SPACES, Dialect, sniff
from purlrec.data.frames import frame_to_arrow, kind_of
from purlrec.data.ids import to_arrow
from purlrec.data.table import Table, column_sql, explain_failures, literal_sql
from purlrec.data.text import listed, printable
from purlrec.errors import InputError, warn

Connection = duckdb.DuckDBPyConnection


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def is_list_of_rows(source: Any) -> bool:
    return isinstance(source, list | tuple | set | frozenset) and all(
        isinstance(row, tuple | list) for row in source
    )


@contextmanager
def open_table(
    source: Any, *, named_columns: Collection[str] = (), is_id_list: bool = False
) -> Iterator[Table]:
    """Open a source for scanning.

    A first row that has one of `named_columns` is a header. An id list may be an empty file,
    and is never split on spaces, since `Red mug` is one id.
    """
    if isinstance(source, list) and len(source) == 1 and is_path(source[0]):
        source = source[0]
    with TemporaryDirectory(prefix="purlrec-") as scratch, _connect(scratch) as connection:
        if is_path(source):
            table = _open_file(connection, Path(source), Path(scratch), named_columns, is_id_list)
        elif kind_of(source):
            table = _open_frame(connection, source)
        elif is_list_of_rows(source):
            table = _open_rows(connection, list(source))
        else:
            raise InputError(
                f"A value of type {type(source).__name__} cannot be read as a table. Give a file's "
                "path, a pandas, Polars or Arrow table, a list of (user, item) tuples, "
                "or a SciPy sparse matrix."
            )
        # From here on no query, and so no filter, can reach a file other than the source.
        connection.execute("SET enable_external_access = false; SET lock_configuration = true")
        for message in table.warnings:
            warn(message)
        yield table


def _connect(scratch: str) -> Connection:
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "arrow_large_buffer_size": True,
            "temp_directory": os.path.join(scratch, "spill"),
        }
    )
    connection.execute("SET enable_progress_bar = false")
    # A time without a zone must mean the same on every machine.
    connection.execute("SET TimeZone = 'UTC'")
    return connection


def _open_frame(connection: Connection, frame: Any) -> Table:
    table = _open_arrow(connection, "the table", frame_to_arrow(frame))
    numbered = isinstance(frame, pd.DataFrame) and table.columns[:2] == ["0", "1"]
    return replace(table, frame_kind=kind_of(frame), has_header=not numbered)


def _open_rows(connection: Connection, rows: list[Any]) -> Table:
    for number, row in enumerate(rows, start=1):
        if len(row) != 2:
            raise InputError(f"Row {number:,} of the list is not a pair. Give (user, item) tuples.")
    users, items = (to_arrow([row[side] for row in rows]) for side in (0, 1))
    return _open_arrow(connection, "the list", pa.table({"user": users, "item": items}))


def _open_arrow(connection: Connection, name: str, data: pa.Table) -> Table:
    if data.num_columns == 0:
        raise InputError("The table has no columns. Give one with a column of ids.")
    with explain_failures(name):
        # DuckDB cannot scan an Arrow table whose names repeat.
        connection.register("frame", data.rename_columns(_numbered(data.num_columns)))
        return _open_scan(connection, name, "frame", data.column_names)


def _open_file(
    connection: Connection,
    path: Path,
    scratch: Path,
    named_columns: Collection[str],
    is_id_list: bool,
) -> Table:
    name = printable(str(path))
    path = Path(os.path.expanduser(path))
    head, gzipped = files.read_head(path, name)
    if files.is_parquet(head):
        path = files.unzip(path, name, scratch / "table.parquet") if gzipped else path
        with explain_failures(name):
            scan = f"read_parquet({_allow(connection, path)}, hive_partitioning = false)"
            return _open_scan(connection, name, scan, connection.sql(f"FROM {scan}").columns)
    text = files.decode_head(head, name)
    if not text.strip():
        if is_id_list and len(head) < files.LONGEST_LINE:
            return _open_arrow(connection, name, pa.table({"id": to_arrow([])}))
        raise InputError(f"{name} is empty. Give a file with one row for each user and item.")
    dialect = sniff(text, name, named_columns, split_on_spaces=not is_id_list)
    with explain_failures(name):
        scan = _text_scan(_allow(connection, path), dialect, gzipped)
        table = _open_scan(connection, name, scan, dialect.header or _numbered(dialect.width))
    return replace(
        table,
        has_header=dialect.header is not None,
        layout=dialect.describe(),
        warnings=(_header_warning(name, dialect),) if dialect.header_in_doubt else (),
    )


def _open_scan(connection: Connection, name: str, scan: str, columns: list[str]) -> Table:
    aliases = ", ".join(map(column_sql, range(len(columns))))
    connection.execute(f"CREATE VIEW source ({aliases}) AS FROM {scan}")
    return Table(name, columns, list(map(str, connection.sql("FROM source").types)), connection)


def _allow(connection: Connection, path: Path) -> str:
    """Let queries read this file, and return its path as SQL in which `*` is no wildcard."""
    exact = str(path.resolve())
    pattern = literal_sql(glob.escape(exact))
    connection.execute(f"SET allowed_paths = [{literal_sql(exact)}, {pattern}]")
    return pattern


def _text_scan(path_sql: str, dialect: Dialect, gzipped: bool) -> str:
    """SQL for a text file's cells: all text, without the spaces around them, NULL if empty."""
    scan = (
        f"read_csv({path_sql}, auto_detect = false, header = false, strict_mode = true, "
        f"hive_partitioning = false, skip = {dialect.lines_before_data}, "
        f"max_line_size = {files.LONGEST_LINE}, compression = '{'gzip' if gzipped else 'none'}'"
    )
    if dialect.separator == SPACES:
        return _split_on_spaces(scan, dialect)
    names = _numbered(dialect.width)
    types = ", ".join(f"{name}: 'VARCHAR'" for name in names)
    cells = ", ".join(f"nullif(trim({name}), '')" for name in names)
    return (
        f"(SELECT {cells} FROM {scan}, delim = {literal_sql(dialect.separator)}, "
        f"""quote = '"', escape = '"', columns = {{{types}}}))"""
    )


def _split_on_spaces(scan: str, dialect: Dialect) -> str:
    """DuckDB has no separator for a run of spaces, so read whole lines and split them."""
    lines = (
        rf"SELECT regexp_extract_all(line, '\S+') AS cells, "
        f"row_number() OVER () + {dialect.lines_before_data} AS number "
        f"FROM {scan}, delim = chr(31), quote = '', escape = '', columns = {{line: 'VARCHAR'}})"
    )
    # Worded as DuckDB words it, so that one explanation serves both.
    ragged = (
        "error('CSV Error on Line: ' || number || "
        f"' Expected Number of Columns: {dialect.width} Found: ' || len(cells))"
    )
    cells = ", ".join(
        f"CASE WHEN len(cells) = {dialect.width} THEN cells[{n + 1}] ELSE {ragged} END"
        for n in range(dialect.width)
    )
    return f"(SELECT {cells} FROM ({lines}) WHERE len(cells) > 0)"


def _numbered(width: int) -> list[str]:
    return [f"column{n + 1}" for n in range(width)]


def _header_warning(name: str, dialect: Dialect) -> str:
    guess = (
        f"the first row, {listed(dialect.header)}, was read as a header"
        if dialect.header
        else "the first row was read as data, since nothing marks it as a header"
    )
    usual = "`id`" if dialect.width == 1 else "`user` and `item`"
    return f"{name}: {guess}. To settle it, give the file a header with {usual}."
