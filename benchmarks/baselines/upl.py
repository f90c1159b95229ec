"""UPL: unbiased pairwise learning (Ren et al. 2023)."""

from collections.abc import Iterator

import torch
from torch import Tensor

from baselines.feedback import Feedback
from baselines.method import Phase, Settings
from baselines.pairwise import Pairwise
from baselines.rmf import RMF

# At g = θ = 1 the weight would be 0/0.
_MOST_RELEVANCE = 1 - 1e-4


class UPL(Pairwise):
    """(1 − g_j) / (θ_i (1 − θ_j g_j)) · softplus(s_j − s_i), for logged i and unlogged j.

    g is the chance of a true positive. It comes from a second model, which RMF trains alongside
    with the same settings. With the true g the weight is unbiased, and it is never negative.
    """

    def __init__(self, feedback: Feedback, settings: Settings, seed: int) -> None:
        self.guide = RMF(feedback, settings, seed)
        super().__init__(feedback, settings, seed)

    def phases(self) -> Iterator[Phase]:
        yield from self.guide.phases()
        yield from super().phases()

    @torch.no_grad()
    def weights(self, users: Tensor, items: Tensor, rivals: Tensor) -> Tensor:
        propensities = self.feedback.propensities
        relevance = self.guide.model(users, rivals).sigmoid().clamp(max=_MOST_RELEVANCE)
        negative_if_blank = (1 - relevance) / (1 - propensities[rivals] * relevance)
        is_blank = 1 - self.feedback.logged.grid[users, rivals]
        return is_blank * negative_if_blank / propensities[items]
