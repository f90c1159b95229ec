"""Where results go: files and tables that are replaced whole or not at all, and standard output."""

import json
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TextIO, cast

import pyarrow as pa
import pyarrow.compute as pc
from rich.cells import cell_len

from purlrec.data.ids import FORMULA
from purlrec.errors import InputError, warn
from purlrec.io.frames import frame_to_arrow, kind_of
from purlrec.io.inputs import AnyPath, Frame
from purlrec.io.object_store import StoredObject
from purlrec.io.termination import unwinding_on_sigterm
from purlrec.io.urls import DatabaseTable, Url, located
from purlrec.io.write_workbook import write_workbook
from purlrec.text import counted, printable

if TYPE_CHECKING:
    from purlrec.io.databases.connecting import Address

_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".jsonl", ".xlsx")


def write(result: Frame | Iterable[Frame], destination: AnyPath, *, into: str | None = None) -> int:
    """Write a result as `-o` does, whole or not at all, and return its number of rows.

    Args:
        result: A frame, or a series of them such as `recommend_blocks` gives.
        destination: A path or an s3:// URL that ends in .csv, .tsv, .parquet, .jsonl or .xlsx;
            or a database's URL, or a SQLite or DuckDB file.
        into: The database's table to replace. It must be new, or an earlier result of this kind.

    Raises:
        InputError: If it cannot be written. The earlier file or table is then as it was.
    """
    is_series = isinstance(result, Iterable) and not kind_of(result)
    blocks = map(_checked_frame, cast(Iterable[Frame], result) if is_series else [result])
    first = _checked_frame(next(blocks, None))
    if not isinstance(destination, str | os.PathLike):
        raise InputError(f"Give a path or a URL to write to, not {type(destination).__name__}.")
    path = destination if into is None else DatabaseTable(destination, str(into))
    return write_table(chain([first], blocks), path)


def _checked_frame(given: object) -> Frame:
    if not kind_of(given):
        raise InputError("There is no table to write. Give a frame, or a series of frames.")
    return cast(Frame, given)


def check_writable(path: AnyPath) -> None:
    """Refuse a path that cannot be written, before the long work that would fill it."""
    if isinstance(url := located(path), Url):
        StoredObject(url).check_writable()
        return
    name, target = printable(str(path)), _resolve(path)
    if os.path.exists(target) and not os.path.isfile(target):
        raise InputError(f"{name} is a folder or a device. Name a file to write.")
    if not os.path.isdir(target.parent):
        raise InputError(f"{name}: its folder does not exist. Create it, or choose another path.")
    is_protected = os.path.exists(target) and not os.access(target, os.W_OK)
    if is_protected or not os.access(target.parent, os.W_OK | os.X_OK):
        raise InputError(f"{name}: there is no permission to write it. Choose another path.")


def check_table_path(path: AnyPath | None) -> None:
    """Refuse a path that `write_table` could not write."""
    if path is None:
        return
    if in_database := table_in_database(path := located(path)):
        from purlrec.io.databases.writing import check_table

        check_table(*in_database)
        return
    if Path(path).suffix.lower() not in _TABLE_SUFFIXES:
        raise InputError(
            f"{printable(str(path))}: the name does not say which format to write. "
            f"End it in one of {', '.join(_TABLE_SUFFIXES)}."
        )
    check_writable(path)


def table_in_database(path: AnyPath) -> "tuple[Address, str] | None":
    """The database and the table that an output names, if it does."""
    is_url = isinstance(path, Url) and path.kind != "s3"
    if Path(path).suffix.lower() in _TABLE_SUFFIXES and not (
        is_url or isinstance(path, DatabaseTable)
    ):
        return None
    from purlrec.io.databases.connecting import Address  # Late: it imports DuckDB.

    place, table = (path.database, path.table) if isinstance(path, DatabaseTable) else (path, None)
    if (address := Address.to_write(place)) is None:
        if table is None:
            return None
        raise InputError(
            f"--into names a table, and {printable(str(located(place)))} is no database to write. "
            "Give a database's URL, or a local .db, .sqlite or .duckdb file."
        )
    if (table := address.table if table is None else table) is None:
        raise InputError(
            f"{address.name} is a database. Name the table with --into (into= in Python)."
        )
    if isinstance(address.place, Path):
        check_writable(address.place)
    return address, table


