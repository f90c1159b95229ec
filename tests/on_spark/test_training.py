"""Fits on real Spark, held against one machine."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from contract import fit_quietly
from planted_logs import Planted, uniform_log
from scipy.sparse import csr_array

import purlrec

pytestmark = [pytest.mark.xdist_group("spark"), pytest.mark.usefixtures("needs_spark")]

FIXED = {"rank": 5, "penalty": 1.0, "epochs": 3, "prior": 0.6, "probabilities": False, "seed": 4}


def shop(users=120, items=40):
    """With repeated pairs, and one item that half of all users have."""
    random = np.random.default_rng(0)
    rows = random.integers(users, size=900)
    columns = (random.random(900) ** 2 * items / 2).astype(int) * 2 + rows % 2
    pairs = [*zip(rows, columns, strict=True), *((user, items) for user in range(0, users, 2))]
    frame = pd.DataFrame([(f"u{u}", 2**40 + i) for u, i in pairs], columns=["user", "item"])
    return frame.assign(amount=random.lognormal(0, 2, len(frame)))


def on_spark(spark, frame):
    return spark.createDataFrame(pa.Table.from_pandas(frame, preserve_index=False))


def exported(model, folder):
    model.export(folder / "model.purl")
    model.release()
    return purlrec.load(folder / "model.purl")


def all_scores(model):
    return model.user_factors_ @ model.item_factors_.T


@pytest.mark.parametrize(
    ("name", "blocks", "more"),
    [("BiasMC", 1, {"alpha": 0.9}), ("BiasMC", 5, {"alpha": 0.7}), ("ShiftMC", 2, {})],
)
def test_three_sweeps_match_one_machine(spark, tmp_path, held, name, blocks, more):
    frame, weight = shop(), "amount" if blocks == 5 else None
    estimator = getattr(purlrec.spark, name)(numBlocks=blocks, weightCol=weight, **FIXED, **more)
    ours = exported(estimator.fit(on_spark(spark, frame)), tmp_path)
    log = purlrec.read(frame, weight_col=weight)
    theirs = fit_quietly(getattr(purlrec, name)(**FIXED, **more), log)

    assert all_scores(theirs).std(axis=None) > 0.1
    pd.testing.assert_frame_equal(all_scores(ours), all_scores(theirs), rtol=0, atol=1e-3)
    assert ours.settings_ == theirs.settings_
    assert held() == (0, 0)


@pytest.mark.parametrize("items", [6, 40])
def test_more_factors_than_items_match_one_machine(spark, tmp_path, items):
    frame, settings = shop(items=items), FIXED | {"rank": 64, "alpha": 0.9}
    estimator = purlrec.spark.BiasMC(numBlocks=2, **settings)
    ours = all_scores(exported(estimator.fit(on_spark(spark, frame)), tmp_path))
    theirs = all_scores(fit_quietly(purlrec.BiasMC(**settings), frame))

    assert theirs.std(axis=None) > 0.1
    pd.testing.assert_frame_equal(ours, theirs, rtol=0, atol=1e-3)


def test_null_ids_are_counted_and_empty_blocks_work(spark, tmp_path):
    users, items = ["a", "a", "b", None, "", None, "b"], [1.0, 2.0, 2.0, 1.0, 1.0, None, np.nan]
    frame = spark.createDataFrame(pa.table({"customer": users, "sku": items}))
    settings = FIXED | {"rank": 2, "alpha": 0.9, "epochs": 1, "prior": 1.0}
    with pytest.warns(purlrec.PurlrecWarning) as warned:
        model = purlrec.spark.BiasMC(numBlocks=4, **settings).fit(frame.repartition(9))
    ours = exported(model, tmp_path)

    assert [str(warning.message) for warning in warned] == ours.warnings_
    assert ours.warnings_ == [
        "the DataFrame: left out 3 rows in which the user is empty.",
        "the DataFrame: left out 1 row in which the item is empty.",
    ]
    theirs = fit_quietly(purlrec.BiasMC(**settings), list(zip(users[:3], items, strict=False)))
    pd.testing.assert_frame_equal(all_scores(ours), all_scores(theirs), rtol=0, atol=1e-3)


def test_a_sample_of_users_finds_the_prior_and_calibrates(spark, tmp_path, held, monkeypatch):
    truth = np.tile(uniform_log().truth, (10, 1))
    planted = Planted(
        truth, csr_array(truth & (np.random.default_rng(0).random(truth.shape) < 0.4))
    )
    monkeypatch.setattr("purlrec.spark.sample.MOST_POSITIVES", planted.log.nnz // 3)
    frame = on_spark(spark, pd.DataFrame(np.argwhere(planted.log), columns=["user", "item"]))
    model = purlrec.spark.BiasMC(numBlocks=1, rank=32, epochs=3).fit(frame)
    assert held() == (2, 2), "only the model's own two tables are left"
    ours = exported(model, tmp_path)

    first, *others = (trial["settings"] for trial in ours.summary()["tried"])
    # The search starts from the noise level of the whole log, and not of the sample.
    users, weight = len(ours.users_), first["alpha"] / (1 - first["alpha"])
    noise = np.sqrt(planted.log.nnz / users) + np.sqrt(planted.log.nnz / len(ours.items_))
    assert others and first["penalty"] == pytest.approx(2 * noise * weight**0.5 / (1 + weight))
    assert ours.summary()["users"] == len(ours.users_) == frame.select("user").distinct().count()
    # A tenth of the planted users have no row, so Spark's grid lacks them.
    on_grid = truth[planted.log.sum(axis=1) > 0][:, planted.log.sum(axis=0) > 0]
    (low, high), (least, most) = ours.summary()["interval"], ours.summary()["range"]
    assert least < low < on_grid.mean() < high < min(1.5 * low, most)
    assert ours.summary()["evidence"] == "assumption"
    assert planted.calibration_gap(ours.recommend(k=60)) < 0.1
    assert held() == (0, 0)


def test_a_failed_fit_leaves_nothing_behind(spark, held):
    with pytest.raises(purlrec.InputError, match="the log alone fills"):
        purlrec.spark.ShiftMC(prior=0.001).fit(on_spark(spark, shop()))
    assert held() == (0, 0)


@pytest.mark.parametrize(
    ("params", "query", "message"),
    [
        ({"rank": 0}, "1 user, 2 item", "rank must be a whole number"),
        ({"numBlocks": 0}, "1 user, 2 item", "numBlocks must be a whole number"),
        ({"maxIter": 3}, "1 user, 2 item", "no Param 'maxIter'. It has alpha, epochs"),
        ({"userCol": "who"}, "1 user, 2 item", "no column named 'who'"),
        ({}, "map(1, 2) user, 2 item", "map<int,int>.*Cast it"),
        ({}, "1 user, 2 item WHERE false", "has no rows"),
        ({}, "null user, 2 item", "in 1 row the user is empty"),
        ({"weightCol": "w"}, "1 user, 2 item, double('nan') w", "1 row .* no finite number"),
    ],
)
def test_bad_input_is_named(spark, params, query, message):
    with pytest.raises(purlrec.InputError, match=message):
        purlrec.spark.BiasMC(**params).fit(spark.sql(f"SELECT {query}"))
