"""Methods whose objective is a sum with one term for each cell."""

from torch import Tensor
from torch.nn.functional import softplus

from baselines.feedback import Batch
from baselines.method import Method


def cross_entropy(scores: Tensor, targets: Tensor) -> Tensor:
    """t·ℓ(s,+1) + (1 − t)·ℓ(s,−1) under the logistic loss. It is linear in t, which may pass 1."""
    return softplus(scores) - targets * scores


class Pointwise(Method):
    def terms(self, scores: Tensor, logged: Tensor, propensities: Tensor) -> Tensor:
        raise NotImplementedError

    def loss(self, batch: Batch) -> Tensor:
        scores = self.model(batch.users, batch.items)
        terms = self.terms(scores, batch.marks, self.feedback.propensities[batch.items])
        return batch.grid_mean(terms) / self.examples.density
