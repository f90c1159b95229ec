"""How ids are spelled, which decides when two are the same and which comes first."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from purlrec.data.text_index import rough_order

# No leading zeros and no plus sign: "007" is a code, not a way to write 7.
_WHOLE_NUMBER = r"(0|-?[1-9][0-9]*)"
_INTEGER_SPELLING = re.compile(_WHOLE_NUMBER + r"(\.0)?")
_OTHER_BOOLEAN = {"True": "true", "False": "false", "true": "True", "false": "False"}
_ESCAPED_BYTE = re.compile(rb"""[^ -~]|[\\'"]""")


def spell(value: Any) -> str:
    """An id as a text file would hold it."""
    if isinstance(value, bytes):
        return _spell_bytes(value)
    # Python keeps undecodable bytes of a name as lone surrogates, which no table can hold.
    return str(value).encode(errors="backslashreplace").decode()


def spell_all(ids: pa.Array) -> pa.Array:
    if pa.types.is_integer(ids.type) or pa.types.is_large_string(ids.type):
        return ids.cast(pa.large_string())
    return pa.array(list(map(spell, ids.to_pylist())), pa.large_string())


def other_spelling(text: str) -> str:
    """7 for 7.0 and the reverse; and DuckDB's true for Python's True and the reverse."""
    if number := _INTEGER_SPELLING.fullmatch(text):
        return number[1] if number[2] else text + ".0"
    return _OTHER_BOOLEAN.get(text, text)


def canonical_order(text: pa.Array) -> np.ndarray:
    """Sort by length, then by spelling: counting order for 7, "7" and "7.0" alike."""
    if not pc.ends_with(text, ".0").true_count:
        order = rough_order(text)
        order = order[pc.array_sort_indices(text.take(order)).to_numpy()]
        return order[np.argsort(pc.binary_length(text).to_numpy()[order], kind="stable")]
    bare = pc.replace_substring_regex(text, rf"^{_WHOLE_NUMBER}\.0$", r"\1")
    keys = pa.table({"length": pc.binary_length(bare), "bare": bare, "text": text})
    return pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy()


def join_ids(known: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Both arrays in the type of `known` if that holds the new ids exactly, or else as text."""
    texts = [spell(value) for value in new.tolist()]
    if known.dtype != object and all(map(_INTEGER_SPELLING.fullmatch, texts)):
        integers = [int(text.removesuffix(".0")) for text in texts]
        for dtype in (known.dtype, np.dtype(np.int64)):
            if _holds(dtype, [*integers, *known.tolist()]):
                return np.concatenate([known.astype(dtype), np.array(integers, dtype)])
    return np.array([*map(spell, known.tolist()), *texts], dtype=object)


def _spell_bytes(value: bytes) -> str:
    """UTF-8 as its text, and other bytes as DuckDB writes them, to agree with `Table.id_sql`."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return _ESCAPED_BYTE.sub(lambda match: b"\\x%02X" % match[0][0], value).decode()


def _holds(dtype: np.dtype, numbers: list[int | float]) -> bool:
    try:
        return np.array(numbers, dtype).tolist() == numbers
    except OverflowError:
        return False
