"""The inductive solver against CVXPY and against the plain least-squares solver."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import orth
from scipy.sparse import csr_array, eye_array, random_array

from purlrec.kernels.pool import Pool
from purlrec.solvers.inductive import Inductive
from purlrec.solvers.least_squares import LeastSquares, Objective

BIASED = Objective(weight=5, target=1, ridge=1.5)
SHIFTED = Objective(weight=1, target=2.5, ridge=1.5)
USERS, ITEMS = 12, 9


@pytest.fixture
def log():
    random = np.random.default_rng(0)
    chances = np.outer(np.linspace(0.2, 1, USERS), np.linspace(0.1, 1, ITEMS))
    logged = random.random(chances.shape) < chances
    return csr_array(logged * random.uniform(0.6, 3, logged.shape), dtype=np.float32)


def features_of(kind, rows):
    """The features, and the matrix on whose coefficients the penalty should fall."""
    random = np.random.default_rng(rows)
    if kind == "none":
        return None, np.eye(rows)
    if kind == "narrow":
        values = random.standard_normal((rows, 4)) + 1
        return csr_array(values, dtype=np.float32), orth(values)
    values = random.random((rows, rows + 2)) * (random.random((rows, rows + 2)) < 0.3)
    return csr_array(values, dtype=np.float32), values


def weights_and_targets(log, objective):
    own = log.toarray().astype(float)
    return np.where(own > 0, objective.weight * own, 1), np.where(own > 0, objective.target, 0)


def solved(log, user_features, item_features, objective=BIASED, rank=9, sweeps=100, threads=1):
    with Pool(threads) as pool:
        solver = Inductive(log, user_features, item_features, rank, 0, pool)
        for _ in range(sweeps):
            solver.sweep(objective)
    return solver


def scores(solver):
    return solver.user_factors.astype(float) @ solver.item_factors.T


@pytest.mark.parametrize("objective", [BIASED, SHIFTED])
@pytest.mark.parametrize(
    "kinds", [("none", "narrow"), ("wide", "none"), ("narrow", "wide"), ("narrow", "narrow")]
)
def test_agrees_with_cvxpy(log, kinds, objective):
    (user_features, left), (item_features, right) = map(features_of, kinds, log.shape)
    weights, targets = weights_and_targets(log, objective)
    d = cp.Variable((left.shape[1], right.shape[1]))
    loss = cp.sum(cp.multiply(weights, (left @ d @ right.T - targets) ** 2))
    cp.Problem(cp.Minimize(loss + 2 * objective.ridge * cp.normNuc(d))).solve(cp.CLARABEL)
    solver = solved(log, user_features, item_features, objective)
    assert_allclose(scores(solver), left @ d.value @ right.T, atol=5e-3)


@pytest.mark.parametrize("objective", [BIASED, SHIFTED])
def test_identity_features_match_the_plain_solver(log, objective):
    with Pool(1) as pool:
        plain = LeastSquares(log, 9, False, 0, pool)
        for _ in range(100):
            plain.sweep(objective)
    users, items = (eye_array(rows, format="csr") for rows in log.shape)
    for features in ((users, items), (None, items), (None, None)):
        assert_allclose(scores(solved(log, *features, objective)), scores(plain), atol=5e-3)
