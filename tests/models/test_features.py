"""Models that learn from features, and the users and items that have nothing else."""

from copy import copy

import numpy as np
import pandas as pd
import pytest
from contract import assert_same_lists, calibrated_model, fit_quietly, quick_model, trained
from planted_features import (
    COLD_ITEMS,
    COLD_USERS,
    ITEMS,
    USERS,
    WARM_USERS,
    cold,
    described,
    fitted_on_warm,
    is_cold,
    table_of,
    warm,
)
from scipy.sparse import csr_array, eye_array
from streams import ITEMS as SHOP_ITEMS
from streams import shop, timed

import purlrec
from purlrec import Auto, InputError, PurlrecWarning

pytestmark = pytest.mark.filterwarnings("ignore::purlrec.PurlrecWarning")

with_features = pytest.mark.parametrize("name", ["auto", "biasimc", "shiftimc"])
DATA = described()
NEWCOMERS = {"new_users": cold(DATA.users), "new_items": cold(DATA.items)}


def noise(rows: int, columns: int = 50) -> pd.DataFrame:
    return table_of(np.random.default_rng(1).standard_normal((rows, columns)), prefix="noise")


@pytest.mark.parametrize(("inductive", "plain"), [("biasimc", "biasmc"), ("shiftimc", "shiftmc")])
def test_identity_features_give_the_plain_model(inductive, plain):
    log = csr_array(DATA.truth[:60, :40])
    pairs = [(user, item) for user in range(60) for item in range(40)]
    settings = {"rank": 40, "penalty": 4.0, "epochs": 60, "prior": 0.4}

    model = quick_model(inductive, **settings).fit(log, users=eye_array(60), items=eye_array(40))

    expected = quick_model(plain, **settings).fit(log).predict(pairs)["score"]
    assert expected.std() > 0.1
    np.testing.assert_allclose(model.predict(pairs)["score"], expected, atol=0.02)


@with_features
@pytest.mark.parametrize("users", [WARM_USERS, COLD_USERS], ids=["logged users", "new users"])
def test_new_items_are_ranked_by_their_features(name, users):
    lists = fitted_on_warm(name).recommend(users, k=3, allow=COLD_ITEMS, **NEWCOMERS)

    assert len(lists) == 3 * len(users)
    assert DATA.is_true(lists).mean() > 0.75


@with_features
def test_new_users_get_their_own_lists_and_no_warning(name, recwarn):
    model = fitted_on_warm(name)
    recwarn.clear()

    lists = model.recommend(COLD_USERS, k=5, new_users=cold(DATA.users))

    assert not recwarn.list
    assert DATA.is_true(lists).mean() > 0.8 > 0.5 > DATA.is_true(model.recommend(COLD_USERS)).mean()


@with_features
def test_a_newcomer_scores_alike_alone_in_a_batch_and_after_saving(name, tmp_path):
    model = fitted_on_warm(name)
    model.save(tmp_path / "model.purl")
    lists = model.recommend([0, 1, 2], k=ITEMS, **NEWCOMERS).query("item == 12")

    alone = purlrec.load(tmp_path / "model.purl").predict(
        lists[["user", "item"]], new_users=DATA.users[:1], new_items=DATA.items[12:13]
    )

    assert len(lists) == 3
    columns = ["score", "probability"]
    np.testing.assert_allclose(alone[columns], lists[columns], rtol=1e-4, atol=1e-5)


@with_features
def test_newcomers_change_neither_the_model_nor_any_other_score(name):
    model = fitted_on_warm(name)
    before = model.recommend(WARM_USERS[:20], k=5)

    beside_them = model.recommend(WARM_USERS[:20], k=5, deny=COLD_ITEMS, **NEWCOMERS)

    pd.testing.assert_frame_equal(beside_them, before, atol=1e-5)
    assert (model.items_.find(COLD_ITEMS) < 0).all()


@with_features
def test_a_basket_can_lead_to_new_items(name):
    history = DATA.log[DATA.log["user"] < 100]

    lists = fitted_on_warm(name).recommend(
        k=3, history=history, allow=COLD_ITEMS, new_items=cold(DATA.items)
    )

    assert DATA.is_true(lists).mean() > 0.7


def test_cold_and_warm_items_share_one_list_and_one_scale():
    lists = fitted_on_warm("auto").recommend(WARM_USERS, k=40, **NEWCOMERS)
    new = lists[is_cold(lists["item"])]

    assert 0.1 < is_cold(lists.query("rank <= 10")["item"]).mean() < 0.6
    assert (lists.groupby("user")["probability"].diff().dropna() <= 0).all()
    assert new["probability"].mean() == pytest.approx(DATA.is_true(new).mean(), abs=0.1)


