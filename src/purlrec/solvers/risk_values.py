"""The value of each risk in `risks.py`, for a loop that stops when its training loss does."""

import numpy as np

from purlrec.solvers.losses import Loss, sigmoid
from purlrec.solvers.risks import Sample


def risk_value(risk: str, positive: Sample, unlabeled: Sample, prior: float, loss: Loss) -> float:
    if risk == "distpu":
        spread = abs(unlabeled.mean(lambda s: sigmoid(s) - prior))
        return 2 * prior * positive.mean(lambda s: sigmoid(-s)) + spread
    on_unlabeled = unlabeled.mean(loss.value)
    if risk == "purl":
        floored = positive.mean(lambda s: np.maximum(loss.value(-s) - loss.value(s), 0))
        return prior * floored + on_unlabeled
    as_positive = prior * positive.mean(lambda s: loss.value(-s))
    negatives = on_unlabeled - prior * positive.mean(loss.value)
    return as_positive + {"smooth": on_unlabeled, "upu": negatives, "nnpu": max(negatives, 0)}[risk]
