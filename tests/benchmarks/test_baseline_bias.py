"""With true propensities, the unbiased baselines' losses average to the fully labelled loss.

Each test also has a biased relative, which the same simulation must catch.
"""

from dataclasses import replace

import numpy as np
import pytest
import torch
from baselines import BASELINES
from baselines.feedback import Feedback
from scipy.sparse import csr_array
from scipy.special import expit

USERS, ITEMS, WORLDS = 400, 30, 30
_random = np.random.default_rng(0)
TASTES = _random.standard_normal((USERS, 1))
APPEAL = np.linspace(-1.5, 1.5, ITEMS)[:, None]
TRUE_FACTORS = np.hstack([TASTES, np.ones_like(TASTES)]), np.hstack([APPEAL[::-1], APPEAL])
RELEVANCE = expit(TRUE_FACTORS[0] @ TRUE_FACTORS[1].T)
# The model under test is worst on the items that are least often seen, so that a bias shows.
FACTORS = 0.5 * TRUE_FACTORS[0] + 0.5, TRUE_FACTORS[1] * [1, -1] + [0, 1]
SCORES = FACTORS[0] @ FACTORS[1].T
PROPENSITIES = np.linspace(0.1, 0.7, ITEMS)
IDEAL_POINTWISE = np.mean(np.logaddexp(0, SCORES) - RELEVANCE * SCORES)


def set_factors(model, factors):
    for table, values in zip((model.user_factors, model.item_factors), factors, strict=True):
        table.weight.data = torch.tensor(values).float()


def worlds(name, **settings):
    """The method, on logs drawn afresh. A cell is seen with its item's propensity."""
    kind = BASELINES[name]
    settings = kind.first_settings() | {"backbone": "mf", "batch_size": 2**13, "rank": 2} | settings
    for seed in range(WORLDS):
        random = np.random.default_rng(seed + 1)
        liked, seen = random.random((2, USERS, ITEMS))
        liked, seen = liked < RELEVANCE, seen < PROPENSITIES
        feedback = Feedback.of(csr_array(liked & seen), csr_array(seen))
        feedback = replace(feedback, propensities=torch.tensor(PROPENSITIES).float())
        method = kind(feedback, settings, seed)
        set_factors(method.model, FACTORS)
        yield method


def check(estimates, ideal, is_unbiased):
    error = np.std(estimates, ddof=1) / np.sqrt(len(estimates))
    assert error < 0.01 * ideal
    gap = abs(np.mean(estimates) - ideal)
    assert gap < 3.5 * error if is_unbiased else gap > 7 * error


def epoch_loss(method):
    return np.mean([method.loss(batch).item() for batch in method.batches])


@pytest.mark.parametrize(("name", "is_unbiased"), [("RMF", True), ("CRMF", False)])
def test_pointwise(name, is_unbiased):
    estimates = [epoch_loss(m) * m.examples.density for m in worlds(name, floor=0.5)]
    check(estimates, IDEAL_POINTWISE, is_unbiased)


@pytest.mark.parametrize(("name", "is_unbiased"), [("UBPR", True), ("UPL", True), ("CUBPR", False)])
def test_pairwise(name, is_unbiased):
    estimates = []
    for method in worlds(name):
        if name == "UPL":
            set_factors(method.guide.model, TRUE_FACTORS)
        users, items = method.feedback.logged.pairs
        others = (items[:, None] + torch.randint(1, ITEMS, (len(items), 3))) % ITEMS
        estimates.append(method.ranking_loss(users, items, others).item() * method.examples.density)
    losses = np.logaddexp(0, SCORES[:, None, :] - SCORES[:, :, None])
    terms = RELEVANCE[:, :, None] * (1 - RELEVANCE[:, None, :]) * losses
    check(estimates, terms[:, ~np.eye(ITEMS, dtype=bool)].mean(), is_unbiased)


@pytest.mark.parametrize(
    ("name", "is_unbiased"), [("CDR", True), ("SDR", True), ("UIDR", True), ("Oracle", False)]
)
def test_on_ratings_with_an_imputer_that_is_wrong(name, is_unbiased):
    estimates = []
    for method in worlds(name):
        if name != "Oracle":
            set_factors(method.imputer, (TRUE_FACTORS[0], -TRUE_FACTORS[1]))
            method.chances.item_terms.data = torch.tensor(PROPENSITIES).float().logit()
        estimates.append(epoch_loss(method))
    check(estimates, IDEAL_POINTWISE, is_unbiased)