def test_a_long_tail_that_nobody_logged_is_not_taken_for_new():
    random = np.random.default_rng(0)
    aisles = np.arange(900) % 3
    rates = (np.arange(300)[:, None] % 3 == aisles) * 0.003 * random.lognormal(0, 2, 900)
    log, future = (csr_array(random.random(rates.shape) < rates) for _ in range(2))
    model = calibrated_model("auto", prior=2 * log.nnz / rates.size)

    lists = model.fit(log, items=np.eye(3)[aisles]).recommend(k=20)

    assert model.settings_["features"]["items"]["cold_start"]
    is_unlogged = log.sum(axis=0) == 0
    assert is_unlogged.mean() > 0.5
    assert is_unlogged[lists["item"]].mean() < future[:, is_unlogged].nnz / future.nnz < 0.15


def test_a_new_users_probabilities_are_about_right():
    lists = fitted_on_warm("auto").recommend(COLD_USERS, k=60, new_users=cold(DATA.users))

    assert lists["probability"].mean() == pytest.approx(DATA.is_true(lists).mean(), abs=0.1)


def test_noise_beside_useful_columns_is_left_out():
    items = DATA.items.merge(noise(ITEMS)).assign(same=1, again=lambda t: 1e9 * t["x0"])

    model = fit_quietly(calibrated_model("auto", prior=0.2, penalty=None), DATA.log, items=items)

    used = model.summary()["features"]["items"]
    assert {"x0", "x1", "x2"} <= set(used)
    assert len(used) <= 6
    assert DATA.is_true(model.recommend(WARM_USERS, k=3, allow=COLD_ITEMS)).mean() > 0.75


def test_case_20_fifty_columns_of_noise_cost_nothing():
    plain = fit_quietly(calibrated_model("auto", prior=0.2, probabilities=False), DATA.log)
    tables = {"users": warm(noise(USERS)), "items": warm(noise(ITEMS))}

    noisy = fit_quietly(copy(plain), DATA.log, **tables)

    precisions = [DATA.is_true(model.recommend(plain.users_)).mean() for model in (noisy, plain)]
    assert precisions[0] > 0.98 * precisions[1]
    assert noisy.settings_["parts"].keys() == plain.settings_["parts"].keys()
    assert sum("features" in warning for warning in noisy.warnings_) == 2


def test_logged_items_without_features_keep_their_own_factors():
    model = quick_model("biasimc", epochs=8).fit(DATA.log, items=DATA.items[: ITEMS // 2])

    lists = model.recommend(k=3, allow=np.arange(ITEMS // 2, ITEMS))

    assert DATA.is_true(lists).mean() > 0.7


def test_with_times_new_items_are_listed_for_those_with_the_taste():
    items = pd.DataFrame({"id": range(SHOP_ITEMS + 3)}).assign(aisle=lambda t: t["id"] % 3)
    log = timed(shop(), items=items, feature_kinds={"aisle": "category"})

    model = calibrated_model("auto", prior=1.0).fit(log)

    lists = model.recommend(k=1, allow=items["id"][-3:])
    assert (lists["user"] % 3 == lists["item"] % 3).mean() > 0.9
    # In the generated shop a pair of the same taste is logged on 0.45% of the days.
    expected = 0.0045 * model.settings_["time"]["horizon"]
    assert lists["probability"].mean() == pytest.approx(expected, rel=0.5)


def test_like_reuses_what_was_learned_of_the_features():
    first = fitted_on_warm("auto")
    tables = {"users": warm(DATA.users), "items": warm(DATA.items)}

    again = Auto(prior=0.2).fit(DATA.log, like=first, **tables)

    assert_same_lists(again, first)
    with pytest.raises(InputError, match="used features from --users"):
        Auto(prior=0.2).fit(DATA.log, like=first)


@with_features
def test_an_update_keeps_new_items_and_their_features(name):
    model = copy(fitted_on_warm(name))
    rows = pd.DataFrame({"user": [1, 2, 0], "item": [7, 7, 7]})

    model.update(rows, users=cold(DATA.users), items=cold(DATA.items))

    for users in (WARM_USERS, COLD_USERS[1:]):
        assert DATA.is_true(model.recommend(users, k=3, allow=COLD_ITEMS)).mean() > 0.75


def test_an_unlogged_item_has_reasons_an_audience_and_similar_items():
    model = copy(fitted_on_warm("auto")).update(items=cold(DATA.items))
    numbers = DATA.items[["x0", "x1", "x2"]].to_numpy()
    directions = numbers / np.linalg.norm(numbers, axis=1, keepdims=True)

    audience = model.audience(12, k=20)
    reasons = model.explain(audience["user"][0], 12)

    assert DATA.is_true(audience).mean() > 0.85
    assert reasons["share"].sum() == pytest.approx(audience["score"][0], abs=1e-3)
    assert (directions[model.similar(12, k=5)["similar"]] @ directions[12]).min() > 0.8


def test_a_model_without_features_says_so():
    with pytest.warns(PurlrecWarning, match="biasmc makes no use of item features"):
        quick_model("biasmc").fit(DATA.log, items=DATA.items)
    with pytest.warns(PurlrecWarning, match="no features to judge 1 new item"):
        lists = trained("purl").recommend("cook0", k=99, new_items=["wok"])
    assert lists.query("item == 'wok'")["score"].item() < lists["score"].iloc[-2]
