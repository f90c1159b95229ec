"""The shared loop, and what each baseline learns in it."""

from functools import cache

import numpy as np
import pytest
import torch
from baselines import BASELINES
from baselines.feedback import Feedback
from baselines.training import train, train_while_gaining
from planted import drawn
from reproduce.runs import METHODS
from scipy.sparse import csr_array

PAIRINGS = [(name, backbone) for name, kind in METHODS.items() for backbone in kind.backbones]


@cache
def planted():
    """The truth, the cells that training sees, and its feedback."""
    random = np.random.default_rng(0)
    truth = drawn(random, 0.25, rank=2, shape=(100, 50), taste=5.0, spread=1.0)
    rated = random.random(truth.shape) < np.where(truth, 0.5, 0.3)
    return truth, rated, Feedback.of(csr_array(truth & rated), csr_array(rated))


def make(name, backbone="mf", seed=0, **settings):
    kind = METHODS[name]
    usual = {"backbone": backbone, "batch_size": 1024, "rank": 8, "learning_rate": 0.02}
    return kind(planted()[2], kind.first_settings() | usual | settings, seed)


def precision_at_5(scores):
    truth, rated, _ = planted()
    best = np.argsort(np.where(rated, np.inf, -scores), axis=1)[:, :5]
    return np.take_along_axis(truth, best, axis=1).mean()


@pytest.mark.parametrize(("name", "backbone"), PAIRINGS)
def test_each_method_beats_popularity_where_tastes_are_personal(name, backbone):
    truth, rated, _ = planted()
    scores = train(make(name, backbone, penalty=1, prior=0.25), epochs=20).scores().numpy()
    assert precision_at_5(scores) > 1.25 * precision_at_5((truth & rated).sum(axis=0))


def test_the_twelve_have_the_papers_backbones_and_twelve_settings_each():
    assert len(BASELINES) == 12
    on_ncf = {name for name, backbone in PAIRINGS if backbone == "ncf"}
    assert on_ncf == {"RMF", "CRMF", "WMF", "UBPR", "CUBPR", "UPL", "Oracle", "PURL"}
    for kind in METHODS.values():
        assert 1 + sum(len(set(values)) - 1 for values in kind.choices.values()) >= 12


def test_the_seed_decides_the_model():
    first, again, other = (train(make("UBPR", seed=seed), 1).scores() for seed in (1, 1, 2))
    assert first.equal(again) and not first.equal(other)


def test_a_batch_estimates_a_mean_over_the_grid():
    logged = planted()[2].logged
    values = torch.arange(50.0) + 100 * logged.grid
    means = [b.grid_mean(values[b.users, b.items]) for b in logged.batches(1024, seed=0)]
    assert np.mean(means) == pytest.approx(values.mean().item(), rel=0.02)


def test_training_stops_five_checks_after_the_best_and_keeps_its_scores():
    merits, seen = iter([0.1, 0.3, 0.2, 0.3, 0.1, 0.1, 0.1, 0.9]), []

    def judge(scores):
        seen.append(scores.clone())
        return next(merits)

    best = train_while_gaining(make("Oracle"), judge, most_epochs=120)
    assert (best.merit, best.epochs, len(seen)) == (0.3, 6, 7)
    assert best.scores.equal(seen[1]) and not best.scores.equal(seen[-1])
