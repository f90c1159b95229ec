"""Proximal transport, and the prior that PPT reads from it (Wang et al. 2025, section 3.2)."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from scipy.special import xlogy

PAPER_WEIGHTS = (5, 10, 20, 50, 100)


def proximal_transport(costs: NDArray[np.float64], weight: float) -> NDArray[np.float64]:
    """The cheapest plan for `costs`, a matrix of positives × unlabeled points.

    Each positive sends 1/n_p, and each unlabeled point takes at most weight/n_u. One more source,
    with mass weight − 1 and no cost, fills the spare room and makes this ordinary transport.
    """
    import ot  # Late, because it imports PyTorch where that is installed.

    positives, unlabeled = costs.shape
    supply = np.append(np.full(positives, 1 / positives), weight - 1)
    room = np.full(unlabeled, weight / unlabeled)
    plan = ot.emd(supply, room, np.vstack([costs, np.zeros(unlabeled)]), numItermax=10_000_000)
    return plan[:-1]


def ppt_prior(
    positive_points: NDArray[np.floating],
    unlabeled_points: NDArray[np.floating],
    weights: Sequence[float] = PAPER_WEIGHTS,
) -> float:
    """1/w for the weight w with the least cost + KL(the plan's column sums ‖ uniform).

    The cost has the points' scale and the KL term has none, so the answer follows that scale.
    """
    costs = cdist(positive_points, unlabeled_points, "sqeuclidean")

    def objective(weight: float) -> float:
        plan = proximal_transport(costs, weight)
        received = plan.sum(axis=0)
        return float((plan * costs).sum() + xlogy(received, received * len(received)).sum())

    return 1 / min(weights, key=objective)
