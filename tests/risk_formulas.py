"""The risks' values, written straight from their definitions and apart from the package."""

import numpy as np
from scipy.special import expit

MARGIN_LOSSES = {
    "logistic": lambda z: np.logaddexp(0, -z),
    "squared": lambda z: (z - 1) ** 2 / 4,
    "sigmoid": lambda z: expit(-z),
}


def negative_part(loss, positive, unlabeled, prior):
    return MARGIN_LOSSES[loss](-unlabeled).mean() - prior * MARGIN_LOSSES[loss](-positive).mean()


def risk_value(risk, loss, positive, unlabeled, prior):
    if risk == "distpu":
        return 2 * prior * abs(expit(positive).mean() - 1) + abs(expit(unlabeled).mean() - prior)
    as_positive, as_negative = MARGIN_LOSSES[loss](positive), MARGIN_LOSSES[loss](-positive)
    if risk == "nnpu":
        return prior * as_positive.mean() + max(0, negative_part(loss, positive, unlabeled, prior))
    on_positives = {
        "upu": as_positive - as_negative,
        "purl": np.maximum(0, as_positive - as_negative),
        "smooth": as_positive,
    }[risk]
    return prior * on_positives.mean() + MARGIN_LOSSES[loss](-unlabeled).mean()
