"""Learning an encoding: which columns to keep, as what kind, and on what scale."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from purlrec.data.features import columns, scaling
from purlrec.data.features.cells import Cells
from purlrec.data.features.columns import TERM_KINDS
from purlrec.data.features.encoding import numbers_by_id
from purlrec.data.features.kinds import infer_kind, separator_of
from purlrec.data.features.lesson import Block, Lesson
from purlrec.data.features.overrides import MATRIX, asked_kinds, family_of
from purlrec.data.features.parsing import decimal_mark, mean_by_id, parse_numbers, vectors_of
from purlrec.data.features.ready_made import Matrix
from purlrec.data.features.repeats import repeat_warnings, tag_columns, weight_column
from purlrec.data.features.sheet import Sheet
from purlrec.data.features.terms import count_terms

_FEWEST_AXES = 8
_MOST_TERMS_PER_USE = 0.95
_FEWEST_ROWS_TO_COUNT = 20


def learn(sheet: Sheet, kinds: Mapping[str, str], title: Cells | None) -> Lesson:
    asked = asked_kinds(sheet, kinds)
    lesson = Lesson(dropped={name: "as asked" for name, kind in asked.items() if kind == "ignore"})
    if sheet.matrix is not None and not lesson.dropped:
        lesson.keep_if_new(_vector(MATRIX, [], sheet.matrix, asked.get(MATRIX)))
    if title is not None:
        asked.setdefault(title.name, "text")
    wanted = [cells for cells in sheet.columns if cells.name not in lesson.dropped]
    tags = tag_columns(sheet, wanted)
    strengths = weight_column(tags, [cells for cells in wanted if cells.name not in asked])
    lesson.is_long = bool(tags) or any(
        asked.get(cells.name) == "list" and cells.varies_within_an_id() for cells in wanted
    )
    lesson.warnings += repeat_warnings(sheet, lesson.is_long)
    for cells in wanted:
        if cells is strengths:
            continue
        was_asked = cells.name in asked
        kind = asked.get(cells.name) or infer_kind(cells, holds_tags=cells in tags)
        if kind in TERM_KINDS:
            _learn_terms(cells, kind, strengths if cells in tags else None, was_asked, lesson)
        elif kind == "vector" and ((vectors := vectors_of(cells)).shape[1] > 1 or not was_asked):
            vectors = mean_by_id(cells, vectors)
            lesson.keep_if_new(_vector(cells.name, [cells.name], vectors, asked.get(cells.name)))
        elif kind == "number" and not was_asked and _repeats_the_id(cells, sheet):
            lesson.dropped[cells.name] = "repeats the id"
        else:
            _learn_number(cells, "date" if kind == "date" else "number", lesson)
    _join_axes(sheet, asked, lesson)
    return lesson


def _vector(name: str, sources: list[str], vectors: Matrix, asked: str | None) -> Block:
    column = columns.learn_vector(name, sources, vectors, asked)
    return Block(column, column.encode_numbers(vectors))


def _learn_terms(
    cells: Cells, kind: str, strengths: Cells | None, was_asked: bool, lesson: Lesson
) -> None:
    separator = separator_of(cells) if kind == "list" else None
    terms, counts = count_terms(cells, kind, separator, strengths)
    if not was_asked and len(terms) > max(_MOST_TERMS_PER_USE * counts.nnz, 1):
        lesson.dropped[cells.name] = "its values hardly ever recur"
        return
    sources = [cells.name] if strengths is None else [cells.name, strengths.name]
    column = columns.learn_terms(sources, kind, separator, terms, counts)
    if column.width < len(terms):
        lesson.warnings.append(
            f"{cells.place()} has {len(terms):,} different terms. "
            f"Kept the commonest {column.width:,}."
        )
    lesson.keep_if_new(Block(column, column.encode_terms(terms, counts)[0]))


def _learn_number(cells: Cells, kind: str, lesson: Lesson) -> None:
    mark = decimal_mark(cells) if kind == "number" else None
    values = numbers_by_id(cells, kind, mark, lesson.warnings)
    column = columns.learn_number(cells.name, kind, mark, values)
    lesson.keep_if_new(
        Block(column, column.encode_numbers(values)), is_empty=np.isnan(values).all()
    )


def _repeats_the_id(cells: Cells, sheet: Sheet) -> bool:
    if len(cells.owners) < _FEWEST_ROWS_TO_COUNT:
        return False

    def agrees(some: Cells) -> bool:
        try:
            ids = sheet.ids.take(some.owners).astype(np.float64)
        except (TypeError, ValueError):
            return False
        return np.array_equal(parse_numbers(some).values, ids)

    return agrees(cells.take(np.arange(_FEWEST_ROWS_TO_COUNT))) and agrees(cells)


def _join_axes(sheet: Sheet, asked: dict[str, str], lesson: Lesson) -> None:
    """Make one vector of numbered columns, such as `emb_0` to `emb_63`, if they share a scale."""
    families = defaultdict(list)
    for column, _ in lesson.blocks:
        kind, family = asked.get(column.name), family_of(column.name)
        if column.kind == "number" and kind in (None, "vector"):
            name = "vector" if kind and family == column.name else family
            families[name, kind, column.separator].append(column.name)
    for (name, kind, mark), members in families.items():
        if len(members) < (2 if kind else _FEWEST_AXES):
            continue
        axes = np.empty((len(sheet.ids), len(members)), order="F")
        for axis, cells in enumerate(filter(None, map(sheet.named, members))):
            axes[:, axis] = numbers_by_id(cells, "number", mark, [])[:, 0]
        if kind or scaling.shares_one_scale(axes, scaling.WILD_AMONG_COLUMNS):
            place = lesson.remove(members)
            column = columns.learn_vector(name, members, axes, kind, mark)
            lesson.blocks.insert(place, Block(column, column.encode_numbers(axes)))
