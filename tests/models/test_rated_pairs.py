"""Negatives as evidence for the prior and the probabilities."""

import numpy as np
import pandas as pd
import pytest
from contract import calibrated_model
from scipy.sparse import csr_array

import purlrec
from purlrec.pu.rated import rated_share

pytestmark = pytest.mark.filterwarnings("ignore::purlrec.PurlrecWarning")

SIGNS = {"positive": "liked", "negative": "NOT liked"}


def half_liked(seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Users like 60% of their own genre and nothing else, and rate 40% of all pairs."""
    random = np.random.default_rng(seed)
    is_own = np.arange(300)[:, None] % 4 == np.arange(120) % 4
    truth = is_own & (random.random(is_own.shape) < 0.6)
    users, items = np.nonzero(random.random(truth.shape) < 0.4)
    return pd.DataFrame({"user": users, "item": items, "liked": truth[users, items]}), truth


@pytest.mark.parametrize("seed", range(2))
def test_negatives_show_that_the_top_is_not_all_positive(seed):
    rows, truth = half_liked(seed)
    rated = purlrec.estimate_prior(purlrec.read(rows, **SIGNS))
    blind = purlrec.estimate_prior(purlrec.read(rows, where="liked"))

    assert blind.prior > 1.4 * truth.mean()
    assert rated.prior == pytest.approx(truth.mean(), rel=0.15)


@pytest.mark.parametrize("seed", range(6))
def test_a_top_that_is_nearly_all_rated_does_not_mean_that_nothing_is_missing(seed):
    """Busy users have rated all the hits of their genre, and most pairs are seldom rated."""
    random = np.random.default_rng(seed)
    is_own = np.arange(600)[:, None] % 4 == np.arange(200) % 4
    exposure = np.outer(random.uniform(0.1, 1.5, 600), 30 / np.arange(10, 210)) ** 2
    users, items = np.nonzero(is_own & (random.random(is_own.shape) < exposure))
    rows = pd.DataFrame({"user": users, "item": items, "liked": random.random(len(users)) < 0.6})
    rated = purlrec.estimate_prior(purlrec.read(rows, **SIGNS))
    blind = purlrec.estimate_prior(purlrec.read(rows, positive="liked"))

    assert rated.prior == blind.prior > 1.3 * rated.density


def test_no_probability_passes_the_share_of_like_rated_pairs():
    """The given prior is far too high, and would put every list at the cap."""
    rows, truth = half_liked(0)
    lists = calibrated_model("auto", prior=0.5).fit(rows, **SIGNS).recommend(k=10)
    came_true = truth[lists["user"], lists["item"]].mean()

    assert lists["probability"].mean() == pytest.approx(came_true, abs=0.07)


def test_the_rated_share_allows_for_who_rates_what():
    """Good items are rated more, so the plain share of high ratings is far too high."""
    random = np.random.default_rng(0)
    qualities = random.uniform(0.05, 0.7, 300)
    truth = random.random((500, 300)) < qualities
    is_rated = random.random(truth.shape) < qualities**2
    positives, negatives = (csr_array(is_rated & side, dtype=float) for side in (truth, ~truth))

    assert truth[is_rated].mean() > truth.mean() + 0.1
    assert rated_share(positives, negatives) == pytest.approx(truth.mean(), abs=0.02)


def test_on_coat_rated_pairs_narrow_the_range_and_it_still_holds_the_truth(public_data):
    stars = np.loadtxt(public_data / "coat" / "train.ascii")
    users, items = stars.nonzero()
    rows = pd.DataFrame({"user": users, "item": items, "liked": stars[users, items] >= 4})
    low, high = purlrec.estimate_prior(purlrec.read(rows, **SIGNS)).range

    assert low < 0.187 < high < 0.27
