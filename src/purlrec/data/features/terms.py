"""Categories, tags and words: cells split into terms, and terms counted for each id."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array

from purlrec.data.features.cells import LIST_MARK, Cells, without_point_zero
from purlrec.data.features.parsing import parse_strengths

_NOT_A_WORD = r"[^\pL\pN\pM]+"
# Scripts that put no spaces between words.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
_MEMBER = re.compile(r""""((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^,\s][^,]*)""")
_ESCAPE = re.compile(r"\\(u[0-9a-f]{4}|.)")


class Parts(NamedTuple):
    """The terms of some texts, end to end."""

    terms: pa.Array
    parents: np.ndarray
    """The text that each term came from."""


def split(texts: pa.Array, kind: str, separator: str | None = None) -> Parts:
    if kind == "category":
        return Parts(texts, np.arange(len(texts)))
    return _words(texts) if kind == "text" else _members(texts, separator or "|")


def is_marked_list(texts: pa.Array) -> pa.Array:
    """Which are real lists, or lists as JSON, Python or NumPy writes them."""
    return pc.match_substring_regex(texts, rf"(?s)^({LIST_MARK}|\[.*\]$)")


def count_terms(
    cells: Cells, kind: str, separator: str | None, strengths: Cells | None = None
) -> tuple[pa.Array, csr_array]:
    """The distinct terms, and how often or how strongly each id has each."""
    terms, parents = split(cells.texts, kind, separator)
    encoded = pc.dictionary_encode(terms)
    filled = cells.codes >= 0
    places = cells.owners[filled], cells.codes[filled]
    amounts = np.ones(len(filled)) if strengths is None else parse_strengths(strengths)
    has_text = csr_array((amounts[filled], places), shape=(cells.id_count, len(cells.texts)))
    if strengths is None:
        has_text.data[:] = 1
    shape = len(cells.texts), len(encoded.dictionary)
    has_term = csr_array((np.ones(len(parents)), (parents, encoded.indices.to_numpy())), shape)
    return encoded.dictionary, has_text @ has_term


def inverse_frequencies(holders: np.ndarray, id_count: int) -> np.ndarray:
    """idf = 1 + ln((1 + n) / (1 + holders)), the smoothed form that scikit-learn uses."""
    return 1 + np.log((1 + id_count) / (1 + holders))


def unit_rows(rows: csr_array) -> csr_array:
    rows.sort_indices()
    lengths = np.sqrt(rows.power(2).sum(axis=1))
    rows.data /= np.repeat(lengths, np.diff(rows.indptr))
    return rows


def _flat(lists: pa.Array) -> Parts:
    terms = without_point_zero(pc.utf8_trim_whitespace(lists.flatten()))
    kept = np.asarray(pc.not_equal(terms, ""))
    return Parts(terms.filter(kept), pc.list_parent_indices(lists).to_numpy()[kept])


def _members(texts: pa.Array, separator: str) -> Parts:
    is_real, is_marked = pc.starts_with(texts, LIST_MARK), is_marked_list(texts)
    texts = pc.if_else(is_marked, texts, pc.replace_substring(texts, separator, LIST_MARK))
    is_written = pc.and_not(is_marked, is_real)
    unwritten = [_unbracketed(text) for text in texts.filter(is_written).to_pylist()]
    texts = pc.replace_with_mask(texts, is_written, pa.array(unwritten, texts.type))
    return _flat(pc.split_pattern(texts, LIST_MARK))


def _unbracketed(text: str) -> str:
    inside = text[1:-1]
    if re.fullmatch(r"[-\d.\s]*", inside):
        return LIST_MARK.join(inside.split())
    members = ("".join(groups) for groups in _MEMBER.findall(inside))
    return LIST_MARK.join(_ESCAPE.sub(_unescaped, member) for member in members)


def _unescaped(match: re.Match[str]) -> str:
    code = int(match[1][1:], 16) if len(match[1]) > 1 else ord(match[1])
    # Half of a surrogate pair is no character, and Arrow would refuse it.
    return match[0] if 0xD800 <= code <= 0xDFFF else chr(code).lower()


def _words(texts: pa.Array) -> Parts:
    """Runs of letters and digits. A script without spaces gives each pair of adjacent letters."""
    spaced = pc.replace_substring_regex(texts, f"({_UNSPACED}+)", r" \1 ")
    words, parents = _flat(pc.split_pattern_regex(spaced, _NOT_A_WORD))
    is_run = np.asarray(pc.match_substring_regex(words, f"^{_UNSPACED}{{3}}"))
    runs = words.filter(is_run).to_pylist()
    pairs = pa.array([run[n : n + 2] for run in runs for n in range(len(run) - 1)], words.type)
    pair_parents = np.repeat(parents[is_run], [len(run) - 1 for run in runs])
    return Parts(
        pa.concat_arrays([words.filter(~is_run), pairs]),
        np.concatenate([parents[~is_run], pair_parents]),
    )
