"""Histories, updates, similar items, audiences and reasons, for every model."""

import pickle
from copy import copy
from functools import cache

import numpy as np
import pandas as pd
import pytest
from contract import (
    assert_same_lists,
    every_model,
    fit_quietly,
    log_of,
    pairs_in,
    quick_model,
    trained,
    two_tastes,
)
from planted_logs import uniform_log

import purlrec
from purlrec import InputError, PurlrecWarning

pytestmark = pytest.mark.filterwarnings("ignore::purlrec.PurlrecWarning")

PERSONAL = {"popularity": "it gives everyone the same list"}
PANS = ["pan0", "pan1", "pan2", "pan3", "pan4"]
NEW_ROWS = pd.concat(
    [log_of(chef=[*PANS, "wok"]), log_of(**{f"cook{n}": ["wok"] for n in range(20)})]
)


def planted_rows() -> pd.DataFrame:
    users, items = uniform_log().log.nonzero()
    return pd.DataFrame({"user": users, "item": items})


@cache
def planted_model(name: str, **settings):
    settings = {"purl": {"penalty": 8.0, "epochs": 40}, "auto": {"penalty": None}}.get(
        name, {} if name in ("neighbours", "ease", "popularity") else {"epochs": None}
    ) | settings
    return fit_quietly(quick_model(name, prior=0.2, **settings), planted_rows())


@cache
def with_new_rows(name: str):
    return copy(trained(name)).update(NEW_ROWS)


@every_model(**PERSONAL)
def test_case_21_a_new_users_history_gives_their_own_list(name):
    history = log_of(ann=PANS, bob=["boot0", "boot1", "boot2"])

    lists = trained(name).recommend(history=history, k=5)

    assert list(lists["user"]) == ["ann"] * 5 + ["bob"] * 5
    assert list(lists["item"].str[:3]) == ["pan"] * 5 + ["boo"] * 5
    assert not pairs_in(lists) & pairs_in(history)
    assert lists["probability"].between(0.1, 1).all()


@every_model()
def test_case_21_a_known_users_history_gives_about_the_stored_list(name):
    model = planted_model(name)

    folded, stored = model.recommend(history=planted_rows()), model.recommend()

    assert len(pairs_in(folded) & pairs_in(stored)) > 0.85 * len(stored)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("purl", {"risk": "purl"}),
        ("purl", {"risk": "nnpu"}),
        ("purl", {"loss": "squared"}),
        ("shiftmc", {"solver": "bounded"}),
    ],
)
def test_other_objectives_fold_in_as_well_as_they_train(name, settings):
    model, history = planted_model(name, **settings), planted_rows().query("user < 100")

    folded, stored = model.recommend(history=history), model.recommend(history["user"].unique())

    assert uniform_log().answers(folded).mean() > 0.95 * uniform_log().answers(stored).mean()


@every_model()
def test_case_6_a_basket_scores_alike_alone_and_in_a_batch(name):
    model = trained(name)

    alone = model.recommend(history=PANS, k=40).set_index("item").sort_index()
    batch = model.recommend("ann", 40, history=pd.concat([two_tastes(), log_of(ann=PANS)]))

    assert set(alone["user"]) == {"anonymous"}
    batch = batch.set_index("item").sort_index()
    np.testing.assert_allclose(alone["score"], batch["score"], rtol=1e-3, atol=1e-4)


@every_model()
def test_unknown_items_in_a_history_are_counted_and_skipped(name):
    model = trained(name)

    with pytest.warns(PurlrecWarning, match="Skipped 2 items of the history"):
        lists = model.recommend(history=log_of(ann=[*PANS, "x"], bob=["x", "y"]))

    expected = pd.concat([model.recommend(history=log_of(ann=PANS)), model.recommend("bob")])
    pd.testing.assert_frame_equal(lists, expected.reset_index(drop=True), atol=1e-4)


@every_model()
def test_an_empty_basket_gets_popular_items(name):
    lists = trained(name).recommend(history=[])

    pd.testing.assert_frame_equal(lists, trained(name).recommend("anonymous"))


