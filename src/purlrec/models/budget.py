"""A limit on the time that a fit may take."""

import math
from dataclasses import dataclass
from time import monotonic


@dataclass
class Budget:
    """With no limit the clock decides nothing, so the fit is deterministic."""

    seconds: float = math.inf
    reserved: float = 0.0
    """Time promised to work that must still be done."""
    was_short: bool = False

    def __post_init__(self) -> None:
        self._start = monotonic()

    @property
    def spent(self) -> float:
        return monotonic() - self._start

    def allows(self, seconds: float) -> bool:
        fits = self.spent + self.reserved + seconds < self.seconds
        self.was_short |= not fits
        return fits

    def cells(self, most: int) -> int:
        """How many cells one pass of scoring may take: about a twentieth of the time."""
        return int(min(most, self.seconds * 10_000_000))
