"""`evaluate --next`: what is asked, what is in view, and what the baselines list."""

import numpy as np
import pandas as pd
import pytest

import purlrec

pytestmark = pytest.mark.filterwarnings("ignore::purlrec.PurlrecWarning")
ITEMS = 30


def walks(users, steps=5):
    """Each user goes round the items, one at a time."""
    rows = [(user, (7 * user + n) % ITEMS, n) for user in users for n in range(steps)]
    return pd.DataFrame(rows, columns=["user", "item", "step"])


def figures(log, models="popularity", **options):
    return purlrec.evaluate(log, models, next=True, **options).set_index("model")


def test_rules_foresee_the_last_step_and_auto_is_fitted_for_it():
    log = purlrec.read(walks(range(300)).sample(frac=1, random_state=0), order_col="step")

    table = figures(log, "auto", k=1)

    assert list(table.index) == ["auto", "popularity", "rules"] and set(table["users"]) == {300}
    assert table.loc[["auto", "rules"], "hit_rate"].tolist() == [1, 1]
    assert table.loc["popularity", "hit_rate"] < 0.2
    assert table.loc["auto", "expected_hits"] == pytest.approx(300, rel=0.15)


def test_the_last_basket_is_not_in_view():
    rows = walks(range(60))
    rows.loc[rows["step"] == 4, "item"] = 100 + rows["user"]

    table = figures(purlrec.read(rows, order_col="step"), repeats=True, k=5)

    assert table["recall"].tolist() == [0, 0, 0] and set(table["unseen_items"]) == {1}


def test_own_items_are_those_in_most_baskets(run, tmp_path):
    baskets = {"ann": ["aab", "b", "bc", "b"], "bob": ["ac", "c", "a", "c", "ac"], "cy": ["b"]}
    rows = [(u, i, n) for u, own in baskets.items() for n, items in enumerate(own) for i in items]
    pd.DataFrame(rows, columns=["user", "item", "step"]).to_csv(tmp_path / "log.csv", index=False)
    flags = "--order-col", "step", "--next", "--repeats", "--model", "popularity", "-k", "1"

    run("evaluate", tmp_path / "log.csv", *flags, "-o", tmp_path / "table.csv")

    own = pd.read_csv(tmp_path / "table.csv").set_index("model").loc["own-items"]
    assert (own["users"], own["precision"], own["recall"]) == (2, 1, 0.75)


def test_later_sessions_are_asked_about_after_each_click(recwarn):
    log = purlrec.read(walks(range(60)), order_col="step")
    later = pd.concat([walks(range(100, 110), steps=4), walks([200], steps=1)])
    # One click of a session that goes astray is missed, and the next follows from it.
    later.loc[(later["user"] == 100) & (later["step"] >= 2), "item"] += 9

    table = figures(log, ["ease"], test=later[::-1], k=1)

    assert set(table["users"]) == {30} and table.loc["rules", "hits"] == 29
    assert any("only one basket: 1." in str(warning.message) for warning in recwarn)


def test_a_test_with_no_order_has_each_users_next_basket(recwarn):
    rows = walks(range(60), steps=6)
    log = purlrec.read(rows.query("step < 4"), order_col="step")

    whole = figures(log, test=rows.query("step >= 4")[["user", "item"]], k=1)
    assert not any("step" in str(warning.message) for warning in recwarn)
    first = figures(log, test=rows.query("step >= 4"), k=1)

    assert (whole.loc["rules", "recall"], first.loc["rules", "recall"]) == (0.5, 1)


def test_a_cut_in_time_asks_known_users_once_and_new_ones_after_each_basket():
    rows = walks(range(70), steps=6)
    days = np.where(rows["user"] < 60, rows["step"], 10 + rows["step"])
    log = purlrec.read(rows.assign(day=np.datetime64("2024-01-01") + days), time_col="day")

    table = figures(log, split="2024-01-05", k=1)

    assert set(table["users"]) == {60 + 10 * 5} and table.loc["rules", "hit_rate"] == 1
    assert "recent-popularity" in table.index


@pytest.mark.parametrize(
    ("reading", "options", "message"),
    [
        ({}, {}, "needs to know what came first"),
        ({"basket_col": "step"}, {}, "needs to know what came first"),
        ({"order_col": "step"}, {"split": "time"}, "no times to split by"),
        ({"order_col": "step"}, {"split": "random"}, "no random split"),
        ({"order_col": "step"}, {"folds": 2}, "--folds does not work with --next"),
        ({"order_col": "step"}, {"report": "r.html"}, "--report does not work with --next"),
    ],
)
def test_refusals(reading, options, message):
    with pytest.raises(purlrec.InputError, match=message):
        figures(purlrec.read(walks(range(9)), **reading), **options)


def test_a_saved_model_is_asked_about_new_sessions(tmp_path):
    log = purlrec.read(walks(range(60)), order_col="step")
    purlrec.Popularity(prior=1.0).fit(log).save(tmp_path / "saved.purl")

    table = figures(log, tmp_path / "saved.purl", test=walks(range(100, 110), steps=4), k=1)

    assert len(table) == 3 and set(table["users"]) == {10 * 3}


def test_a_saved_model_that_has_the_test_sessions_is_found_out(tmp_path, recwarn):
    rows, later = walks(range(60)), walks(range(100, 110), steps=4)
    earlier = later.query("step == 2").assign(step=-1)  # Each of them repeats one item.
    for name, more in {"fair.purl": earlier, "all.purl": later}.items():
        model = purlrec.Popularity(prior=1.0).fit(pd.concat([rows, more]), order_col="step")
        model.save(tmp_path / name)

    log = purlrec.read(rows, order_col="step")
    figures(log, [tmp_path / "fair.purl", tmp_path / "all.purl"], test=later, k=1)

    (said,) = [str(w.message) for w in recwarn if "has seen the test" in str(w.message)]
    assert "all.purl has seen the test period: its log has 30 of the 30 test pairs" in said
