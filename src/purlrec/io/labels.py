"""True answers for randomly chosen pairs."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from purlrec.arrays import stored_at
from purlrec.data.labels import Labels
from purlrec.data.log import Log
from purlrec.errors import InputError
from purlrec.io.columns import choose_columns
from purlrec.io.numbers import number_reader
from purlrec.io.opening import open_table
from purlrec.io.side_tables import labels_in, pairs_in
from purlrec.io.source import Source
from purlrec.text import counted, listed

# With this many answers and all of them true, whoever answered left the false ones blank.
_FEWEST_TICKS = 10


def read_labels(source: Any, log: Log) -> Labels:
    with open_table(source) as table:
        if not table.positions_of("label"):
            raise InputError(
                f"{table.name} has no column named 'label'. Add one, with 1 for each pair that "
                f"is a true positive and 0 for the rest. The columns are {listed(table.columns)}."
            )
        ids = choose_columns(table, None, None)
        if table.position_of("label") in ids.values():
            raise InputError(f"{table.name} needs three columns: user, item and label.")
        pairs = pairs_in(table, ids, where=None, with_labels=False)
        labels, is_answered = _answers(table)
        has_weights = table.positions_of("weight")
        weights = _weights(table, is_answered) if has_weights else np.ones(len(labels))
    rows, columns = log.users.find(pairs.users), log.items.find(pairs.items)
    known = np.flatnonzero((rows >= 0) & (columns >= 0) & is_answered)
    cells = rows[known] * len(log.items) + columns[known]
    distinct = _first_of_each(cells, known, labels, table.name)

    is_logged, is_negative = (
        _is_among(answered, rows[distinct], columns[distinct])
        for answered in (log.counts, log.negatives())
    )
    left_out = {
        "with an id that the log's grid does not have": int(is_answered.sum()) - len(known),
        "repeating an earlier one": len(known) - len(distinct),
        "calling a logged pair negative": int(np.sum(is_logged & ~labels[distinct])),
        "calling one of the log's negatives positive": int(np.sum(is_negative & labels[distinct])),
    }
    notes = [f"{counted(count, 'label')} {why}" for why, count in left_out.items() if count]
    if blanks := int(np.sum(~is_answered)):
        notes.append(f"{counted(blanks, 'blank answer')} in {counted(len(labels), 'row')}")
    kept = distinct[~is_logged & ~is_negative]
    if len(kept) == 0:
        why = "".join(f" It has {note}." for note in notes)
        why += " A negative counts as logged." * bool(is_negative.any())
        raise InputError(
            f"{table.name} labels no unlogged pair.{why} Label pairs that `purlrec sample` writes."
        )
    warnings = [f"{table.name}: left out {note}." for note in notes]
    return Labels(rows[kept], columns[kept], labels[kept], weights[kept], warnings)


def _is_among(pairs: csr_array | None, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.zeros(len(rows), bool) if pairs is None else stored_at(pairs, rows, columns) != 0


def _answers(table: Source) -> tuple[np.ndarray, np.ndarray]:
    """For each row, whether its label is true, and whether it has one."""
    position = table.position_of("label")
    cells = table.fetch([position]).cells[position]
    text = pc.utf8_trim_whitespace(table.engine.as_text(cells).fill_null(""))
    is_answered = ~np.asarray(pc.or_(pc.equal(text, ""), pc.is_null(cells, nan_is_null=True)))
    labels = np.zeros(len(cells), bool)
    labels[is_answered] = labels_in(table, cells, pa.array(is_answered))
    if _FEWEST_TICKS <= labels.sum() == is_answered.sum() < len(labels):
        raise InputError(
            f"{table.name}: every answer is a yes, and the rest are blank. A blank is skipped, so "
            "every pair would seem positive. Write 0 for each no, or delete the blank rows."
        )
    return labels, is_answered


def _weights(table: Source, is_answered: np.ndarray) -> np.ndarray:
    position = table.position_of("weight")
    weights = number_reader(table, position)(table.fetch([position]).cells[position]).to_numpy()
    if len(bad := np.flatnonzero(is_answered & ~(np.isfinite(weights) & (weights > 0)))):
        raise InputError(
            f"{table.name}, row {bad[0] + 1:,}: the weight is not a number above 0. "
            "Keep the weights that `purlrec sample` wrote."
        )
    return weights / weights[is_answered].max(initial=1e-300)


def _first_of_each(
    cells: np.ndarray, rows: np.ndarray, labels: np.ndarray, name: str
) -> np.ndarray:
    """Of the table's `rows`, whose cells are given, the first for each cell."""
    _, first, which = np.unique(cells, return_index=True, return_inverse=True)
    earlier = rows[first][which]
    if len(clashes := np.flatnonzero(labels[rows] != labels[earlier])):
        raise InputError(
            f"{name}, row {rows[clashes[0]] + 1:,}: the label contradicts row "
            f"{earlier[clashes[0]] + 1:,}, which is for the same pair. Keep the right one."
        )
    return rows[first]
