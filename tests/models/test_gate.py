"""`fit(like=...)` checks the new log and the new model against the earlier ones."""

import re
import warnings
from copy import copy
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from contract import calibrated_model, every_model, fit_quietly, trained, two_tastes
from streams import START, grocer, shop, timed

import purlrec
from purlrec import GateError, InputError, PurlrecWarning
from purlrec.data.log import Rows
from purlrec.models.gate import with_own_accuracy
from purlrec.models.log_alarms import shuffle_alarms
from purlrec.models.records import FitFigures, with_fit
from purlrec.models.registry import make_model
from purlrec.models.state import StoredRows
from purlrec.training.accuracy import Accuracy

pytestmark = pytest.mark.filterwarnings("ignore::purlrec.PurlrecWarning")
FORMATS = Path(__file__).parent / "formats"


def shuffled(rows, share=1.0, seed=0):
    random = np.random.default_rng(seed)
    others = random.permutation(rows["item"])
    return rows.assign(item=rows["item"].where(random.random(len(rows)) >= share, others))


def refit(earlier, log, gate=True, **settings):
    return make_model(earlier.name, prior=0.5, **settings).fit(log, like=earlier, gate=gate)


@cache
def tastes(users=900, seed=0):
    """Each user has 8 of their taste's 30 items. The rows are in a random order."""
    random = np.random.default_rng(seed)
    items = np.argsort(random.random((users, 30)))[:, :8] + np.arange(users)[:, None] % 5 * 30
    rows = pd.DataFrame({"user": np.arange(users).repeat(8), "item": items.ravel()})
    return rows.sample(frac=1, random_state=seed)


@cache
def ease():
    return calibrated_model("ease", prior=0.5).fit(tastes())


@cache
def timed_auto():
    model = calibrated_model("auto", prior=0.5, horizon=7)
    return model.fit(timed(shop().query("day < 70")))


@every_model()
def test_every_model_passes_its_own_log_and_is_stopped_on_a_shuffled_one(name):
    earlier = fit_quietly(calibrated_model(name, prior=0.5), two_tastes())

    summary = refit(earlier, two_tastes()).summary()

    assert summary["earlier"] == earlier.summary()["held_out"]
    assert summary["accuracy"]["earlier"] == summary["earlier"]["ndcg"]
    with pytest.raises(GateError, match="may have been shuffled"):
        refit(earlier, shuffled(two_tastes()))


def test_the_figures_are_those_of_a_fair_test():
    rows = tastes()
    held = rows.iloc[: len(rows) // 10]
    lists = refit(ease(), rows.drop(held.index)).recommend(held["user"].unique(), k=20)
    ideal = np.cumsum(1 / np.log2(np.arange(20) + 2))[held.groupby("user").size() - 1]
    gains = (1 / np.log2(lists.merge(held).set_index("user")["rank"] + 1)).groupby("user").sum()
    ndcg = (gains / pd.Series(ideal, np.unique(held["user"]))).fillna(0).mean()

    found = ease().summary()["held_out"]

    assert found["ndcg"] == pytest.approx(ndcg, abs=0.03)
    assert found["popularity"] < found["ndcg"] / 4


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda rows: shuffled(rows, 0.4), "Accuracy has clearly fallen: held-out NDCG@20 is 0"),
        (lambda rows: rows.iloc[:720], "shrunk: it has 720 positives, and the earlier .* 7,200"),
        (lambda rows: rows.assign(item="#" + rows["item"].astype(str)), "Most item ids are new"),
        (lambda rows: rows.assign(user=rows["user"] + 1000), "Most user ids are new: 900 of 900"),
        (lambda rows: rows.assign(user=rows["item"], item=rows["user"]), "Most item ids are new"),
        (
            lambda rows: rows.assign(user=(rows["user"] + 1) % 900),
            "0% of the earlier model's pairs",
        ),
    ],
)
def test_a_bad_log_is_a_warning_and_with_the_gate_an_error(spoil, reason):
    model = copy(ease())

    with pytest.raises(GateError, match=reason):
        model.fit(spoil(tastes()), like=model, gate=True)
    assert model.state_ is ease().state_

    with pytest.warns(PurlrecWarning, match=reason):
        model.fit(spoil(tastes()), like=model)
    assert pd.Series(model.warnings_).str.contains(reason).any()


