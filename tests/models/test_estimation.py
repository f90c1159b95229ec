"""The prior, labels and `sample`, from a log to the answer."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from contract import log_of, pairs_in
from planted_logs import biased_log, graded_log, noise_log, uniform_log, unsure_log
from scipy.sparse import csr_array

import purlrec
from purlrec import BiasMC, Popularity, PurlrecWarning, estimate_prior
from purlrec.pu.prior import NO_STRUCTURE, NOT_UNIFORM, STILL_RISING, TOO_FEW

pytestmark = pytest.mark.filterwarnings("ignore::purlrec.PurlrecWarning")


def says(warnings: list[str], doubt: str) -> bool:
    """Whether the doubt is there, with what to do about it."""
    return any(doubt in warning and "--labels" in warning for warning in warnings)


@cache
def uniform_estimate(label_rate: float):
    return estimate_prior(uniform_log(label_rate).log)


@pytest.fixture(scope="module")
def misled():
    return BiasMC(rank=8).fit(biased_log().log)


@pytest.mark.parametrize("label_rate", [0.4, 0.6])
def test_a_uniform_log_gives_its_prior_and_no_warning(label_rate):
    found = uniform_estimate(label_rate)

    assert found.prior == pytest.approx(0.2, rel=0.05)
    assert found.label_rate == pytest.approx(label_rate, rel=0.05)
    assert found.interval[0] < 0.2 < found.interval[1] < 1.2 * found.interval[0]
    assert found.warnings == []


def test_renaming_the_ids_changes_nothing_beyond_noise():
    users, items = uniform_log(0.6).log.nonzero()
    renamed = pd.DataFrame({"user": users * 37 % 401, "item": items * 59 % 211}).astype(str)
    everyone = {"users": np.arange(400) * 37 % 401, "items": np.arange(200) * 59 % 211}

    found = estimate_prior(renamed, **everyone)

    assert (found.users, found.items) == (400, 200)
    assert found.prior == pytest.approx(uniform_estimate(0.6).prior, rel=0.05)


def test_the_interval_widens_as_the_log_shrinks_until_it_is_a_warning():
    found = [uniform_estimate(label_rate) for label_rate in (0.6, 0.4, 0.1, 0.03)]

    assert all(np.diff([one.interval[1] / one.interval[0] for one in found]) > 0)
    assert says(found[-1].warnings, TOO_FEW)


@pytest.mark.parametrize(
    "log",
    [
        pytest.param(uniform_log(1.0).log, id="nothing is hidden"),
        pytest.param(csr_array(np.ones((30, 20))), id="every pair is logged"),
        pytest.param(log_of(ann="a", bob="b"), id="two pairs"),
    ],
)
def test_the_prior_is_never_below_the_density(log):
    found = estimate_prior(log)

    assert found.density <= found.interval[0] <= found.prior <= found.interval[1] <= 1
    assert found.missing >= 0


def test_pure_noise_gives_a_wide_interval_and_a_warning_that_the_model_file_keeps(tmp_path):
    with pytest.warns(PurlrecWarning, match="cannot tell the prior"):
        Popularity().fit(noise_log()).save(tmp_path / "model.purl")

    summary = purlrec.load(tmp_path / "model.purl").summary()
    assert summary["interval"] == [summary["density"], 1]
    assert says(summary["warnings"], NO_STRUCTURE)


def test_a_top_that_is_not_sure_gives_too_high_a_prior_and_one_warning():
    found = estimate_prior(unsure_log().log)

    assert found.prior > unsure_log().prior
    assert found.range[0] < unsure_log().prior
    # Rare items' likeliest pairs are the least sure, which looks like a lower label rate.
    assert len(found.warnings) == 1
    assert says(found.warnings, STILL_RISING) or says(found.warnings, NOT_UNIFORM)


def test_a_log_that_favours_popular_items_gives_too_low_a_prior_and_says_so():
    found = estimate_prior(graded_log().log)

    assert found.prior < graded_log().prior
    assert says(found.warnings, NOT_UNIFORM)


def test_a_log_that_favours_a_few_bestsellers_says_so(misled):
    assert says(misled.warnings_, NOT_UNIFORM)


def test_uniform_labels_replace_the_assumption(misled):
    found = estimate_prior(biased_log().log, labels=biased_log().uniform_labels(3000))

    assert misled.prior_ < 0.15
    assert found.interval[0] < 0.2 < found.interval[1] < 1.2 * found.interval[0]
    assert "labelled pairs" in found.assumption
    assert found.warnings == []


def test_labels_correct_the_probabilities_of_a_biased_log(misled):
    planted = biased_log()

    corrected = BiasMC(rank=8).fit(planted.log, labels=planted.labelled(misled.sample(2000)))

    before, after = (planted.calibration_gap(m.recommend(k=40)) for m in (misled, corrected))
    assert before > 0.25
    assert after < 0.12
    assert corrected.prior_ == pytest.approx(0.2, rel=0.08)


def test_labels_with_no_positive_give_finite_answers_and_their_warnings_are_kept():
    labels = uniform_log().uniform_labels(500).assign(label=0)
    logged = int(uniform_log().log[labels["user"], labels["item"]].sum())

    with pytest.warns(PurlrecWarning, match=f"{logged} labels calling a logged pair negative"):
        model = Popularity().fit(uniform_log().log, labels=labels)

    summary = model.summary()
    assert summary["density"] < summary["interval"][0] < summary["interval"][1] < 0.09
    assert model.recommend()["probability"].between(0, 0.02).all()
    assert len(model.warnings_) == 2


def test_a_sample_is_of_distinct_unlogged_pairs_and_follows_its_seed(misled):
    sample = misled.sample(500)

    assert list(sample) == ["user", "item", "weight"]
    assert len(pairs_in(sample)) == 500
    assert not biased_log().log[sample["user"], sample["item"]].any()
    assert sample.equals(misled.sample(500))
    assert not sample.equals(misled.sample(500, seed=1))


def test_a_sample_favours_the_top_and_its_weights_undo_that(misled):
    planted = biased_log()
    samples = [planted.labelled(misled.sample(1000, seed=seed)) for seed in range(120)]

    found = [estimate_prior(planted.log, labels=sample) for sample in samples]

    pooled = pd.concat(samples)
    assert pooled["label"].mean() > 0.3
    assert pooled["weight"].sum() / 120 == pytest.approx(80_000 - planted.log.nnz, rel=0.02)
    assert np.mean([one.prior for one in found]) == pytest.approx(0.2, rel=0.02)
    assert sum(one.interval[0] < 0.2 < one.interval[1] for one in found) >= 96


def test_a_sample_larger_than_the_grid_has_every_unlogged_pair():
    model = Popularity().fit(log_of(ann="ab", bob="c"))

    with pytest.warns(PurlrecWarning, match="Only 3 pairs"):
        sample = model.sample(10)

    assert pairs_in(sample) == {("ann", "c"), ("bob", "a"), ("bob", "b")}
    assert list(sample["weight"]) == [1, 1, 1]


def test_coats_random_ratings_give_the_prior_that_its_biased_log_hides(public_data):
    chosen, random = (np.loadtxt(public_data / "coat" / f"{n}.ascii") for n in ("train", "test"))
    log, (users, items) = csr_array(chosen >= 4), random.nonzero()
    labels = pd.DataFrame({"user": users, "item": items, "label": random[users, items] >= 4})

    alone, labelled = estimate_prior(log), estimate_prior(log, labels=labels)

    assert labelled.prior == pytest.approx(labels["label"].mean(), rel=0.05)
    assert alone.prior < labelled.interval[0]
    assert alone.warnings
