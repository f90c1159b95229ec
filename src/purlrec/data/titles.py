"""What items are called, for showing beside their ids."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from purlrec.data.ids import Vocabulary, as_ids, is_empty, to_arrow


@dataclass(frozen=True, eq=False)
class Titles:
    """One title for each of some items."""

    items: Vocabulary
    texts: Vocabulary
    """The distinct titles."""
    text_rows: np.ndarray
    """For each of `items`, the row of its title in `texts`: int32."""

    @classmethod
    def commonest(
        cls, ids: np.ndarray, texts: np.ndarray, counts: np.ndarray | None = None
    ) -> Self:
        """Each id's commonest title that is not blank. A tie goes to the longest.

        `counts` says how many rows each pair of an id and a text stands for.
        """
        ids = as_ids(ids)
        titles = pc.utf8_trim_whitespace(to_arrow(texts).cast(pa.large_string())).fill_null("")
        usable = ~is_empty(ids) & pc.not_equal(titles, "").to_numpy(zero_copy_only=False)
        items, item_rows = Vocabulary.encode(to_arrow(ids[usable]))
        distinct, text_rows = Vocabulary.encode(titles.filter(pa.array(usable)))
        cells = item_rows.astype(np.int64) * len(distinct) + text_rows
        cells, cell_of_row = np.unique(cells, return_inverse=True)
        votes = np.bincount(cell_of_row, None if counts is None else counts[usable])
        item_rows, text_rows = np.divmod(cells, max(len(distinct), 1))
        # A vocabulary is in order of length, so each item's last is its commonest and longest.
        order = np.lexsort((text_rows, votes, item_rows))
        winners = order[np.diff(item_rows[order], append=-1) != 0]
        used, text_rows = np.unique(text_rows[winners], return_inverse=True)
        return cls(items, Vocabulary(distinct.take(used)), text_rows.astype(np.int32))

    def __len__(self) -> int:
        return len(self.items)

    def of(self, ids: Any) -> np.ndarray:
        """The title of each id, or "" where it has none."""
        rows = self.items.find(ids)
        titles = np.full(len(rows), "", dtype=object)
        titles[rows >= 0] = self.texts.take(self.text_rows[rows[rows >= 0]])
        return titles

    def merged(self, newer: Self) -> Self:
        """The titles of both. Where both have one for an item, `newer` wins."""
        if not len(self) or not len(newer):
            return self if len(self) else newer
        new_ids = as_ids(newer.items)
        items, old_rows = self.items.including(new_ids)
        texts = np.full(len(items), "", dtype=object)
        texts[old_rows] = self.texts.take(self.text_rows)
        texts[items.find(new_ids)] = newer.texts.take(newer.text_rows)
        return self.commonest(as_ids(items), texts)
