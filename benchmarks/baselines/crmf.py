"""CRMF: clipped relevance matrix factorisation (Saito et al. 2020)."""

from torch import Tensor

from baselines.rmf import RMF


class CRMF(RMF):
    """RMF with θ raised to at least `floor`, which trades bias for less variance."""

    choices = RMF.choices | {"floor": (0.3, 0.2, 0.5)}

    def terms(self, scores: Tensor, logged: Tensor, propensities: Tensor) -> Tensor:
        return super().terms(scores, logged, propensities.clamp(min=self.settings["floor"]))
