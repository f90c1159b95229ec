"""UBPR: unbiased Bayesian personalised ranking (Saito 2020)."""

from torch import Tensor

from baselines.pairwise import Pairwise


class UBPR(Pairwise):
    """(1/θ_i)(1 − y_j/θ_j)·softplus(s_j − s_i), for logged i and any j.

    The weight is unbiased for "i is a true positive and j is not". It is negative for a logged j.
    """

    def weights(self, users: Tensor, items: Tensor, rivals: Tensor) -> Tensor:
        logged, propensities = self.feedback.logged.grid, self.feedback.propensities
        return (1 - logged[users, rivals] / propensities[rivals]) / propensities[items]
