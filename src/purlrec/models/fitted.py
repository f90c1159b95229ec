"""Everything that a fit leaves behind. It is all that a model needs, and all that is saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from purlrec.data.ids import Vocabulary
from purlrec.kernels.compiler import Floats, Ints
from purlrec.prior.calibration import Calibration, capped
from purlrec.prior.estimate import PriorEstimate
from purlrec.scoring.popular import Popular, WithFallback
from purlrec.scoring.scorer import Scorer


@dataclass(frozen=True, eq=False)
class Fitted:
    users: Vocabulary
    items: Vocabulary
    log: csr_array
    """Each positive's own weight."""
    trained: Scorer
    popular: Popular
    """The scores for users with no history."""
    score_range: Sequence[float]
    """If set, scores are clipped to it, but only when shown: clipping makes no ties in a list."""
    settings: dict[str, Any]
    """The given settings and the chosen ones."""
    estimate: PriorEstimate
    training_prior: float
    calibration: Calibration | None
    accuracy: dict[str, float]
    tried: list[dict[str, Any]]
    warnings: list[str]

    @cached_property
    def scorer(self) -> WithFallback:
        return WithFallback(self.trained, self.popular)

    @property
    def horizon(self) -> float | None:
        """The number of days that a timed model's probabilities look ahead."""
        return (self.settings.get("time") or {}).get("horizon")

    @property
    def meaning(self) -> str | None:
        """What the `probability` column is."""
        if self.calibration is None:
            return None
        if self.horizon is None:
            return "the chance that the pair is a true positive, given the log"
        return f"the chance that the pair is logged within the next {self.horizon:.4g} days"

    def shown(self, scores: Floats) -> Floats:
        if not self.score_range:
            return scores
        lowest, highest = self.score_range
        return scores.clip(lowest, highest)

    def counts(self, rows: Ints) -> Ints:
        """How many items each user has logged. A stranger, at −1, has none."""
        return np.where(rows >= 0, self.log.indptr[rows + 1] - self.log.indptr[rows], 0)

    def is_logged(self, rows: Ints, items: Ints) -> np.ndarray:
        if len(rows) == 0:  # SciPy would answer with a sparse array.
            return np.zeros(0, bool)
        return (self.log[rows.clip(min=0), items] > 0) & (rows >= 0)

    def probabilities(self, rows: Ints, items: Ints, scores: Floats) -> Floats:
        """See `meaning`. NaN where it is not known."""
        if self.calibration is None:
            return np.full(len(rows), np.nan, np.float32)
        chances = self.calibration.chances(scores, self.counts(rows))
        if self.horizon is not None:
            if not self.trained.repeats:
                chances[self.is_logged(rows, items)] = np.nan
            return chances
        # A stranger is taken for an average user, of whose positives the log shows none.
        chances[rows < 0] = capped(scores[rows < 0] / self.estimate.label_rate)
        chances[self.is_logged(rows, items)] = 1
        return chances
