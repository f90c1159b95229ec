"""Taking users and items out of every array of a model.

`SHAPES` names the axes of each saved array, so most are cut by their axes alone. The parts that
hold ids or row numbers have a rule of their own here.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from purlrec.arrays import Ints, column_counts, entry_rows, select_entries
from purlrec.data.baskets import Baskets, Guests
from purlrec.data.catalog import Catalog
from purlrec.data.context import Context
from purlrec.data.events import Events, UndatedEvents
from purlrec.data.ids import Vocabulary, as_ids
from purlrec.data.side_features import Column, Encoding, Features
from purlrec.data.sources import Sources
from purlrec.data.titles import Titles
from purlrec.errors import InputError
from purlrec.models.persistence.shapes import SHAPES
from purlrec.models.state import FeatureSide, ModelState
from purlrec.scoring.cold_start import ColdItemSignals


@dataclass(frozen=True)
class _Cut:
    kept: dict[str, np.ndarray]
    """A mask along each axis of `SHAPES` that loses something."""
    cleared: dict[str, np.ndarray]
    """The rows that must stay, and become 0: of a map, those of features that nobody has now."""
    items: Vocabulary
    """The withdrawn ones."""


def without_rows(state: ModelState, keeps_user: np.ndarray, keeps_item: np.ndarray) -> ModelState:
    pairs = state.interactions
    keeps_pair = keeps_user[entry_rows(pairs)] & keeps_item[pairs.indices]
    kept, cleared = {"USERS": keeps_user, "ITEMS": keeps_item, "POSITIVES": keeps_pair}, {}
    if state.stored is not None and (events := state.stored.any_events):
        kept["EVENTS"] = keeps_pair[events.entries]
    users, items = (
        Vocabulary(as_ids(ids)[~keeps])
        for ids, keeps in ((state.users, keeps_user), (state.items, keeps_item))
    )
    sides = {"USER_MAP": state.user_side, "ITEM_MAP": state.item_side}
    for axis, erased in zip(sides, (users, items), strict=True):
        if (side := sides[axis]) is not None and len(erased):
            sides[axis], kept[axis], cleared[axis] = _cut_side(side, erased)
    state = replace(state, user_side=sides["USER_MAP"], item_side=sides["ITEM_MAP"])
    return _cut(state, _Cut(kept, cleared, items))


def _cut(part: Any, cut: _Cut) -> Any:
    if isinstance(part, list):
        return [_cut(inner, cut) for inner in part]
    if isinstance(part, dict):
        return {key: _cut(inner, cut) for key, inner in part.items()}
    if not is_dataclass(part) or isinstance(part, type):
        return part
    return OWN_RULES.get(type(part), _by_axes)(part, cut)


def _by_axes(part: Any, cut: _Cut) -> Any:
    values = {field.name: getattr(part, field.name) for field in fields(part)}
    shapes = SHAPES.get(type(part))
    if shapes is None and any(map(_holds_rows, values.values())):
        raise InputError(
            f"forget cannot tell which numbers of a {type(part).__name__} belong to whom. Fit the "
            "model again on a log without these ids."
        )
    for name, value in values.items():
        if shapes and name in shapes and value is not None:
            values[name] = _along(value, shapes[name].removeprefix("int ").split(), cut)
        else:
            values[name] = _cut(value, cut)
    return replace(part, **values)


def _holds_rows(value: Any) -> bool:
    if isinstance(value, list | tuple | dict):
        return any(map(_holds_rows, value.values() if isinstance(value, dict) else value))
    return isinstance(value, np.ndarray | csr_array | Vocabulary)


def _along(value: Any, axes: list[str], cut: _Cut) -> Any:
    if axes[0] in cut.cleared:
        value = np.where(cut.cleared[axes[0]][:, None], 0, value)
    for place, axis in enumerate(axes):
        if (keeps := cut.kept.get(axis)) is None or keeps.all():
            continue
        if isinstance(value, Vocabulary):
            value = Vocabulary(as_ids(value)[keeps])
        elif isinstance(value, csr_array):
            value = _columns(value, keeps) if place else value[keeps]
        else:
            value = value.compress(keeps, axis=place)
    return value


def _columns(matrix: csr_array, keeps: np.ndarray) -> csr_array:
    """`matrix[:, keeps]`, with the entries in their order, so that sums round as they did."""
    left = select_entries(matrix, keeps[matrix.indices])
    indices = _numbers(keeps)[left.indices].astype(left.indices.dtype)
    return csr_array((left.data, indices, left.indptr), (matrix.shape[0], int(keeps.sum())))


def _numbers(keeps: np.ndarray) -> Ints:
    """Each row's new number, or −1."""
    return np.where(keeps, np.cumsum(keeps, dtype=np.int32) - 1, -1)


