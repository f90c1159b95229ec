"""The symmetric form of BiasIMC against CVXPY."""

import cvxpy as cp
import numpy as np
from numpy.testing import assert_allclose

from purlrec.solvers.symmetric import solve_symmetric


def test_agrees_with_cvxpy():
    random = np.random.default_rng(0)
    points, weight, ridges = 20, 1.5, np.array([0.001, 0.01, 0.05, 0.1, 1])
    classes = np.arange(points) % 2
    columns = np.column_stack([np.ones(points), classes, random.standard_normal((points, 3))])
    features = np.linalg.qr(columns)[0] * points**0.5
    first, second = np.arange(12), np.arange(12) + 2 * random.integers(1, 5, 12)

    d = cp.Variable((5, 5), PSD=True)
    x = features @ d @ features.T
    loss = cp.sum_squares(x) / points**2 + weight * cp.sum_squares(x[first, second] - 1) / 12
    cp.Problem(cp.Minimize(loss + ridges @ cp.diag(d))).solve(cp.CLARABEL)

    u = solve_symmetric(features[first], features[second], weight, ridges, rank=5, seed=0)
    assert np.abs(d.value).max() > 0.2
    assert_allclose(u @ u.T, d.value, atol=3e-3)
