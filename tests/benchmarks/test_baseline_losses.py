"""Each baseline's loss against its formula, worked out cell by cell on a 3 × 4 grid."""

import math
from itertools import product

import numpy as np
import pytest
import torch
from baselines import BASELINES
from baselines.feedback import Batch, Feedback
from scipy.sparse import csr_array
from scipy.special import expit
from scipy.stats import norm

LOGGED = np.array([[1, 1, 0, 0], [1, 0, 1, 0], [1, 1, 0, 0]])
RATED = np.array([[1, 1, 1, 0], [1, 0, 1, 1], [1, 1, 0, 0]])
THETA = np.sqrt(np.array([3, 2, 1, 1]) / 3)
CELLS = list(product(range(3), range(4)))
POSITIVES = [cell for cell in CELLS if LOGGED[cell]]


def make(name, **settings):
    kind = BASELINES[name]
    settings = kind.first_settings() | {"backbone": "mf", "batch_size": 8, "rank": 2} | settings
    return kind(Feedback.of(csr_array(LOGGED), csr_array(RATED)), settings, seed=0)


def scores_of(model, seed=0):
    """Give a factor model sizeable factors, and return its scores."""
    random = np.random.default_rng(seed)
    users, items = random.standard_normal((3, 2)), random.standard_normal((4, 2))
    model.user_factors.weight.data = torch.tensor(users).float()
    model.item_factors.weight.data = torch.tensor(items).float()
    return users @ items.T


def whole_grid(marks):
    cells = sorted(CELLS, key=lambda cell: -marks[cell])
    users, items = torch.tensor(cells).T
    weights = torch.full((12,), 1 / 12)
    return Batch(users, items, torch.tensor(marks).float()[users, items], weights, marks.sum())


def log_loss(score, label):
    return -label * math.log(expit(score)) - (1 - label) * math.log(1 - expit(score))


def close(expected):
    return pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "settings", "term"),
    [
        ("WMF", {"blank_weight": 0.25}, lambda s, y, t: (1 - s) ** 2 if y else 0.25 * s**2),
        ("RMF", {}, lambda s, y, t: y / t * log_loss(s, 1) + (1 - y / t) * log_loss(s, 0)),
        ("CRMF", {"floor": 0.7}, lambda s, y, t: log_loss(s, y / max(t, 0.7))),
    ],
)
def test_pointwise_losses(name, settings, term):
    method = make(name, **settings)
    s = scores_of(method.model)
    total = sum(term(s[u, i], LOGGED[u, i], THETA[i]) for u, i in CELLS)
    assert method.loss(whole_grid(LOGGED)).item() == close(total / len(POSITIVES))


@pytest.mark.parametrize(
    ("name", "weight"),
    [
        ("UBPR", lambda y, ti, tj, g: (1 - y / tj) / ti),
        ("CUBPR", lambda y, ti, tj, g: max(0, (1 - y / tj) / ti)),
        ("UPL", lambda y, ti, tj, g: 0 if y else (1 - g) / (ti * (1 - tj * g))),
    ],
)
def test_pairwise_losses(name, weight):
    method = make(name)
    s = scores_of(method.model)
    g = expit(scores_of(method.guide.model, seed=1) if name == "UPL" else s)
    terms = [
        weight(LOGGED[u, j], THETA[i], THETA[j], g[u, j]) * math.log1p(math.exp(s[u, j] - s[u, i]))
        for (u, i), j in product(POSITIVES, range(4))
    ]
    users, items = torch.tensor(POSITIVES).T
    loss = method.ranking_loss(users, items, torch.arange(4).expand(len(users), 4))
    assert loss.item() == close(np.mean(terms))
    if name == "UPL":
        loss.backward()
        assert method.guide.model.user_factors.weight.grad is None


def test_oracle_loss():
    method = make("Oracle")
    s = scores_of(method.model)
    expected = np.mean([log_loss(s[cell], LOGGED[cell]) for cell in CELLS if RATED[cell]])
    assert method.loss(whole_grid(RATED)).item() == close(expected)


