"""`--users` and `--items`: more ids for a log's grid, with their features and titles."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from purlrec.data.account import Account
from purlrec.data.features.overrides import check_kinds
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
    user_sheet = read_sheet([] if users is None else users, "user", kinds or (), kinds)
    item_sheet = read_sheet(
        [] if items is None else items, "item", [*(kinds or ()), title_col], kinds
    )
    check_kinds(kinds, [user_sheet, item_sheet])
    logged_users = log.users.take(np.flatnonzero(np.diff(log.counts.indptr)))
    logged_items = log.items.take(np.flatnonzero(np.bincount(log.counts.indices)))
    user_side = learn_side(user_sheet, "user", logged_users, kinds)
    item_side = learn_side(item_sheet, "item", logged_items, kinds, title_col)
    titles, account = log.titles, with_notes(log.account, user_side, item_side)
    if item_side.titles is not None:
        titles = item_side.titles if titles is None else titles.merged(item_side.titles)
        account = replace(account, columns=account.columns | {"title": str(title_col)})
    return replace(
        log.including(user_side.ids, item_side.ids),
        account=account,
        user_features=user_side.features or log.user_features,
        item_features=item_side.features or log.item_features,
        titles=titles,
    )


def with_notes(account: Account, *sides: SideTable) -> Account:
    """The account with the tables' lines and warnings. The new warnings are raised."""
    lines = [line for side in sides for line in side.lines if line not in account.features]
    notes = [note for side in sides for note in side.warnings if note not in account.warnings]
    for message in notes:
        warn(message)
    features, warnings = (*account.features, *lines), (*account.warnings, *notes)
    return replace(account, features=features, warnings=warnings)


def learn_side(
    sheet: Sheet,
    role: str,
    logged: np.ndarray,
    kinds: Mapping[str, str] | None,
    title_col: str | None = None,
) -> SideTable:
    """The sheet's features, checked against the ids that are logged."""
    side = learn_features(sheet, role, kinds or {}, title_col)
    if side.features is not None:
        side.warnings.extend(coverage_warnings(side.features, logged, role, sheet.name))
    return side