def ordered(rows, flag):
    rows = rows.assign(at=START + pd.to_timedelta(rows["day"], unit="D"))
    return purlrec.read(rows, **{flag: "at" if flag == "time_col" else "day"})


@cache
def ordered_model(stream, flag):
    """Only Auto keeps times."""
    name = "auto" if flag == "time_col" else "popularity"
    return calibrated_model(name, prior=0.5).fit(ordered(stream().query("day < 77"), flag))


@pytest.mark.parametrize("share", [1, 0.5])
@pytest.mark.parametrize(("flag", "name"), [("time_col", "times"), ("order_col", "positions")])
def test_a_shuffled_column_of_order_is_stopped(flag, name, share):
    rows, random = shop(), np.random.default_rng(0)
    days = rows["day"].where(random.random(len(rows)) >= share, random.permutation(rows["day"]))

    with pytest.raises(GateError, match=f"The {name} have changed") as caught:
        refit(ordered_model(shop, flag), ordered(rows.assign(day=days), flag))

    turned = int(re.search(r"in (\d+)% of cases", str(caught.value))[1])
    # Two rows turn round a third of the time if one of them has moved, and half if both have.
    assert turned / 100 == pytest.approx(2 * share * (1 - share) / 3 + share**2 / 2, abs=0.05)