@every_model()
def test_case_22_an_update_adds_to_histories_and_ids_keep_their_meaning(name):
    before, after = trained(name), with_new_rows(name)

    everything = after.recommend(k=99, include_seen=True)

    logged = everything[everything["probability"] == 1]
    assert pairs_in(logged) == pairs_in(two_tastes()) | pairs_in(NEW_ROWS)
    assert (len(before.items_), len(after.items_), after.summary()["updates"]) == (40, 41, 1)
    assert after.summary()["label_rate"] == pytest.approx(before.summary()["label_rate"])


@every_model(**PERSONAL)
def test_an_update_learns_new_users_and_new_items(name):
    model = with_new_rows(name)

    assert set(model.recommend("chef", k=5)["item"].str[:3]) == {"pan"}
    assert set(model.recommend("hiker7", k=5)["item"].str[:3]) == {"boo"}
    assert set(model.audience("wok", k=10)["user"].str[:4]) == {"cook"}


@every_model()
def test_replaying_an_update_or_the_fitted_log_changes_nothing(name, tmp_path):
    with_new_rows(name).save(tmp_path / "model.purl")
    model = purlrec.load(tmp_path / "model.purl")

    for rows in (NEW_ROWS[::-1], two_tastes()):
        with pytest.warns(PurlrecWarning, match="already, so none was added"):
            model.update(rows)

    assert_same_lists(model, with_new_rows(name))


def test_an_update_warns_of_users_who_have_only_new_items():
    with pytest.warns(PurlrecWarning, match="1 user, such as 'zed', only items that are new"):
        copy(trained("biasmc")).update(log_of(ann=["pan0", "x"], zed=["x", "y"]))


def test_a_history_of_items_that_nobody_has_logged_gets_popular_items():
    model = quick_model("biasmc").fit(two_tastes(), items=["wok"])

    with pytest.warns(PurlrecWarning, match="Popular items were listed"):
        lists = model.recommend(history=["wok"])

    pd.testing.assert_frame_equal(lists, model.recommend("anonymous"))


@pytest.mark.parametrize("history", [{"ann": PANS}, np.array([["ann", "pan0"]])])
def test_a_history_of_another_shape_is_not_taken_for_a_basket(history):
    with pytest.raises(InputError, match="cannot be read as a history"):
        trained("biasmc").recommend(history=history)


def test_an_update_says_when_a_refit_is_due():
    model = copy(trained("biasmc"))
    assert not any("refit" in warning for warning in with_new_rows("biasmc").warnings_)

    for suffix, growth in (("a", "50%"), ("b", "100%")):
        more = two_tastes()[::2].assign(user=lambda rows: rows["user"] + suffix)  # noqa: B023
        with pytest.warns(PurlrecWarning, match=f"A refit is due: .* grown by {growth}"):
            model.update(more)

    assert sum("refit" in warning for warning in model.warnings_) == 1


def test_an_update_sums_weights_and_needs_them():
    def weighted(rows, weight):
        return purlrec.read(rows.assign(n=weight), weight_col="n")

    first, more = two_tastes(), log_of(cook0=["pan0", "pan1"])
    model = quick_model("ease").fit(weighted(first, 2.0))

    with pytest.raises(InputError, match="--weight-col"):
        model.update(more)
    model.update(weighted(more, 30.0))

    both = purlrec.read(pd.concat([first.assign(n=2.0), more.assign(n=30.0)]), weight_col="n")
    assert_same_lists(model, quick_model("ease").fit(both))


def test_case_10_an_update_meets_ids_however_they_are_spelled():
    model = quick_model("neighbours").fit(log_of(a=[10, 2], b=[2, 33]))

    with pytest.warns(PurlrecWarning, match="all item ids are now text"):
        model.update(pd.DataFrame({"user": ["a", "c"], "item": ["33.0", "x"]}))

    assert list(model.items_.take(range(4))) == ["2", "x", "10", "33"]
    assert list(model.recommend("a")["item"]) == ["x"]


@every_model(popularity="it knows nothing of what goes with what")
def test_similar_items_are_of_the_same_kind_and_never_the_item_itself(name):
    with pytest.warns(PurlrecWarning, match="1 unknown item"):
        lists = trained(name).similar(["pan3", "nothing", "boot3"], k=5)

    assert list(lists) == ["item", "similar", "rank", "score"]
    assert list(lists["similar"].str[:3]) == ["pan"] * 5 + ["boo"] * 5
    assert not (lists["item"] == lists["similar"]).any()


