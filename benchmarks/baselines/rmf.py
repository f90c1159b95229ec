"""RMF: relevance matrix factorisation (Saito et al. 2020)."""

from torch import Tensor

from baselines.pointwise import Pointwise, cross_entropy


class RMF(Pointwise):
    """(y/θ)·ℓ(s,+1) + (1 − y/θ)·ℓ(s,−1).

    A true positive is logged with chance θ, so y/θ is unbiased for the true label, and the
    objective for the fully labelled one.
    """

    def terms(self, scores: Tensor, logged: Tensor, propensities: Tensor) -> Tensor:
        return cross_entropy(scores, logged / propensities)