def _others(ids: Vocabulary, erased: Vocabulary) -> np.ndarray:
    return ~np.isin(np.arange(len(ids)), ids.find(as_ids(erased)))


def _cut_side(side: FeatureSide, erased: Vocabulary) -> tuple[FeatureSide, np.ndarray, np.ndarray]:
    """The side without the erased rows, nor the terms that no other row has.

    Also which rows of a map of its features to keep, and which to clear: a number that only the
    erased had keeps its place in its vector, but what was learned of it is their own factors.
    """
    features, columns = side.features, side.features.encoding.columns
    keeps_id = _others(features.ids, erased)
    matrix, widths = features.matrix[keeps_id], [column.width for column in columns]
    is_held = column_counts(matrix) > 0
    keeps = is_held | np.repeat([column.terms is None for column in columns], widths)
    by_column = zip(columns, np.split(keeps, np.cumsum(widths)[:-1]), strict=True)
    encoding = Encoding([_cut_terms(column, own) for column, own in by_column])
    left = Features(Vocabulary(as_ids(features.ids)[keeps_id]), _columns(matrix, keeps), encoding)
    is_mapped = np.repeat(side.weights > 0, widths)
    # A map's last row is that which all share.
    return (
        replace(side, features=left),
        np.append(keeps[is_mapped], True),
        np.append(~is_held[is_mapped], False),
    )


def _cut_terms(column: Column, keeps: np.ndarray) -> Column:
    if column.terms is None:
        return column
    terms = Vocabulary(as_ids(column.terms)[keeps])
    return replace(column, terms=terms, weights=column.weights[keeps])


def _cut_events(events: Events | UndatedEvents, cut: _Cut) -> Events | UndatedEvents:
    left = events.select(cut.kept["EVENTS"])
    return replace(left, tags={role: tag.trimmed() for role, tag in left.tags.items()})


def _cut_context(context: Context, cut: _Cut) -> Context:
    return context.renumbered(_numbers(cut.kept["USERS"]), _numbers(cut.kept["ITEMS"]))


def _cut_baskets(baskets: Baskets, cut: _Cut) -> Baskets:
    """Those that a Scorer keeps, which have no positions, events or guests."""
    items, keeps_user = _columns(baskets.items, cut.kept["ITEMS"]), cut.kept["USERS"]
    keeps = keeps_user[baskets.users] & (np.diff(items.indptr) > 0)
    return replace(
        baskets,
        items=items[keeps],
        starts=np.append(0, np.cumsum(keeps))[baskets.starts[np.append(keeps_user, True)]],
        days=None if baskets.days is None else baskets.days[keeps],
        is_live=baskets.is_live[keeps],
    )


def _cut_titles(titles: Titles, cut: _Cut) -> Titles:
    keeps = _others(titles.items, cut.items)
    used, rows = np.unique(titles.text_rows[keeps], return_inverse=True)
    items, texts = Vocabulary(as_ids(titles.items)[keeps]), Vocabulary(titles.texts.take(used))
    return Titles(items, texts, rows.astype(np.int32))


def _cut_cold_items(signals: ColdItemSignals, cut: _Cut) -> ColdItemSignals:
    keeps = cut.kept["ITEMS"]
    left = _by_axes(signals, replace(cut, kept=cut.kept | {"cold": keeps[signals.items]}))
    return replace(left, items=_numbers(keeps)[left.items])


OWN_RULES: dict[type, Callable[[Any, _Cut], Any]] = {
    Events: _cut_events,
    UndatedEvents: _cut_events,
    Guests: lambda guests, cut: guests.renumbered(_numbers(cut.kept["ITEMS"])),
    Sources: lambda sources, cut: sources.select(cut.kept["POSITIVES"]),
    Context: _cut_context,
    Baskets: _cut_baskets,
    Titles: _cut_titles,
    Catalog: lambda catalog, cut: catalog.without(cut.items) if len(cut.items) else catalog,
    ColdItemSignals: _cut_cold_items,
}
