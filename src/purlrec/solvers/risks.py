"""Positive-unlabeled risks. Each one turns a batch's scores into gradients, and nothing more.

P is the logged positives and U a sample of the whole grid.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from purlrec.kernels.compiler import Floats
from purlrec.solvers.losses import Loss, sigmoid, sigmoid_slope


class Sample(NamedTuple):
    """Scores, and the weights that make their weighted sum estimate a mean."""

    scores: Floats
    weights: Floats

    def mean(self, function: Callable[[Floats], Floats]) -> float:
        return float(np.sum(self.weights * function(self.scores), dtype=np.float64))

    def gradient(self, slope: Callable[[Floats], Floats]) -> Floats:
        """The gradient of `mean(f)` in the scores, given f's derivative."""
        return self.weights * slope(self.scores)


Gradients: TypeAlias = tuple[Floats, Floats]
Risk: TypeAlias = Callable[[Sample, Sample, float, Loss], Gradients]


def upu(positive: Sample, unlabeled: Sample, prior: float, loss: Loss) -> Gradients:
    """prior · mean_P[ℓ(s,+1) − ℓ(s,−1)] + mean_U ℓ(s,−1)  (du Plessis et al. 2014).

    Unbiased for the fully labelled risk, but with no lower bound on a sample.
    """
    bracket = positive.gradient(lambda s: -loss.slope(-s) - loss.slope(s))
    return prior * bracket, unlabeled.gradient(loss.slope)


def purl(positive: Sample, unlabeled: Sample, prior: float, loss: Loss) -> Gradients:
    """`upu` with each positive's bracket floored at 0  (Wang et al. 2025)."""
    on_positives, on_unlabeled = upu(positive, unlabeled, prior, loss)
    # Under each of the losses, the bracket is above 0 just where the score is below 0.
    return on_positives * (positive.scores < 0), on_unlabeled


def smooth(positive: Sample, unlabeled: Sample, prior: float, loss: Loss) -> Gradients:
    """prior · mean_P ℓ(s,+1) + mean_U ℓ(s,−1): `purl` with the floor's corner rounded off.

    Under the logistic loss, the best score is the logarithm of the probability.
    """
    return prior * positive.gradient(lambda s: -loss.slope(-s)), unlabeled.gradient(loss.slope)


def nnpu(positive: Sample, unlabeled: Sample, prior: float, loss: Loss) -> Gradients:
    """`upu`, unless its estimate of the negatives' risk is below 0  (Kiryo et al. 2017).

    That part is mean_U ℓ(s,−1) − prior · mean_P ℓ(s,−1), and the step then ascends it alone.
    """
    if unlabeled.mean(loss.value) >= prior * positive.mean(loss.value):
        return upu(positive, unlabeled, prior, loss)
    return prior * positive.gradient(loss.slope), -unlabeled.gradient(loss.slope)


def distpu(positive: Sample, unlabeled: Sample, prior: float, loss: Loss) -> Gradients:
    """2·prior·|mean_P σ(s) − 1| + |mean_U σ(s) − prior|  (Zhao et al. 2022). It takes no loss."""
    side = 1 if unlabeled.mean(sigmoid) > prior else -1
    return -2 * prior * positive.gradient(sigmoid_slope), side * unlabeled.gradient(sigmoid_slope)


RISKS: dict[str, Risk] = {
    "purl": purl,
    "smooth": smooth,
    "upu": upu,
    "nnpu": nnpu,
    "distpu": distpu,
}
COUPLED_RISKS = (nnpu, distpu)
"""Those in which a score's gradient depends on the rest of its batch."""
