"""The examples of the pages on models and on the prior run, and do what the pages say."""

import json
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from contract import pairs_in, two_tastes
from planted_logs import sourced_log, uniform_log

import purlrec


def in_own_taste(model_file):
    """The share of the best items for `two_tastes` that are pans for cooks, or boots for hikers."""
    best = purlrec.load(model_file).recommend(k=1)
    return (best["user"].str.startswith("cook") == best["item"].str.startswith("pan")).mean()


@pytest.fixture(autouse=True)
def few_folds(monkeypatch):
    """A tiny log would be searched on five folds, and calibrated on three more."""
    monkeypatch.setattr("purlrec.training.folds._MOST_VALIDATION_FOLDS", 1)
    monkeypatch.setattr("purlrec.trainers.auto.trainer._UNSEEN_CALIBRATION_FOLDS", 1)


def test_auto(follow):
    two_tastes().to_csv("orders.csv", index=False)
    steps = [(user, f"p{(7 * user + n) % 30}", n) for user in range(150) for n in range(4)]
    pd.DataFrame(steps, columns=["user", "item", "position"]).to_csv("clicks.csv", index=False)

    follow("docs/auto.md")

    reused, searched = purlrec.load("shop.purl"), purlrec.load("quick.purl")
    assert searched.summary()["tried"] and not reused.summary()["tried"]
    assert min(in_own_taste("shop.purl"), in_own_taste("quick.purl")) > 0.95
    following = purlrec.load("clicks.purl").recommend(history=["p3", "p4"], k=1)
    assert following["item"][0] == "p5" and following["probability"][0] > 0.5


def test_completion(follow):
    two_tastes().to_csv("orders.csv", index=False)

    follow("docs/completion.md")

    biased, bounded = purlrec.load("shop.purl"), purlrec.load("bounded.purl")
    assert (biased.name, biased.settings_["epochs"]) == ("biasmc", 15)
    assert in_own_taste("shop.purl") > 0.95
    factors = np.vstack([bounded.user_factors_, bounded.item_factors_])
    assert bounded.prior_ == 0.3
    assert 0 <= factors.min() < factors.max() <= bounded.settings_["rank"] ** -0.5 + 1e-6


def test_purl(follow, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setattr("purlrec.trainers.purl._STOPPING_POINTS", {"mf": (20,), "ncf": (2,)})
    monkeypatch.setattr("purlrec.trainers.purl._MOST_EPOCHS", 3)
    two_tastes().to_csv("orders.csv", index=False)

    follow("docs/purl.md")

    default, nnpu, ppt, paper, ncf = (
        purlrec.load(f"{name}.purl") for name in ("shop", "nnpu", "ppt", "paper", "ncf")
    )
    assert default.settings_["risk"] in ("smooth", "purl") and in_own_taste("shop.purl") > 0.95
    assert (nnpu.settings_["risk"], nnpu.settings_["rank"]) == ("nnpu", 32)
    assert 1 / ppt.training_prior_ in (5, 10, 20, 50, 100) and ppt.prior_ == default.prior_
    assert paper.settings_["prior"] == "ppt" and not paper.summary()["tried"]
    assert [ncf.settings_[name] for name in ("backbone", "risk", "rank")] == ["ncf", "smooth", 32]


def write_labels(planted):
    planted.uniform_labels(2000).to_csv("labels.csv", index=False)


def test_probabilities(follow):
    planted = uniform_log()
    orders = pd.DataFrame(np.column_stack(planted.log.nonzero()), columns=["user", "item"])
    orders.to_csv("orders.csv", index=False)
    write_labels(planted)

    follow("docs/probabilities.md")

    offers = pd.read_csv("offers.csv")
    assert offers["probability"].between(0.3, 0.99).all()
    assert planted.answers(offers).mean() == pytest.approx(offers["probability"].mean(), abs=0.1)
    assert offers.groupby("user")["probability"].is_monotonic_decreasing.all()
    summary = purlrec.load("shop.purl").summary()
    assert summary["evidence"] == "labels"
    on_the_grid = planted.truth[np.ix_(orders["user"].unique(), orders["item"].unique())]
    assert summary["prior"] == pytest.approx(on_the_grid.mean(), abs=0.02)
    sample, panel = pd.read_csv("sample.csv"), pd.read_csv("panel.csv")
    assert (len(sample), len(panel), panel["user"].nunique()) == (2000, 1000, 30)
    unlogged = summary["users"] * summary["items"] - len(orders)
    for drawn in (sample, panel):
        assert not pairs_in(drawn) & pairs_in(orders)
        assert drawn["weight"].sum() == pytest.approx(unlogged, rel=0.1)


def write_sightings(rows):
    """The same rows by screen, and with a day for each screen."""
    rows.rename(columns={"source": "screen"}).to_csv("screens.csv", index=False)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(rows["source"], "D")
    rows[["user", "item"]].assign(date=dates).to_csv("orders.csv", index=False)


def figure(printed, label, after):
    (line,) = (line for line in StringIO(printed) if line.startswith(label))
    return int(line.partition(after)[2].split()[0].replace(",", ""))


def test_missing(follow):
    planted = sourced_log(seed=0)
    write_sightings(planted.rows)
    write_labels(planted)

    printed = follow("docs/missing.md").outputs.values()

    for text, evidence in zip(printed, ["repeats", "repeats", "labels"], strict=True):
        assert f"Evidence     {evidence}" in text
        assert figure(text, "Missing", "about") == pytest.approx(planted.missing, rel=0.15)


def test_forecast(follow):
    rows = sourced_log(seed=0, sources=12, sightings=1.4).rows
    write_sightings(so_far := rows.query("source < 6"))
    new = len(pairs_in(rows) - pairs_in(so_far))

    by_day, by_screen = follow("docs/forecast.md").outputs.values()

    assert figure(by_day, "Forecast", "about") == pytest.approx(new, rel=0.15)
    summary = json.loads(by_screen)
    assert [point["more"] for point in summary["forecast"]] == [0.5, 1, 2]
    low, high = summary["forecast"][1]["interval"]
    assert low <= new <= high and summary["forecast_test"]["unit"] == "source"
