"""`read`: anything that holds a log becomes a Log."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from purlrec.data.columns import choose_columns, named_columns
from purlrec.data.events import log_from_table
from purlrec.data.ids import as_ids
from purlrec.data.log import Log
from purlrec.data.matrices import log_from_matrix
from purlrec.data.side_tables import read_grid_ids, refuse_table_options
from purlrec.data.sources import open_table
from purlrec.errors import warn


def read(
    source: Any,
    *,
    user_col: str | None = None,
    item_col: str | None = None,
    weight_col: str | None = None,
    time_col: str | None = None,
    where: str | None = None,
    users: Any = None,
    items: Any = None,
) -> Log:
    """Read a log of positives.

    Args:
        source: A CSV, TSV or Parquet file, plain or gzipped; a pandas, Polars or Arrow table;
            a users × items SciPy matrix; or a Log.
        user_col: The column of user ids. Found by its name if not given.
        item_col: The column of item ids. Found by its name if not given.
        weight_col: A column of weights, which are summed for each pair.
        time_col: A column of ISO dates, timestamps, or Unix seconds or milliseconds.
        where: A SQL condition that rows must meet, such as `rating >= 4`.
        users: More users for the grid: a sequence of ids, or a file or table that starts with them.
        items: More items for the grid, likewise.

    Raises:
        InputError: If the source cannot be read without doubt, or leaves no positive.
    """
    if isinstance(source, Log) or issparse(source):
        refuse_table_options(user_col, item_col, weight_col, time_col, where)
        log = source if isinstance(source, Log) else _warned(log_from_matrix(source))
    else:
        names = named_columns(user_col, item_col, weight_col, time_col)
        with open_table(source, named_columns=names) as table:
            columns = choose_columns(table, user_col, item_col, weight_col, time_col)
            log = _warned(log_from_table(table, columns, where), already=table.warnings)
    return log if users is None and items is None else _widen(log, users, items)


def _warned(log: Log, already: tuple[str, ...] = ()) -> Log:
    for message in log.account.warnings:
        if message not in already:
            warn(message)
    return log


def _widen(log: Log, users: Any, items: Any) -> Log:
    earlier = log.account.warnings
    (user_ids, user_notes), (item_ids, item_notes) = _extra(users, "user"), _extra(items, "item")
    account = replace(log.account, warnings=(*earlier, *user_notes, *item_notes))
    return _warned(replace(log.including(user_ids, item_ids), account=account), already=earlier)


def _extra(source: Any, role: str) -> tuple[np.ndarray, list[str]]:
    return (as_ids([]), []) if source is None else read_grid_ids(source, role)
