"""Learning an encoding: which columns to keep, as what kind, and on what scale."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from purlrec.data.features import columns, scaling
from purlrec.data.features.cells import Cells
from purlrec.data.features.columns import KINDS, TERM_KINDS, Column
from purlrec.data.features.encoding import numbers_by_id
from purlrec.data.features.kinds import infer_kind, separator_of
from purlrec.data.features.parsing import decimal_mark, mean_by_id, vectors_of
from purlrec.data.features.repeats import tag_columns
from purlrec.data.features.sheet import Sheet, loosely
from purlrec.data.features.terms import count_terms
from purlrec.data.text import listed, quoted
from purlrec.errors import InputError

_FEWEST_AXES = 8


class Block(NamedTuple):
    column: Column
    rows: csr_array


@dataclass
class Lesson:
    """The columns that were kept, with their features, and what became of the others."""

    blocks: list[Block] = field(default_factory=list)
    dropped: dict[str, str] = field(default_factory=dict)
    """Why each column was left out."""
    warnings: list[str] = field(default_factory=list)
    _names_by_digest: dict[bytes, str] = field(default_factory=dict)

    def keep_if_new(self, block: Block) -> None:
        name, rows = block.column.name, block.rows
        original = self._names_by_digest.setdefault(_digest(block), name)
        if original != name:
            self.dropped[name] = f"repeats {quoted(original)}"
        elif rows.nnz == 0 or _is_constant(rows):
            del self._names_by_digest[_digest(block)]
            self.dropped[name] = "constant" if block.column.width else "empty"
        else:
            self.blocks.append(block)


def family_of(name: str) -> str:
    """`emb_*` for `emb_17`."""
    return re.sub(r"\d+$", "*", name)


def check_kinds(kinds: Mapping[str, str] | None, sheets: list[Sheet]) -> None:
    if kinds is None:
        return
    if not isinstance(kinds, Mapping):
        raise InputError(f"feature_kinds is {kinds!r}. Give a dict such as {{'zip': 'category'}}.")
    names = [cells.name for sheet in sheets for cells in sheet.columns]
    known = {loosely(name) for name in (*names, *map(family_of, names))}
    if any(sheet.matrix is not None for sheet in sheets):
        known.add("matrix")
    for name, kind in kinds.items():
        if kind not in KINDS:
            raise InputError(
                f"{quoted(str(kind))} is not a kind of feature. For the column {quoted(str(name))} "
                f"choose one of {', '.join(KINDS)}."
            )
        if loosely(str(name)) not in known:
            remedy = f"Use one of {listed(names)}." if names else "Give a table that has it."
            raise InputError(
                f"A kind was given for {quoted(str(name))}, and there is no feature column of that "
                f"name. {remedy}"
            )


def learn(sheet: Sheet, kinds: Mapping[str, str], title: Cells | None) -> Lesson:
    lesson = Lesson()
    given = {loosely(str(name)): kind for name, kind in kinds.items()}
    if sheet.matrix is not None:
        if given.get("matrix") == "ignore":
            lesson.dropped["matrix"] = "as asked"
            return lesson
        column = columns.learn_vector("matrix", [], sheet.matrix, given.get("matrix") == "vector")
        lesson.keep_if_new(Block(column, column.encode_numbers(sheet.matrix)))
        return lesson
    asked = {
        cells.name: given.get(loosely(cells.name)) or given.get(loosely(family_of(cells.name)))
        for cells in sheet.columns
    }
    if title is not None:
        asked[title.name] = asked[title.name] or "text"
    tags = tag_columns(sheet, [cells for cells in sheet.columns if asked[cells.name] != "ignore"])
    axes: dict[str, dict[str, np.ndarray]] = defaultdict(dict)
    for cells in sheet.columns:
        kind = asked[cells.name] or infer_kind(cells, cells.name in tags)
        if kind == "ignore":
            lesson.dropped[cells.name] = "as asked"
        elif kind in TERM_KINDS:
            _learn_terms(cells, kind, asked[cells.name] is not None, lesson)
        elif kind == "vector" and (vectors := vectors_of(cells)).shape[1] > 1:
            vectors = mean_by_id(cells, vectors)
            column = columns.learn_vector(
                cells.name, [cells.name], vectors, bool(asked[cells.name])
            )
            lesson.keep_if_new(Block(column, column.encode_numbers(vectors)))
        else:
            values = _learn_number(cells, "date" if kind == "date" else "number", lesson)
            if cells.name not in lesson.dropped and asked[cells.name] in (None, "vector"):
                family = family_of(cells.name)
                is_loose = family == cells.name and kind == "vector"
                if kind != "date" and lesson.blocks[-1].column.separator == ".":
                    axes["vector" if is_loose else family][cells.name] = values
    lesson.blocks = list(_joined(lesson.blocks, axes, asked))
    return lesson


def _learn_terms(cells: Cells, kind: str, was_asked: bool, lesson: Lesson) -> None:
    separator = separator_of(cells) if kind == "list" else None
    terms, counts = count_terms(cells, kind, separator)
    if kind == "category" and not was_asked and len(terms) == counts.nnz > 1:
        lesson.dropped[cells.name] = "no two ids share a value"
        return
    column = columns.learn_terms(cells.name, kind, separator, terms, counts)
    if column.width < len(terms):
        lesson.warnings.append(
            f"{cells.place()} has {len(terms):,} different terms. "
            f"Kept the commonest {column.width:,}."
        )
    lesson.keep_if_new(Block(column, column.encode_terms(terms, counts)[0]))


def _learn_number(cells: Cells, kind: str, lesson: Lesson) -> np.ndarray:
    mark = decimal_mark(cells) if kind == "number" else None
    values = numbers_by_id(cells, kind, mark, lesson.warnings)
    column = columns.learn_number(cells.name, kind, mark, values)
    lesson.keep_if_new(Block(column, column.encode_numbers(values)))
    return values


def _joined(
    blocks: list[Block], axes: dict[str, dict[str, np.ndarray]], asked: dict[str, str | None]
) -> Iterator[Block]:
    """The blocks, with numbered columns such as `emb_0` to `emb_63` joined into one vector."""
    replacements: dict[str, Block | None] = {}
    for family, members in axes.items():
        names = list(members)
        as_given = all(asked[name] == "vector" for name in names)
        if len(names) < (2 if as_given else _FEWEST_AXES):
            continue
        vectors = np.hstack(list(members.values()))
        if as_given or scaling.shares_one_scale(vectors):
            column = columns.learn_vector(family, names, vectors, as_given=True)
            replacements |= dict.fromkeys(names)
            replacements[names[0]] = Block(column, column.encode_numbers(vectors))
    for block in blocks:
        if (kept := replacements.get(block.column.name, block)) is not None:
            yield kept


def _digest(block: Block) -> bytes:
    digest = hashlib.blake2b()
    for part in (block.rows.indptr, block.rows.indices):
        digest.update(part.astype(np.int32).data)
    digest.update(block.rows.data.astype(np.float16).data)
    return digest.digest()


def _is_constant(rows: csr_array) -> bool:
    lengths = np.diff(rows.indptr)
    if lengths.min() < lengths.max():
        return False
    parts = (part.reshape(len(lengths), -1) for part in (rows.indices, rows.data))
    return all((part == part[0]).all() for part in parts)
