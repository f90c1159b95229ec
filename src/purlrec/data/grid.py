"""`--users` and `--items`: more ids for a log's grid, with their features and titles."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from purlrec.data.features.learning import check_kinds
from purlrec.data.features.sheet import Sheet, read_sheet
from purlrec.data.features.table import SideTable, coverage_warnings, learn_features
from purlrec.data.log import Log
from purlrec.errors import warn


def widen(
    log: Log, users: Any, items: Any, kinds: Mapping[str, str] | None, title_col: str | None
) -> Log:
    """The log with the ids, the features and the titles of these tables, if any are given."""
    if users is None and items is None and not kinds:
        return log
    user_sheet = read_sheet([] if users is None else users, "user")
    item_sheet = read_sheet([] if items is None else items, "item")
    check_kinds(kinds or {}, [user_sheet, item_sheet])
    logged_users = log.users.take(np.flatnonzero(np.diff(log.counts.indptr)))
    logged_items = log.items.take(np.flatnonzero(np.bincount(log.counts.indices)))
    user_side = _side(user_sheet, "user", logged_users, kinds, None)
    item_side = _side(item_sheet, "item", logged_items, kinds, title_col)
    titles = log.titles
    if item_side.titles is not None:
        titles = item_side.titles if titles is None else titles.merged(item_side.titles)
    return replace(
        with_account_of(log, user_side, item_side).including(user_side.ids, item_side.ids),
        user_features=user_side.features or log.user_features,
        item_features=item_side.features or log.item_features,
        titles=titles,
    )


def with_account_of(log: Log, *sides: SideTable) -> Log:
    """Add the tables' lines and warnings to the log's account, and raise the new warnings."""
    account = log.account
    lines = [line for side in sides for line in side.lines if line not in account.features]
    notes = [note for side in sides for note in side.warnings if note not in account.warnings]
    for message in notes:
        warn(message)
    features, warnings = (*account.features, *lines), (*account.warnings, *notes)
    return replace(log, account=replace(account, features=features, warnings=warnings))


def _side(
    sheet: Sheet,
    role: str,
    logged: np.ndarray,
    kinds: Mapping[str, str] | None,
    title_col: str | None,
) -> SideTable:
    side = learn_features(sheet, role, kinds or {}, title_col)
    if side.features is not None:
        side.warnings.extend(coverage_warnings(side.features, logged, role, sheet.name))
    return side
