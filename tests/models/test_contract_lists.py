"""What every model promises about its lists and scores."""

import tracemalloc
from itertools import islice

import numpy as np
import pandas as pd
import pytest
from contract import (
    calibrated_model,
    every_model,
    fit_quickly,
    fit_quietly,
    log_of,
    pairs_in,
    quick_model,
    trained,
    two_tastes,
)
from scipy import sparse

import purlrec
from purlrec import PurlrecWarning

FIVE_ITEMS = log_of(ann="abc", bob="cd", cat="de", dan="ad")


@every_model()
def test_a_list_ends_when_the_catalogue_runs_out(name):
    listed = fit_quickly(name, FIVE_ITEMS).recommend("ann", k=10)

    assert list(listed.columns) == ["user", "item", "rank", "score", "probability"]
    assert sorted(listed["item"]) == ["d", "e"]
    assert list(listed["rank"]) == [1, 2]
    assert np.isfinite(listed["score"]).all()


@every_model()
def test_lists_hold_unlogged_items_best_first(name):
    listed = trained(name).recommend(k=5)

    assert len(listed) == 120 * 5
    assert not pairs_in(listed) & pairs_in(two_tastes())
    assert listed.groupby("user")["score"].is_monotonic_decreasing.all()


@every_model()
def test_a_short_list_is_the_start_of_a_longer_one_even_among_ties(name):
    # Items that nobody has logged are alike, so they tie.
    model = fit_quietly(calibrated_model(name), FIVE_ITEMS, items=list("stuvwxyz"))
    longest = model.recommend(k=13)

    for k in (1, 3, 5, 8):
        start = longest[longest["rank"] <= k].reset_index(drop=True)
        pd.testing.assert_frame_equal(model.recommend(k=k), start, check_exact=True)


@every_model()
def test_allow_deny_and_the_log_combine(name):
    model = fit_quickly(name, FIVE_ITEMS)

    listed = model.recommend(["ann", "cat"], allow=["a", "d", "e"], deny=["e"])

    assert pairs_in(listed) == {("ann", "d"), ("cat", "a")}


@every_model()
def test_a_filter_of_pairs_binds_only_its_own_users(name):
    model = fit_quickly(name, FIVE_ITEMS)

    denied = model.recommend(["ann", "bob"], deny=log_of(ann="e"))
    allowed = model.recommend(["ann", "bob"], allow=log_of(ann="ae"))

    assert pairs_in(denied) == {("ann", "d"), ("bob", "a"), ("bob", "b"), ("bob", "e")}
    assert pairs_in(allowed) == {("ann", "e")}


@every_model()
def test_filters_bind_the_fallback_too(name):
    model = fit_quickly(name, FIVE_ITEMS)

    with pytest.warns(PurlrecWarning):
        by_item = model.recommend("stranger", allow=["a", "d"], deny=["d"])
    with pytest.warns(PurlrecWarning):
        by_pair = model.recommend("stranger", deny=log_of(stranger="abd"))

    assert list(by_item["item"]) == ["a"]
    assert sorted(by_pair["item"]) == ["c", "e"]


@every_model()
def test_an_empty_allow_list_gives_no_rows(name):
    listed = trained(name).recommend(allow=[])

    assert listed.empty
    assert list(listed.columns) == ["user", "item", "rank", "score", "probability"]


@every_model()
@pytest.mark.parametrize("option", ["allow", "deny"])
def test_unknown_ids_in_a_filter_are_counted(name, option):
    with pytest.warns(PurlrecWarning, match=r"\b3\b"):
        trained(name).recommend("cook0", **{option: ["boot1", "ghost", "ghoul", "goblin"]})


@every_model()
def test_logged_items_can_be_listed_again(name):
    listed = fit_quickly(name, FIVE_ITEMS).recommend("ann", include_seen=True)

    assert sorted(listed["item"]) == list("abcde")