@contextmanager
def replacing(path: AnyPath) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` only if the block succeeds."""
    check_writable(path)
    if isinstance(url := located(path), Url):
        with unwinding_on_sigterm(), TemporaryDirectory(prefix="purlrec-") as scratch:
            yield (copy := Path(scratch, "object"))
            StoredObject(url).upload(copy)
        return
    target = _resolve(path)
    # In the same folder, because a rename is atomic only within one file system.
    temporary = target.with_name(f".purlrec-{secrets.token_hex(8)}.tmp")
    with unwinding_on_sigterm():
        try:
            # Private until it has the earlier file's owner and mode.
            temporary.touch(0o600 if target.exists() else 0o666, exist_ok=False)
            yield temporary
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
            if target.exists():
                _copy_owner(target, temporary)
                shutil.copymode(target, temporary)
            temporary.replace(target)
        except OSError as error:
            raise InputError(
                f"{printable(str(path))} cannot be written: {error.strerror or error}. "
                "Free some space, or choose another path."
            ) from None
        finally:
            temporary.unlink(missing_ok=True)


def _copy_owner(source: Path, destination: Path) -> None:
    """As far as it is allowed: any member may keep the group, but only root the user."""
    if sys.platform != "win32":
        earlier = source.stat()
        with suppress(OSError):
            os.chown(destination, -1, earlier.st_gid)
            os.chown(destination, earlier.st_uid, -1)


def write_table(blocks: Iterable[Frame], path: AnyPath | None) -> int:
    """Write one table a block at a time, and return its number of rows.

    The suffix chooses the format. None is standard output: aligned on a terminal, CSV in a pipe.
    """
    check_table_path(path)
    tables = map(frame_to_arrow, blocks)
    if path is None:
        if sys.stdout.isatty():
            return write_aligned(tables, sys.stdout)
        return write_delimited(tables, sys.stdout, ",")
    if in_database := table_in_database(path := located(path)):
        from purlrec.io.databases.writing import replace_table

        return replace_table(tables, *in_database)
    suffix = Path(path).suffix.lower()
    with replacing(path) as temporary:
        if suffix == ".parquet":
            return write_parquet(tables, temporary)
        if suffix == ".xlsx":
            return write_workbook(tables, temporary, printable(str(path)))
        with temporary.open("w", encoding="utf-8", newline="") as file:
            if suffix == ".jsonl":
                return write_json_lines(tables, file)
            return write_delimited(tables, file, "\t" if suffix == ".tsv" else ",")


def _resolve(path: AnyPath) -> Path:
    """Follow links, so that the file is replaced and a link to it stays a link."""
    return Path(os.path.realpath(os.path.expanduser(path)))


def write_delimited(blocks: Iterator[pa.Table], file: TextIO, separator: str) -> int:
    """CSV or TSV, with quotes only where needed and no cell that a spreadsheet would run."""
    rows = formulas = 0
    for number, block in enumerate(blocks):
        if number == 0:
            file.write(separator.join(block.column_names) + "\n")
        columns = []
        for column in block.columns:
            cells = _as_text(column)
            if not _is_numeric(column):
                is_formula = pc.match_substring_regex(cells, FORMULA)
                formulas += is_formula.true_count
                cells = _quote(pc.if_else(is_formula, _join("'", cells), cells), separator)
            columns += [cells, separator]
        _write_lines(file, _join(*columns[:-1]))
        rows += block.num_rows
    if formulas:
        warn(
            f"Put an apostrophe before {counted(formulas, 'cell')} that a spreadsheet would run "
            "as a formula. For exact ids, write .parquet, .jsonl or .xlsx."
        )
    return rows


def write_json_lines(blocks: Iterator[pa.Table], file: TextIO) -> int:
    """One JSON object on each line."""
    rows = 0
    for block in blocks:
        parts: list[pa.Array | str] = []
        for name, column in zip(block.column_names, block.columns, strict=True):
            parts += [", " if parts else "{", f"{json.dumps(name)}: ", _as_json(column)]
        _write_lines(file, _join(*parts, "}"))
        rows += block.num_rows
    return rows


def write_parquet(blocks: Iterator[pa.Table], path: Path) -> int:
    """Parquet, with the types of the first block that has rows."""
    import pyarrow.parquet as pq

    first = next(blocks)
    if first.num_rows == 0:
        first = next((block for block in blocks if block.num_rows), first)
    rows = 0
    with pq.ParquetWriter(path, first.schema) as writer:
        for block in chain([first], blocks):
            writer.write_table(block.cast(first.schema))
            rows += block.num_rows
    return rows


def write_aligned(blocks: Iterator[pa.Table], file: TextIO) -> int:
    """Columns for a terminal: text to the left, numbers to the right, no raw control character."""
    rows = 0
    widths: dict[str, int] = {}
    for number, block in enumerate(blocks):
        columns = []
        for name, column in zip(block.column_names, block.columns, strict=True):
            cells = [printable(cell) for cell in [name, *_as_text(column).to_pylist()]]
            widths[name] = max(widths.get(name, 0), *map(cell_len, cells))
            shown = cells if number == 0 else cells[1:]
            columns.append([_pad(cell, widths[name], _is_numeric(column)) for cell in shown])
        file.writelines("  ".join(row).rstrip() + "\n" for row in zip(*columns, strict=True))
        rows += block.num_rows
    return rows


def _is_numeric(column: pa.ChunkedArray) -> bool:
    return pa.types.is_integer(column.type) or pa.types.is_floating(column.type)


def _as_text(column: pa.ChunkedArray) -> pa.Array:
    """Each cell's text, empty if missing. A float has the fewest digits that identify it."""
    cells = column.combine_chunks()
    if pa.types.is_float64(cells.type):
        # Ids can be float64, and Arrow would write 17850.0 as 17850 and 20000000000.0 as 2e+10.
        numbers = cells.to_numpy(zero_copy_only=False)
        cells = pa.array(numbers.astype(str), mask=cells.is_null().to_numpy(zero_copy_only=False))
    return cells.cast(pa.large_string()).fill_null("")


def _as_json(column: pa.ChunkedArray) -> pa.Array:
    cells = column.combine_chunks()
    if _is_numeric(column):
        return pc.if_else(pc.is_finite(cells).fill_null(False), _as_text(column), "null")
    encoded = pc.dictionary_encode(cells)
    distinct = [json.dumps(value, default=str) for value in encoded.dictionary.to_pylist()]
    return pa.array(distinct, pa.large_string()).take(encoded.indices).fill_null("null")


def _quote(cells: pa.Array, separator: str) -> pa.Array:
    # A semicolon too, since a spreadsheet in much of Europe would start a new cell there.
    # And a row that starts with # or its like could be read back as a comment.
    needs_quotes = pc.match_substring_regex(cells, f'[{separator};\t"\r\n]|^\\s*[#%`]')
    return pc.if_else(needs_quotes, _join('"', pc.replace_substring(cells, '"', '""'), '"'), cells)


def _join(*parts: pa.Array | str) -> pa.Array:
    """Concatenate columns and constants, row by row."""
    texts = [pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, "")]
    return pc.binary_join_element_wise(*texts)


def _write_lines(file: TextIO, lines: pa.Array) -> None:
    file.write("\n".join([*lines.to_pylist(), ""]))


def _pad(cell: str, width: int, to_the_right: bool) -> str:
    padding = " " * (width - cell_len(cell))
    return padding + cell if to_the_right else cell + padding
