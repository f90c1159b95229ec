"""Ids with several rows: a long table of tags, or a slip in a wide one."""

from purlrec.data.features.cells import Cells
from purlrec.data.features.kinds import infer_kind
from purlrec.data.features.sheet import Sheet
from purlrec.data.ids import spell
from purlrec.data.text import counted, listed

_LONG_SHARE = 0.1


def is_long(sheet: Sheet) -> bool:
    """Whether too many ids have different rows for that to be a mistake."""
    return len(sheet.repeated) > _LONG_SHARE * len(sheet.ids)


def tag_columns(sheet: Sheet, columns: list[Cells]) -> set[str]:
    """The columns that make a table long. Whole numbers count only if nothing else does."""
    if not is_long(sheet):
        return set()
    varying = [cells for cells in columns if cells.varies_within_an_id()]
    named = [cells for cells in varying if infer_kind(cells) not in ("number", "date", "vector")]
    return {cells.name for cells in named or varying[:1]}


def repeat_warnings(sheet: Sheet) -> list[str]:
    warnings = []
    if sheet.duplicates and not is_long(sheet):
        warnings.append(f"{sheet.name}: left out {counted(sheet.duplicates, 'duplicated row')}.")
    if len(sheet.repeated) and not is_long(sheet):
        examples = [spell(value) for value in sheet.ids.take(sheet.repeated[:3]).tolist()]
        warnings.append(
            f"{sheet.name} has rows that differ for {counted(len(sheet.repeated), 'id')}, such as "
            f"{listed(examples)}. Their numbers were averaged, and all their other values kept. "
            "If that is a mistake, keep one row for each id."
        )
    return warnings
