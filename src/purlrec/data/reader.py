"""`read`: anything that holds a log becomes a Log."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from scipy.sparse import issparse

from purlrec.data.columns import choose_columns, named_columns
from purlrec.data.events import log_from_table
from purlrec.data.grid import widen
from purlrec.data.log import Log
from purlrec.data.matrices import log_from_matrix
from purlrec.data.side_tables import refuse_table_options
from purlrec.data.sources import open_table
from purlrec.data.titles import Titles
from purlrec.errors import warn


def read(
    source: Any,
    *,
    user_col: str | None = None,
    item_col: str | None = None,
    weight_col: str | None = None,
    time_col: str | None = None,
    title_col: str | None = None,
    where: str | None = None,
    users: Any = None,
    items: Any = None,
    feature_kinds: Mapping[str, str] | None = None,
) -> Log:
    """Read a log of positives.

    Args:
        source: A CSV, TSV or Parquet file, plain or gzipped; a pandas, Polars or Arrow table;
            a users × items SciPy matrix; or a Log.
        user_col: The column of user ids. Found by its name if not given.
        item_col: The column of item ids. Found by its name if not given.
        weight_col: A column of weights, which are summed for each pair.
        time_col: A column of ISO dates, timestamps, or Unix seconds or milliseconds.
        title_col: A column of item titles, in the source or else in `items`.
        where: A SQL condition that rows must meet, such as `rating >= 4`.
        users: More users for the grid: a sequence of ids, or a file or table that starts with them.
            A table's further columns are features.
        items: More items for the grid, likewise.
        feature_kinds: The kind of some feature columns, by name, in place of the inferred one.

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
            if title_col is not None and (items is None or table.positions_of(title_col)):
                positions = {"item": columns["item"], "title": table.position_of(title_col)}
                cells = table.fetch({role: table.id_sql(n) for role, n in positions.items()})
                log = replace(log, titles=Titles.commonest(cells["item"], cells["title"]))
                title_col = None
    return widen(log, users, items, feature_kinds, title_col)


def _warned(log: Log, already: tuple[str, ...] = ()) -> Log:
    for message in log.account.warnings:
        if message not in already:
            warn(message)
    return log