@every_model()
@pytest.mark.filterwarnings("ignore:Popular items were listed")
def test_lists_for_a_million_users_stream_in_blocks(name):
    users, items = 1_000_000, 2_000
    rows = np.arange(0, users, 10)
    log = sparse.coo_array((np.ones(len(rows)), (rows, rows % 1_999)), shape=(users, items))
    model = fit_quietly(quick_model(name, prior=0.01), log)

    tracemalloc.start()
    try:
        blocks = list(islice(model.recommend_blocks(k=3), 2))
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()

    assert len(blocks) == 2
    assert 0 < len(blocks[0]) < users
    assert peak_bytes < users * items / 4


@every_model()
def test_a_pair_has_one_score_however_it_is_asked_for(name, tmp_path, run):
    model = trained(name)
    listed = model.recommend(k=5)
    pairs = listed[["user", "item"]]
    pairs.to_csv(tmp_path / "pairs.csv", index=False)
    model.save(tmp_path / "model.purl")
    loaded = purlrec.load(tmp_path / "model.purl")

    answers = [
        model.predict(pairs),
        model.predict(pairs.head(1)),
        model.recommend(pairs["user"][0], k=2),
        loaded.recommend(k=5),
        loaded.predict(pairs),
        run("recommend", tmp_path / "model.purl", "-k", 5).table(),
        run("predict", tmp_path / "model.purl", tmp_path / "pairs.csv").table(),
    ]

    assert [len(answer) for answer in answers] == [600, 1, 2, 600, 600, 600, 600]
    for answer in answers:
        pd.testing.assert_frame_equal(
            answer, listed[answer.columns].head(len(answer)), check_dtype=False, atol=1e-6
        )


@every_model()
def test_an_unknown_user_gets_popular_items_and_costs_the_others_nothing(name):
    log = log_of(**{f"user{n}": "abcdef"[: 1 + n % 4] + "xy"[n % 2] for n in range(999)})
    model = fit_quietly(calibrated_model(name, prior=0.8), log)
    known = list(log["user"].unique())

    with pytest.warns(PurlrecWarning, match="Popular items"):
        listed = model.recommend([*known[:500], "stranger", *known[500:]], k=2)

    is_stranger = listed["user"] == "stranger"
    assert list(listed["item"][is_stranger]) == ["a", "b"]
    others = listed[~is_stranger].reset_index(drop=True)
    pd.testing.assert_frame_equal(others, model.recommend(known, k=2))


@every_model()
def test_a_pair_with_an_unknown_id_keeps_its_place_and_has_no_score(name):
    pairs = [("stranger", "pan1"), ("cook0", "pan1"), ("cook0", "ghost"), ("cook0", "pan1")]

    with pytest.warns(PurlrecWarning):
        scored = trained(name).predict(pairs)

    assert list(zip(scored["user"], scored["item"], strict=True)) == pairs
    assert list(scored["score"].isna()) == [True, False, True, False]
    assert list(scored["probability"].isna()) == [True, False, True, False]


@every_model(popularity="it gives everyone the same items by design")
def test_groups_with_separate_tastes_get_their_own_items(name):
    listed = trained(name).recommend(k=5)

    in_own_group = listed["user"].str.startswith("cook") == listed["item"].str.startswith("pan")

    assert in_own_group.mean() > 0.95


@every_model()
@pytest.mark.filterwarnings("ignore::purlrec.PurlrecWarning")
def test_a_test_user_with_no_list_scores_zero_and_stays_in_the_mean(name):
    # Ann has the whole catalogue, and Bob has all but the item that he is tested on.
    train, test = log_of(ann="abc", bob="ab", cat="a"), log_of(ann="z", bob="c")

    result = purlrec.evaluate(train, quick_model(name), test=test, k=1).iloc[0]

    assert result["users"] == 2
    assert [result["recall"], result["precision"], result["ndcg"]] == [0.5, 0.5, 0.5]