def test_dcf_relabels_its_worst_positive_and_drops_the_next_worst():
    method = make("DCF", drop_rate=0.5)
    history = []
    for epoch in range(10):
        s = scores_of(method.model, seed=epoch)
        history.append(np.array([log_loss(s[cell], 1) for cell in POSITIVES]))
        method.correct()
    damped = np.mean([np.log(1 + e + e**2 / 2) for e in history[-3:]], axis=0)
    worst, _, _, *kept = (POSITIVES[n] for n in np.argsort(-damped))
    on_positives = log_loss(s[worst], 0) + sum(log_loss(s[cell], 1) for cell in kept)
    on_blanks = sum(log_loss(s[cell], 0) for cell in CELLS if not LOGGED[cell])
    assert method.loss(whole_grid(LOGGED)).item() == close(on_positives / 6 + on_blanks / 12)


def doubly_robust(name, **settings):
    """The method, and the grids of e, ê and p."""
    method = make(name, **settings)
    s, guesses = scores_of(method.model), expit(scores_of(method.imputer, seed=1))
    user_terms, item_terms = np.array([0.5, 0, -1]), np.array([2, 1, 0, -0.5])
    method.chances.user_terms.data = torch.tensor(user_terms).float()
    method.chances.item_terms.data = torch.tensor(item_terms).float()
    losses = np.vectorize(log_loss)
    return method, losses(s, LOGGED), losses(s, guesses), expit(user_terms[:, None] + item_terms)


def misfit(p):
    return -np.log(np.where(RATED, p, 1 - p)).mean()


def test_cdr_imputes_only_where_dropout_leaves_the_guess_steady():
    method, errors, imputed, p = doubly_robust("CDR", threshold=1e-3)
    # Dropout cannot move the first user's guesses of ½, and it moves all the others.
    method.imputer.user_factors.weight.data[0] = 0
    imputed[0] = [log_loss(score, 0.5) for score in scores_of(method.model)[0]]
    imputed[1:] = 0
    expected = np.mean(imputed + RATED * (errors - imputed) / p)
    assert method.loss(whole_grid(RATED)).item() == close(expected)


def test_sdr_losses():
    method, errors, imputed, p = doubly_robust("SDR", constraint_weight=50)
    batch = whole_grid(RATED)
    assert method.loss(batch).item() == close(np.sum(RATED * errors / p) / np.sum(RATED / p))
    gap = np.mean(RATED / p * (imputed - imputed.mean()))
    assert method.propensity_loss(batch).item() == close(misfit(p) + 50 * gap**2)


def test_uidr_losses():
    method, errors, imputed, p = doubly_robust("UIDR", constraint_weight=3)
    batch = whole_grid(RATED)
    assert method.loss(batch).item() == close(np.mean(imputed + RATED * (errors - imputed) / p))
    assert method.imputation_loss(batch).item() == close(
        np.mean(RATED * (errors - imputed) ** 2 / p)
    )
    imbalance = sum(np.mean((RATED / p - 1).mean(axis) ** 2) for axis in (0, 1))
    assert method.propensity_loss(batch).item() == close(misfit(p) + 3 * imbalance)


def test_recvae_loss():
    method, rows = make("RecVAE", kl_weight=0.3), torch.tensor(LOGGED).float()
    method.previous.head.bias.data += 0.5
    with torch.no_grad():
        (mean, log_variance), (old_mean, old_log_variance) = (
            [part.numpy() for part in encoder(rows)] for encoder in (method.model, method.previous)
        )
        weight, bias = (
            method.decoder.weight.numpy(force=True),
            method.decoder.bias.numpy(force=True),
        )
    torch.manual_seed(1)
    z = mean + torch.randn(3, 2).numpy() * np.exp(log_variance / 2)
    odds = np.exp(z @ weight.T + bias)
    likelihood = np.sum(LOGGED * np.log(odds / odds.sum(axis=1, keepdims=True)), axis=1)
    prior = 0.15 * norm.pdf(z) + 0.1 * norm.pdf(z, 0, np.exp(5))
    prior += 0.75 * norm.pdf(z, old_mean, np.exp(old_log_variance / 2))
    kl = np.log(norm.pdf(z, mean, np.exp(log_variance / 2)) / prior).sum(axis=1)
    torch.manual_seed(1)
    assert method.loss(rows).item() == close(np.mean(0.3 * LOGGED.sum(axis=1) * kl - likelihood))


def test_recvae_trains_its_encoder_three_times_and_then_renews_its_prior():
    method = make("RecVAE")
    method.model.head.bias.data += 1
    seen = [
        (
            phase.optimiser is method.optimiser,
            method.previous.head.bias.equal(method.model.head.bias),
        )
        for phase in method.phases()
    ]
    assert seen == [(True, False)] * 3 + [(False, True)]
