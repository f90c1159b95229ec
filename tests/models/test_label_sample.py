"""Samples from a few users still estimate the whole grid's prior, with an honest interval."""

import numpy as np
import pandas as pd
import pytest
from planted_logs import Planted
from scipy.sparse import csr_array

import purlrec

pytestmark = pytest.mark.filterwarnings("ignore::purlrec.PurlrecWarning")


@pytest.fixture(scope="module")
def planted():
    """Users differ both in how much they want and in how much of it they log."""
    random = np.random.default_rng(0)
    chances = 0.1 * random.lognormal(0, 0.6, (1500, 1)) * random.lognormal(0, 0.6, 150)
    truth = random.random(chances.shape) < chances
    is_seen = random.random(truth.shape) < random.uniform(0.15, 0.6, (1500, 1))
    return Planted(truth, csr_array(truth & is_seen))


@pytest.fixture(scope="module")
def model(planted):
    return purlrec.Popularity(prior=0.15).fit(planted.log)


def estimate(planted, sample):
    return purlrec.estimate_prior(planted.log, labels=planted.labelled(sample))


def test_a_few_random_users_give_an_unbiased_prior_whose_interval_holds(planted, model):
    log = purlrec.read(planted.log)
    samples = [model.sample(1000, max_users=12, seed=seed) for seed in range(100)]
    found = [purlrec.estimate_prior(log, labels=planted.labelled(sample)) for sample in samples]

    assert all(len(s) == 1000 and s["user"].diff().ne(0).sum() == 12 for s in samples)
    assert np.mean([one.prior for one in found]) == pytest.approx(planted.prior, rel=0.04)
    assert np.mean([one.interval[0] <= planted.prior <= one.interval[1] for one in found]) >= 0.85
    assert np.median([one.interval[1] / one.interval[0] for one in found]) < 1.8
    unlogged = planted.truth.size - log.positives
    assert np.mean([s["weight"].sum() for s in samples]) == pytest.approx(unlogged, rel=0.01)


def test_named_users_are_weighted_by_their_activity(planted, model):
    counts, random = planted.log.sum(axis=1) + 1, np.random.default_rng(1)
    panels = [random.choice(1500, 60, replace=False, p=counts / counts.sum()) for _ in range(20)]
    with pytest.warns(UserWarning, match="named users stand for all"):
        samples = [model.sample(2000, users=panel) for panel in panels]

    assert all(set(s["user"]) == set(panel) for s, panel in zip(samples, panels, strict=True))
    assert np.mean([planted.truth[panel].mean() for panel in panels]) > 1.3 * planted.prior
    priors = [estimate(planted, sample).prior for sample in samples]
    assert np.mean(priors) == pytest.approx(planted.prior, rel=0.06)


def test_a_panel_of_everyone_is_no_panel(planted, model):
    for sample in (model.sample(3000, max_users=10**6), model.sample(3000, users=range(1500))):
        assert estimate(planted, sample).prior == pytest.approx(planted.prior, rel=0.1)


def test_one_user_tells_next_to_nothing(planted, model):
    low, high = estimate(planted, model.sample(100, max_users=1)).interval
    assert high - low > 0.5


def test_users_who_cannot_be_sampled_are_named(model):
    with pytest.warns(UserWarning, match="1 unknown user, such as 'ghost'"):
        assert set(model.sample(5, users=["3", "ghost"])["user"]) == {3}
    with pytest.raises(purlrec.InputError, match="knows none of the users"):
        model.sample(5, users=["ghost"])
    with pytest.raises(purlrec.InputError, match="only one"):
        model.sample(5, users=[3], max_users=2)


def test_a_sample_with_titles_and_blank_answers_comes_back_as_labels(run, planted, tmp_path):
    users, items = planted.log.nonzero()
    log, titles, model, sample = (tmp_path / n for n in ("log.csv", "i.csv", "m", "sample.csv"))
    pd.DataFrame({"user": users, "item": items}).to_csv(log, index=False)
    pd.DataFrame({"id": range(150), "name": [f"Mug, {n}" for n in range(150)]}).to_csv(
        titles, index=False
    )
    flags = "--items", titles, "--title-col", "name", "--model", "popularity", "--prior", 0.15
    run("fit", log, *flags, "-o", model)

    assert run("sample", model, "-n", 300, "--max-users", 10, "-o", sample).status == 0
    table = pd.read_csv(sample)
    assert list(table) == ["user", "item", "title", "weight"]
    assert list(table["title"]) == [f"Mug, {n}" for n in table["item"]]
    table.assign(label=pd.Series(planted.answers(table)[:200] * 1)).to_csv(sample, index=False)
    assert "100 blank answers in 300 rows" in run("prior", log, "--labels", sample).err
    planted.labelled(table)[["user"]][:1].to_csv(sample, index=False)
    listed = run("sample", model, "-n", 3, "--for", sample).out.splitlines()
    assert [line.split(",")[0] for line in listed[1:]] == [str(table["user"][0])] * 3


def test_negatives_are_not_asked_about_and_the_prior_allows_for_them(planted):
    said_no = ~planted.truth & (np.random.default_rng(0).random(planted.truth.shape) < 0.4)
    users, items = np.nonzero(said_no | planted.log.toarray())
    rows = pd.DataFrame({"user": users, "item": items, "stars": 5 - 4 * said_no[users, items]})
    log = purlrec.read(rows, negative="stars = 1")
    model = purlrec.Popularity(prior=0.15).fit(log)

    samples = [model.sample(3000, seed=seed) for seed in range(10)]
    # An earlier release drew negatives too, and so does whoever draws from the whole grid.
    cells = np.random.default_rng(1).choice(said_no.size, 30_000, replace=False)
    uniform = pd.DataFrame({"user": cells // 150, "item": cells % 150})

    assert not any(said_no[s["user"], s["item"]].any() for s in samples)
    weights = np.mean([s["weight"].sum() for s in samples])
    assert weights == pytest.approx(said_no.size - len(rows), rel=0.01)
    for drawn in samples, [uniform]:
        priors = [purlrec.estimate_prior(log, labels=planted.labelled(s)).prior for s in drawn]
        assert np.mean(priors) == pytest.approx(planted.prior, rel=0.04)
