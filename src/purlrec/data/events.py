"""A table's rows become a Log, a batch at a time, so that their text is never all in memory."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from purlrec.data.account import Account
from purlrec.data.ids import Vocabulary
from purlrec.data.log import Log, cells_of, count_pairs
from purlrec.data.table import Table, column_sql, literal_sql
from purlrec.data.text import counted, quoted
from purlrec.data.time_column import TimeColumn, Times
from purlrec.data.timeline import Events
from purlrec.data.where import condition_sql
from purlrec.errors import InputError

_FILTERED = "the filter does not hold"


def log_from_table(table: Table, columns: dict[str, int], where: str | None) -> Log:
    """Read the columns that `choose_columns` chose."""
    user_ids, item_ids = _IdColumn(table, columns["user"]), _IdColumn(table, columns["item"])
    times = TimeColumn(table, columns["time"]) if "time" in columns else None
    selection = _selection(table, columns, where) | (times.selection() if times else {})
    weight_batches = []
    rows_read, left_out = 0, Counter[str]()
    for first_row, batch in table.batches(selection):
        keep = _usable_rows(table, batch, first_row, left_out)
        rows_read += batch.num_rows
        user_ids.append(batch["user"].filter(keep))
        item_ids.append(batch["item"].filter(keep))
        if "weight" in columns:
            weight_batches.append(batch["weight"].filter(keep).to_numpy())
        if times:
            times.append(batch, keep, first_row)

    account = _account(table, columns, where, rows_read, +left_out)
    if rows_read == left_out.total():
        raise no_rows_error(account)
    (users, rows), (items, item_columns) = user_ids.encode(), item_ids.encode()
    weights = np.concatenate(weight_batches) if weight_batches else None
    counts, sums = count_pairs(rows, item_columns, weights, (len(users), len(items)))
    log = Log(users, items, counts, sums, table.frame_kind or "pandas", account)
    if times is None:
        return log
    return _with_times(log, times.read(), cells_of(rows, item_columns, len(items)), weights)


def no_rows_error(account: Account) -> InputError:
    """Why a source gave no positive."""
    if not account.left_out:
        return InputError(f"{account.source} has no rows. Give one row for each user and item.")
    reasons = "; ".join(f"in {counted(n, 'row')} {why}" for why, n in account.left_out.items())
    remedy = "Loosen the filter" if _FILTERED in account.left_out else "Check the columns chosen"
    return InputError(f"{account.source}: no row is left: {reasons}. {remedy}.")


def filtered_out_error(table: Table, rows: int) -> InputError:
    """The error for a filter that kept none of a table's rows."""
    return no_rows_error(Account(table.name, rows, left_out={_FILTERED: rows}))


class _IdColumn:
    """Collects ids as small integers, with each batch's distinct ids beside them."""

    def __init__(self, table: Table, position: int) -> None:
        self._place = f"{table.name}, column {quoted(table.columns[position])}"
        self._batches: list[pa.DictionaryArray] = []

    def append(self, ids: pa.Array) -> None:
        encoded = pc.dictionary_encode(ids)
        if pa.types.is_floating(ids.type):
            self._check_exact(encoded.dictionary.to_numpy())
        self._batches.append(encoded)

    def encode(self) -> tuple[Vocabulary, np.ndarray]:
        """The vocabulary, and the row number of every id appended. Empties the column."""
        batches, self._batches = self._batches, []
        vocabulary, rows = Vocabulary.encode(pa.chunked_array([b.dictionary for b in batches]))
        starts = np.cumsum([len(batch.dictionary) for batch in batches])[:-1]
        parts = zip(np.split(rows, starts), batches, strict=True)
        return vocabulary, np.concatenate([part[b.indices.to_numpy()] for part, b in parts])

    def _check_exact(self, ids: np.ndarray) -> None:
        rounded = ids[np.abs(ids) >= 2.0 ** (np.finfo(ids.dtype).nmant + 1)]
        if len(rounded):
            raise InputError(
                f"{self._place}: the id {rounded[0]} is too large for a float to hold exactly, so "
                "different ids may have merged. Load the column as text or as integers."
            )


def _with_times(log: Log, times: Times, cells: np.ndarray, weights: np.ndarray | None) -> Log:
    warnings = (*log.account.warnings, *times.warnings)
    account = replace(log.account, warnings=warnings, times=times.description)
    events = None if times.days is None else Events.from_rows(cells, times.days, weights)
    return replace(log, account=account, events=events)


def _selection(table: Table, columns: dict[str, int], where: str | None) -> dict[str, str]:
    selection = {role: table.id_sql(columns[role]) for role in ("user", "item")}
    selection["wanted"] = condition_sql(table, where)
    selection["is_data"] = _is_data_sql(table, columns)
    if "weight" in columns:
        column = column_sql(columns["weight"])
        weight = f"coalesce(TRY_CAST({column} AS DOUBLE), 'nan')"
        cell = f"coalesce(CAST({column} AS VARCHAR), '')"
        selection["weight"] = weight
        selection["bad_weight"] = f"CASE WHEN NOT isfinite({weight}) THEN {cell} END"
    return selection


def _is_data_sql(table: Table, columns: dict[str, int]) -> str:
    """False for a row that repeats the header, as when text files were joined end to end."""
    if table.layout is None or not table.has_header:
        return "true"
    return " OR ".join(
        f"{column_sql(position)} IS DISTINCT FROM {literal_sql(table.columns[position])}"
        for position in columns.values()
    )


def _usable_rows(
    table: Table, batch: pa.RecordBatch, first_row: int, left_out: Counter[str]
) -> pa.BooleanArray:
    """Which rows are positives. Each other row is counted under the first reason that applies."""
    keep = pa.repeat(True, batch.num_rows)

    def require(condition: pa.BooleanArray, reason: str) -> pa.BooleanArray:
        left_out[reason] += pc.and_not(keep, condition).true_count
        return pc.and_(keep, condition)

    keep = require(batch["wanted"], _FILTERED)
    keep = require(batch["is_data"], "the header is repeated")
    keep = require(batch["user"].is_valid(), "the user is empty")
    keep = require(batch["item"].is_valid(), "the item is empty")
    if "weight" in batch.schema.names:
        index = pc.index(pc.and_(keep, batch["bad_weight"].is_valid()), True).as_py()
        if index >= 0:
            cell = batch["bad_weight"][index].as_py()
            raise InputError(
                f"{table.name}, row {first_row + index:,}: the weight is "
                f"{quoted(cell) if cell else 'missing'}, not a finite number. "
                "Write it like 2 or 0.5, or leave the row out with a filter."
            )
        keep = require(pc.greater(batch["weight"], 0), "the weight is 0 or less")
    return keep


def _account(
    table: Table, columns: dict[str, int], where: str | None, rows: int, left_out: Counter[str]
) -> Account:
    # Rows that the user's own filter removed are no surprise, so they get no warning.
    warnings = [
        f"{table.name}: left out {counted(count, 'row')} in which {reason}."
        for reason, count in left_out.items()
        if reason != _FILTERED
    ]
    if where is None and set(table.positions_of("label")) - set(columns.values()):
        warnings.append(
            f"{table.name}: every row counts as a positive, whatever its `label`. "
            "To keep only some, add the filter: label = 1"
        )
    names = {role: table.columns[position] for role, position in columns.items()}
    return Account(
        table.name, rows, names, table.layout, dict(left_out), (*table.warnings, *warnings)
    )
