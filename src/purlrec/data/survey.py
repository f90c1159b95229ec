"""The distinct cells of text columns, from which their numbers and dates are judged."""

from collections.abc import Callable, Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

_MOST_KEPT = 500_000


class Survey:
    """Gathers several columns in one scan, and keeps those that are small enough."""

    def __init__(self, scan: Callable[[list[int]], Iterator[list[pa.Array]]]) -> None:
        self._scan = scan
        self._expected: set[int] = set()
        self._kept: dict[int, pa.Array | None] = {}

    def expect(self, positions: Iterable[int]) -> None:
        """Say which columns will be asked for, so that they can share a scan."""
        self._expected.update(positions)

    def distinct(self, position: int) -> Iterator[pa.Array]:
        """A column's filled cells in batches, with no repeat within a batch."""
        if position not in self._kept:
            self._gather(sorted((self._expected | {position}) - self._kept.keys()))
        if (kept := self._kept[position]) is not None:
            return iter([kept])
        return (pc.unique(cells).drop_null() for (cells,) in self._scan([position]))

    def _gather(self, positions: list[int]) -> None:
        found: dict[int, list[pa.Array]] = {position: [] for position in positions}
        for columns in self._scan(positions):
            for position, cells in zip(positions, columns, strict=True):
                if position in found:
                    found[position].append(pc.unique(cells))
                    if sum(map(len, found[position])) > _MOST_KEPT:
                        del found[position]
            if not found:
                break
        self._kept |= dict.fromkeys(positions)
        for position, batches in found.items():
            self._kept[position] = pc.unique(
                pa.chunked_array(batches, pa.large_string())
            ).drop_null()