@every_model()
def test_an_audience_is_the_likeliest_users_who_lack_the_item(name):
    model = trained(name)
    pairs = model.predict([(user, "pan3") for user in model.users_.take(range(120))])
    expected = pairs[pairs["probability"] < 1].sort_values(
        ["probability", "score"], ascending=False, kind="stable"
    )

    audience = model.audience(["boot0", "pan3"], k=15).query("item == 'pan3'")

    assert list(audience["rank"]) == list(range(1, 16))
    columns = ["score", "probability"]
    np.testing.assert_allclose(audience[columns], expected[columns][:15], rtol=1e-5)
    np.testing.assert_allclose(model.predict(audience)[columns], audience[columns], rtol=1e-5)


@every_model()
def test_shares_add_up_to_the_score(name):
    model = planted_model(name)
    pairs = model.recommend([3, 4], k=200, include_seen=True)[::23]

    for user, item, score in pairs[["user", "item", "score"]].itertuples(index=False):
        assert model.explain(user, item)["share"].sum() == pytest.approx(score, rel=1e-3, abs=1e-4)


@every_model(auto="approximate", purl="approximate", popularity="no item is a reason")
def test_the_logged_items_alone_give_the_score_exactly(name):
    best = planted_model(name).recommend(3, k=30).iloc[-1]

    reasons = planted_model(name).explain(3, int(best["item"]))

    assert reasons["exact"].all()
    assert set(reasons["item"].dropna()) <= set(planted_rows().query("user == 3")["item"])
    items = reasons.query("reason == 'item'")
    assert items["share"].sum() == pytest.approx(best["score"], rel=1e-3)


@pytest.mark.parametrize("name", ["auto", "purl"])
def test_an_approximation_says_that_it_is_one(name):
    item = planted_model(name).recommend(3)["item"][0]

    assert not planted_model(name).explain(3, item)["exact"].any()


@every_model(**PERSONAL)
def test_removing_the_top_reason_costs_more_than_removing_another_item(name):
    model, rows = planted_model(name), planted_rows()
    wins = []
    # Not the very top, where ShiftMC's scores are clipped to 1 with or without the reason.
    pairs = model.recommend(range(12), k=15).query("rank == 15")
    for user, item in pairs[["user", "item"]].itertuples(index=False):
        own = rows.query(f"user == {user}")["item"].to_numpy()
        if len(own) < 3:
            continue
        lacking = [(left_out, kept) for left_out in own for kept in own if kept != left_out]
        lists = model.recommend(history=lacking, allow=[item]).set_index("user")["score"]
        wins.append(lists[model.explain(user, item)["item"][0]] < lists.mean())

    assert np.mean(wins) >= 0.8


def test_unknown_ids_in_questions_about_items():
    model = trained("biasmc")

    for ask in (model.similar, model.audience, lambda item: model.explain("cook0", item)):
        with pytest.raises(InputError, match="does not know the item 'wok'"):
            ask("wok")
    with pytest.warns(PurlrecWarning, match="does not know the user 'zed'"):
        assert list(model.explain("zed", "pan0")["reason"]) == ["popularity"]


@pytest.mark.parametrize("name", ["biasmc", "purl"])
def test_factors_come_with_their_ids_and_give_the_scores(name):
    model = trained(name)

    product = model.user_factors_.loc["hiker3"] @ model.item_factors_.loc["boot7"]

    assert product == pytest.approx(model.predict([("hiker3", "boot7")])["score"][0], rel=1e-4)
    assert not hasattr(trained("ease"), "item_factors_")


@every_model()
def test_a_model_that_has_answered_questions_still_pickles(name):
    lists = trained(name).recommend(history=PANS)

    pd.testing.assert_frame_equal(
        pickle.loads(pickle.dumps(trained(name))).recommend(history=PANS), lists
    )


def test_a_notebook_shows_a_summary_in_which_text_stays_text():
    items = pd.DataFrame({"id": ["pan0", "pan1", "boot0"], "<script>": [1.0, 2.0, 4.0]})
    model = quick_model("biasimc")
    assert model._repr_html_() is None

    page = model.fit(two_tastes(), items=items)._repr_html_()

    assert "960 logged" in page
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
