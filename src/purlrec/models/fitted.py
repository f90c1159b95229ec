"""Everything that a fit leaves behind. It is all that a model needs, and all that is saved."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from scipy.sparse import csr_array

from purlrec.data.ids import Vocabulary
from purlrec.scoring.popular import Popular, WithFallback
from purlrec.scoring.scorer import Scorer


@dataclass(frozen=True, eq=False)
class Fitted:
    users: Vocabulary
    items: Vocabulary
    log: csr_array
    """Each positive's own weight."""
    trained: Scorer
    settings: dict[str, Any]
    """The given settings and the chosen ones."""
    prior: float
    tried: list[dict[str, Any]]
    warnings: list[str]

    @cached_property
    def scorer(self) -> WithFallback:
        return WithFallback(self.trained, Popular.from_log(self.log))

    @property
    def density(self) -> float:
        return int(self.log.nnz) / (len(self.users) * len(self.items))
