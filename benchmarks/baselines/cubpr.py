"""CUBPR: clipped unbiased Bayesian personalised ranking (Saito 2020)."""

from torch import Tensor

from baselines.ubpr import UBPR


class CUBPR(UBPR):
    """UBPR with each term floored at 0, which trades bias for less variance."""

    def weights(self, users: Tensor, items: Tensor, rivals: Tensor) -> Tensor:
        return super().weights(users, items, rivals).clamp(min=0)
