"""Everything that a fit leaves behind. It is all that a model needs, and all that is saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from scipy.sparse import csr_array

from purlrec.data.ids import Vocabulary
from purlrec.kernels.compiler import Floats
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
    prior: float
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

    @property
    def density(self) -> float:
        return int(self.log.nnz) / (len(self.users) * len(self.items))
