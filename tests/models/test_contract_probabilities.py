"""What every model promises about its prior and its probabilities."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from contract import calibrated_model, every_model, fit_quickly, trained, two_tastes
from planted_logs import uniform_log

import purlrec
from purlrec import InputError
from purlrec.models.registry import make_model

pytestmark = pytest.mark.filterwarnings("ignore::purlrec.PurlrecWarning")


@cache
def on_planted(name: str):
    return make_model(name).fit(uniform_log().log)


@every_model()
def test_the_prior_is_that_of_estimate_prior(name):
    expected = purlrec.estimate_prior(two_tastes())

    assert trained(name).prior_ == trained(name).training_prior_ == expected.prior
    assert trained(name).summary()["interval"] == list(expected.interval)


@every_model()
def test_so_it_is_with_labels(name):
    log, labels = uniform_log().log, uniform_log().uniform_labels(500)

    model = calibrated_model(name).fit(log, labels=labels)

    assert model.prior_ == purlrec.estimate_prior(log, labels=labels).prior


@every_model()
def test_logged_pairs_are_sure_and_no_others(name):
    listed = on_planted(name).recommend(k=200, include_seen=True)

    is_logged = uniform_log().log[listed["user"], listed["item"]]
    assert listed["probability"].between(0, 1).all()
    np.testing.assert_array_equal(listed["probability"] == 1, is_logged)


@every_model()
def test_a_probability_never_rises_down_a_list(name):
    listed = on_planted(name).recommend([*range(400), "stranger"], k=200)

    assert listed["probability"].between(0, 1).all()
    assert listed.groupby("user", sort=False)["probability"].is_monotonic_decreasing.all()


@every_model()
def test_a_pair_has_one_probability_however_it_is_asked_for(name, tmp_path):
    listed = on_planted(name).recommend(k=200, include_seen=True)
    on_planted(name).save(tmp_path / "model.purl")
    loaded = purlrec.load(tmp_path / "model.purl")

    assert loaded.recommend(k=200, include_seen=True).equals(listed)
    for model in (on_planted(name), loaded):
        asked = model.predict(listed[["user", "item"]])
        np.testing.assert_allclose(asked["probability"], listed["probability"], atol=1e-3)


@every_model()
def test_probabilities_are_near_the_truth_at_the_top_and_add_up_to_the_missing(name):
    planted, model = uniform_log(), on_planted(name)

    # On so small a log the gap varies from 0.03 to 0.07 with the seed.
    assert planted.calibration_gap(model.recommend(k=40)) < 0.07
    missing = planted.truth.sum() - planted.log.nnz
    assert model.recommend(k=200)["probability"].sum() == pytest.approx(missing, rel=0.1)


@every_model()
def test_min_probability_cuts_the_lists(name):
    listed = on_planted(name).recommend(k=40)
    least = float(listed["probability"].median())

    cut = on_planted(name).recommend(k=40, min_probability=least)

    assert 0 < len(cut) < len(listed)
    expected = listed[listed["probability"] >= least].reset_index(drop=True)
    pd.testing.assert_frame_equal(cut, expected)
    assert on_planted(name).recommend(min_probability=1).empty


@every_model()
@pytest.mark.parametrize("least", [-0.1, 1.1, float("nan"), "half"])
def test_min_probability_must_be_a_probability(name, least):
    with pytest.raises(InputError, match="min_probability"):
        trained(name).recommend(min_probability=least)


@every_model()
def test_without_probabilities_the_column_is_empty_and_what_needs_it_is_refused(name):
    model = fit_quickly(name, two_tastes())

    assert model.recommend(include_seen=True)["probability"].isna().all()
    with pytest.raises(InputError, match="probabilities=true"):
        model.recommend(min_probability=0.5)
    with pytest.raises(InputError, match="probabilities=true"):
        model.sample(10)
