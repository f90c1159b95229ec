"""Telling what a column holds. The answer depends on neither its format nor its order."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from purlrec.data.features.cells import Cells
from purlrec.data.features.parsing import (
    Parsed,
    decimal_mark,
    parse_dates,
    parse_numbers,
    parse_vectors,
)
from purlrec.data.features.terms import is_marked_list, split
from purlrec.data.names import ends_in_id

_MOSTLY = 0.9
_CODE_WORDS = re.compile(
    r"\b(id|zip|zipcode|postal|postcode|plz|code|sku|isbn|ean|upc|gtin|barcode|phone|category|"
    r"tag|genre|unnamed)\b"
)
_SAMPLE = 20_000
_MOST_WORDS_IN_A_TAG = 4


def infer_kind(cells: Cells, holds_tags: bool = False) -> str:
    """The kind of a column. `holds_tags` says that it is what makes a long table long."""
    kind = _numeric_kind(cells, holds_tags) or _textual_kind(cells, holds_tags)
    return "list" if holds_tags and kind == "category" else kind


def separator_of(cells: Cells) -> str:
    """Whichever of | ; , parts most cells."""
    return max("|;,", key=lambda mark: cells.share(pc.match_substring(cells.texts, mark)))


def _numeric_kind(cells: Cells, holds_tags: bool) -> str | None:
    numbers = parse_numbers(cells, decimal_mark(cells)) if not cells.holds_lists else None
    if numbers is not None and _are_numbers(cells, numbers):
        values = numbers.values[~np.isnan(numbers.values)]
        is_mark = values.min() == values.max() and len(values) < len(numbers.values)
        is_whole = np.isfinite(values).all() and (values == np.round(values)).all()
        is_code = is_whole and (holds_tags or _are_codes(cells, values))
        return "category" if is_mark or is_code else "number"
    if not cells.holds_lists and parse_dates(cells).readable_share() >= _MOSTLY:
        return "date"
    return "vector" if _are_vectors(cells) else None


def _are_numbers(cells: Cells, numbers: Parsed) -> bool:
    """Nearly all are, or many different ones stand beside a word or two such as `unknown`."""
    if numbers.readable_share() >= _MOSTLY:
        return True
    return len(cells.texts) > 20 and 0 < len(np.unique(cells.codes[numbers.unreadable])) <= 2


def _are_codes(cells: Cells, whole_numbers: np.ndarray) -> bool:
    """Whole numbers that name things, as postcodes do, and have no size."""
    if np.isin(whole_numbers, (0, 1)).all():
        return False
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", cells.name).casefold()
    last_word = re.sub(r"[\W\d]+$", "", words).rpartition(" ")[2]
    if words in ("", "index") or (ends_in_id(cells.name) and len(words) > 5):
        return True
    if _CODE_WORDS.fullmatch(last_word):
        return True
    return (
        not cells.holds_numbers and cells.share(pc.match_substring_regex(cells.texts, r"^0\d")) > 0
    )


def _are_vectors(cells: Cells) -> bool:
    """Lists of fractions, or of whole numbers that repeat within a list. Others are tags."""
    parsed = parse_vectors(cells)
    if parsed is None or not parsed[0].any():
        return False
    lengths, members = parsed[0][parsed[0] > 0], parsed[1]
    is_even = lengths.min() == lengths.max()
    if (members != np.round(members)).any() or np.isinf(members).any():
        return bool(is_even or np.mean(lengths == np.median(lengths)) >= _MOSTLY)
    if not is_even:
        return False
    in_order = np.sort(members.reshape(len(lengths), -1), axis=1)
    return bool((np.diff(in_order, axis=1) == 0).any(axis=1).mean() > 0.1)


def _textual_kind(cells: Cells, holds_tags: bool) -> str:
    if len(cells.texts) == 0:
        return "category"
    if cells.share(is_marked_list(cells.texts)) >= 0.5:
        return "list"
    sample = _sample(cells.texts)
    if _are_lists(cells, sample):
        return "list"
    words = _words_in(sample)
    if holds_tags or len(cells.texts) <= cells.counts.sum() / 2:
        return "text" if words > _MOST_WORDS_IN_A_TAG else "category"
    return "text" if words >= 1.5 else "category"


def _are_lists(cells: Cells, sample: pa.Array) -> bool:
    """Short parts between bars, or between commas or semicolons if the parts recur."""
    separator = separator_of(cells)
    parted = np.mean(np.asarray(pc.match_substring(sample, separator)))
    if parted < 0.05:
        return False
    members = split(sample, "list", separator).terms
    if len(members) == 0 or _words_in(members) > _MOST_WORDS_IN_A_TAG:
        return False
    return separator == "|" or (parted >= 0.3 and len(members.unique()) <= 0.7 * len(members))


def _sample(texts: pa.Array) -> pa.Array:
    """Evenly spaced in sorted order, so that the order of the rows has no say."""
    return texts.take(pc.sort_indices(texts)[:: len(texts) // _SAMPLE + 1])


def _words_in(texts: pa.Array) -> float:
    """The mean number of words. `AB-12` is one, and two letters of Chinese are about one."""
    spaced = pc.count_substring_regex(texts, r"\S+").to_numpy()
    unspaced = pc.count_substring_regex(texts, r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")
    return float(np.mean(np.maximum(spaced, unspaced.to_numpy() / 2)))
