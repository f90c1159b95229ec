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
    score_range: Sequence[float]
    """If set, scores are clipped to it, but only when shown: clipping makes no ties in a list."""
    settings: dict[str, Any]
    """The given settings and the chosen ones."""
    estimate: PriorEstimate
    training_prior: float
    calibration: Calibration | None
    tried: list[dict[str, Any]]
    warnings: list[str]

    @cached_property
    def scorer(self) -> WithFallback:
        return WithFallback(self.trained, Popular.from_log(self.log))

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
        """The chance that each pair is a true positive, given the log. NaN if not calibrated."""
        if self.calibration is None:
            return np.full(len(rows), np.nan, np.float32)
        chances = self.calibration.chances(scores, self.counts(rows))
        # A stranger is taken for an average user, of whose positives the log shows none.
        chances[rows < 0] = capped(scores[rows < 0] / self.estimate.label_rate)
        chances[self.is_logged(rows, items)] = 1
        return chances