@pytest.mark.parametrize(
    ("flag", "export"),
    [
        ("time_col", lambda rows: rows.query("day >= 7")),
        ("time_col", lambda rows: rows.assign(day=rows["day"] + 0.4)),
        ("time_col", lambda rows: rows.assign(day=rows["day"] // 7 * 7 + 6)),
        ("order_col", lambda rows: rows.assign(day=rows.groupby("user")["day"].rank("dense"))),
    ],
    ids=["rolling", "another zone", "weeks", "renumbered"],
)
def test_an_honest_export_keeps_the_order(flag, export):
    rows, earlier = export(grocer()), ordered_model(grocer, flag).state_

    assert shuffle_alarms(ordered(rows, flag), earlier) == []
    assert shuffle_alarms(ordered(rows.assign(day=83 - rows["day"]), flag), earlier) != []


@pytest.mark.parametrize("flag", ["time_col", "order_col"])
def test_an_export_of_last_rows_passes_though_most_of_them_move(flag):
    def last_rows(end):
        rows = grocer(rare_rate=0.0002).query(f"day < {end}")
        return ordered(rows.drop_duplicates(["user", "item"], keep="last"), flag)

    earlier = ordered_model(grocer, flag).state_
    before = last_rows(77)
    earlier = replace(
        earlier,
        users=before.users,
        items=before.items,
        interactions=before.counts,
        stored=StoredRows.of(before, None),
    )

    assert shuffle_alarms(last_rows(84), earlier) == []


def test_positions_that_only_break_ties_of_time_are_not_held_against_real_ones():
    rows = shop().assign(line=np.random.default_rng(0).permutation(len(shop())))

    log = purlrec.read(rows, time_col="time", order_col="line")

    assert shuffle_alarms(log, ordered_model(shop, "order_col").state_) == []


@pytest.mark.parametrize("seed", range(3))
def test_a_growing_log_passes_though_the_earlier_model_has_seen_most_of_it(seed):
    rows = tastes(seed=seed)
    model = calibrated_model("ease", prior=0.5).fit(rows.iloc[:6000])

    for size in range(6200, 7200, 200):
        model = refit(model, rows.iloc[:size], seed=size)

    assert len(model.summary()["fit_record"]) == 6


def test_a_slow_decay_is_seen():
    model = ease()

    with pytest.raises(GateError, match="fallen over several fits"):
        for share in np.arange(0.02, 0.4, 0.02):
            model = refit(model, shuffled(tastes(), share))


def test_a_slow_shrinking_is_seen():
    model = calibrated_model("popularity", prior=0.5).fit(tastes())

    with pytest.raises(GateError, match="shrunk over several fits, from 7,200 positives to 3,200"):
        for users in (800, 700, 600, 500, 450, 400):
            model = refit(model, tastes().query(f"user < {users}"))


def test_the_record_keeps_the_first_fit_however_many_follow():
    fits = []
    for number in range(300):
        fits = with_fit(fits, FitFigures(number, None))

    assert [fit.positives for fit in fits] == [0, *range(201, 300)]


def test_a_timed_model_passes_later_days_even_after_an_update_or_with_another_horizon():
    updated = copy(timed_auto()).update(timed(shop().query("70 <= day < 74")))

    same = refit(updated, timed(shop().query("5 <= day < 77"))).summary()
    longer = refit(updated, timed(shop()), horizon=14).summary()

    assert same["earlier"] == timed_auto().summary()["held_out"]
    assert (same["held_out"]["days"], longer["held_out"]["days"]) == (7, 14)
    assert longer["earlier"]["days"] == 14
    with pytest.raises(GateError, match="clearly fallen"):
        refit(updated, timed(shuffled(shop())))


def test_a_stale_export_is_stopped_unless_it_lags_by_only_a_day():
    refit(timed_auto(), timed(shop().query("day < 69")))

    with pytest.raises(GateError, match=r"ends at 2024-03-03, and the earlier .* to 2024-03-10"):
        refit(timed_auto(), timed(shop().query("day < 63")))


def test_a_worse_setting_is_stopped_even_without_probabilities_or_an_earlier_figure():
    earlier = make_model("biasmc", rank=8, penalty=1.0, alpha=0.8, prior=0.5, probabilities=False)
    assert earlier.fit(tastes()).summary()["held_out"] is None

    assert refit(earlier, tastes(), probabilities=False).summary()["probability"] is None
    with pytest.raises(GateError, match="clearly fallen"):
        refit(earlier, tastes(), probabilities=False, rank=1)


def test_a_file_without_figures_is_measured_as_its_fit_would_have_been():
    older = ease().with_state(replace(ease().state_, fits=[]))

    assert refit(older, tastes()).summary()["earlier"] == ease().summary()["held_out"]


@pytest.mark.parametrize("name", ["1/auto", "1/shiftmc-labels", "2/auto-updated"])
def test_an_earlier_format_can_be_gated_against(name):
    earlier = purlrec.load(FORMATS / f"{name}.purl")
    kept = Rows.of(earlier.state_.log())
    rows = pd.DataFrame({"user": earlier.users_[kept.users], "item": earlier.items_[kept.items]})
    if kept.days is not None:
        rows["time"] = pd.to_datetime(kept.days, unit="D")

    def read(rows):
        return timed(rows) if "time" in rows else rows

    summary = refit(earlier, read(rows)).summary()

    assert summary["earlier"]["ndcg"] == pytest.approx(summary["held_out"]["ndcg"], abs=0.03)
    with pytest.raises(GateError, match="clearly fallen"):
        refit(earlier, read(shuffled(rows)))


def test_a_timed_file_of_format_1_offers_the_figure_of_its_search():
    earlier = purlrec.load(FORMATS / "1" / "auto-repeats.purl")
    state = earlier.state_
    own = Accuracy(0.5, 0.1, 0.01, 100, days=state.time.window)

    found = with_own_accuracy(state, None, replace(state, fits=[FitFigures(960, own)]), None)

    assert found.fits[-1].accuracy.ndcg == earlier.summary()["accuracy"]["combined"]


def test_the_gate_needs_an_earlier_model_and_none_compares_nothing():
    with pytest.raises(InputError, match="Name it with --like"):
        purlrec.Popularity().fit(tastes(), gate=True)

    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert refit(trained("popularity"), tastes(), gate=None).summary()["earlier"] is None
