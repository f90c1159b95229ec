"""What was learned about one column, and how that turns its values into features."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, diags_array, issparse, vstack

from purlrec.data.features import scaling
from purlrec.data.features.ready_made import Matrix
from purlrec.data.features.terms import inverse_frequencies, unit_rows
from purlrec.data.ids import Vocabulary

TERM_KINDS = ("category", "list", "text")
KINDS = ("number", *TERM_KINDS, "vector", "date", "ignore")
MOST_TERMS = 200_000
_LARGEST_ENTRY = 1e6
_CELLS_PER_BLOCK = 2_000_000


@dataclass(frozen=True, eq=False)
class Column:
    """The recipe for one column's features. Its fields are part of the model file's format."""

    name: str
    kind: str
    sources: list[str]
    """The table's columns that it reads: its own, a vector's axes, or tags and their strengths."""
    weights: np.ndarray
    """What each feature is multiplied by."""
    terms: Vocabulary | None = None
    """The category, tag or word of each feature."""
    separator: str | None = None
    """What parts the members of a list, or the decimal mark of a number."""
    centres: np.ndarray | None = None
    spreads: np.ndarray | None = None
    """What standardises each number. None for a vector that keeps its geometry."""
    knee: float | None = None
    """Where a long-tailed number turns logarithmic."""

    @property
    def width(self) -> int:
        return len(self.weights)

    def encode_terms(self, terms: pa.Array, counts: csr_array) -> tuple[csr_array, np.ndarray]:
        """TF-IDF rows of unit length from each id's counts, and which of `terms` are unseen.

        A word that stands c times counts 1 + ln c. A category or a tag counts once, unless
        a second source column gives its strength.
        """
        assert self.terms is not None
        features = self.terms.find(terms)
        seen = np.flatnonzero(features >= 0)
        placing = csr_array(
            (np.ones(len(seen)), (seen, features[seen])), shape=(len(terms), self.width)
        )
        rows = counts @ placing
        if len(self.sources) == 1:
            rows.data[:] = 1 + np.log(rows.data) if self.kind == "text" else 1
        rows.data *= self.weights[rows.indices]
        return scaling.to_sparse(unit_rows(rows)), features < 0

    def encode_numbers(self, values: Matrix) -> csr_array:
        """Features from a row of numbers for each id."""
        if isinstance(values, csr_array) and self.centres is None:
            return self._encode_block(values)
        step = _CELLS_PER_BLOCK // self.width + 1
        blocks = (values[start : start + step] for start in range(0, values.shape[0], step))
        return vstack([self._encode_block(block) for block in blocks], format="csr")

    def _encode_block(self, values: Matrix) -> csr_array:
        if self.centres is not None and self.spreads is not None:
            values = scaling.bent(scaling.dense(values), self.knee)
            values = scaling.standardised(values, self.centres, self.spreads)
        scaled = values @ diags_array(self.weights) if issparse(values) else values * self.weights
        entries = scaled.data if issparse(scaled) else scaled
        # A later row may be on any scale at all, and its square must still fit in float32.
        np.clip(entries, -_LARGEST_ENTRY, _LARGEST_ENTRY, out=entries)
        return scaling.to_sparse(scaled)


def learn_terms(
    sources: list[str], kind: str, separator: str | None, terms: pa.Array, counts: csr_array
) -> Column:
    """Keep every term, or the commonest `MOST_TERMS` if there are more."""
    vocabulary, features = Vocabulary.encode(terms)
    holders = np.empty(len(terms))
    holders[features] = np.bincount(counts.indices, minlength=len(terms))
    kept = np.sort(np.argsort(-holders, kind="stable")[:MOST_TERMS])
    weights = inverse_frequencies(holders[kept], counts.shape[0])
    if kind == "category":
        weights[:] = 1
    return Column(sources[0], kind, sources, weights, Vocabulary(vocabulary.take(kept)), separator)


def learn_number(name: str, kind: str, decimal_mark: str | None, values: np.ndarray) -> Column:
    knee = scaling.knee_of(values) if kind == "number" else None
    centre, spread = (np.array([part]) for part in scaling.scale_of(scaling.bent(values, knee)))
    return Column(name, kind, [name], np.ones(1), None, decimal_mark, centre, spread, knee)


def learn_vector(
    name: str, sources: list[str], vectors: Matrix, asked: str | None, mark: str | None = None
) -> Column:
    """One factor for all axes, so that angles are kept and the typical row has length 1.

    Axes that are plainly on different scales are first standardised, unless a kind was `asked`.
    """
    column = Column(name, "vector", sources, np.ones(vectors.shape[1]), separator=mark)
    if asked == "vector" or (
        asked is None and scaling.shares_one_scale(vectors, scaling.WILD_WITHIN_A_VECTOR)
    ):
        column = replace(column, weights=scaling.common_weights(vectors, tame=asked is None))
    else:
        scales = [scaling.scale_of(axis) for axis in scaling.dense(vectors).T]
        centres, spreads = np.array(scales).T.copy()
        weights = 1.0 - scaling.is_constant(vectors)
        column = replace(column, weights=weights, centres=centres, spreads=spreads)
    length = scaling.typical_length(column.encode_numbers(vectors))
    return replace(column, weights=column.weights / length)
