"""What every model promises about ids and the forms that a log can take."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from contract import (
    assert_same_lists,
    calibrated_model,
    every_model,
    fit_quickly,
    fit_quietly,
    log_of,
    pairs_in,
    two_tastes,
)
from scipy import sparse

import purlrec
from purlrec import InputError, PurlrecWarning
from purlrec.data.splits import random_split
from purlrec.models.registry import make_model

MATRIX = np.random.default_rng(0).random((12, 7)) < 0.3
SIDE = 70_000


@every_model()
def test_ids_from_a_file_come_back_exactly(name, tmp_path):
    ids = ["007", "7", "9007199254740993", "9007199254740992", "NA", "null", "1e5", "naïve"]
    rows = "".join(f" {one} ,{one}\n" for one in ids)
    (tmp_path / "log.csv").write_text(f"user,item\n{rows}", encoding="utf-8")
    fit_quickly(name, tmp_path / "log.csv").save(tmp_path / "model.purl")

    listed = purlrec.load(tmp_path / "model.purl").recommend()

    assert pairs_in(listed) == {(user, item) for user in ids for item in ids if user != item}


@every_model()
def test_small_integer_ids_are_not_confused_with_row_numbers(name):
    log = pd.DataFrame({"user": [3, 3, 1, 2], "item": [5, 1, 2, 2]})

    listed = fit_quickly(name, log).recommend([3, 1])

    assert pairs_in(listed) == {(3, 2), (1, 1), (1, 5)}


@every_model()
@pytest.mark.parametrize("logged", ["17850", "17850.0"])
def test_an_integer_id_meets_its_float_spelling(name, logged, tmp_path):
    (tmp_path / "log.csv").write_text(f"user,item\n{logged},a\n2,b\n3,a\n")
    model = fit_quickly(name, tmp_path / "log.csv")

    for asked in (17850, 17850.0, "17850", "17850.0"):
        assert list(model.recommend(asked)["item"]) == ["b"]
        assert model.predict([(asked, "b")])["score"].notna().all()


@every_model()
def test_both_spellings_in_one_file_are_two_users(name, tmp_path):
    (tmp_path / "log.csv").write_text("user,item\n17850,a\n17850.0,b\n")

    listed = fit_quickly(name, tmp_path / "log.csv").recommend(["17850", "17850.0"])

    assert pairs_in(listed) == {("17850", "b"), ("17850.0", "a")}


@every_model()
@pytest.mark.filterwarnings("ignore:Popular items were listed")
def test_every_sparse_format_and_entry_type_gives_one_model(name):
    expected = fit_quickly(name, sparse.csr_array(MATRIX))
    matrices = [
        *(sparse.coo_array(MATRIX).asformat(form) for form in ("coo", "csc", "lil", "dok", "dia")),
        *(sparse.csr_matrix(MATRIX, dtype=kind) for kind in (np.int8, np.int64, np.float64)),
        sparse.bsr_array(MATRIX),
    ]

    assert pairs_in(expected.recommend()) == set(zip(*np.nonzero(~MATRIX), strict=True))
    for matrix in matrices:
        assert_same_lists(fit_quickly(name, matrix), expected)


@every_model()
@pytest.mark.filterwarnings("ignore:Popular items were listed")
def test_stored_zeros_are_not_positives_and_stay_in_the_callers_matrix(name):
    matrix = sparse.csr_array(np.ones(MATRIX.shape, dtype=np.float32))
    matrix.data[:] = MATRIX.ravel()

    model = fit_quickly(name, matrix)

    assert_same_lists(model, fit_quickly(name, sparse.csr_array(MATRIX)))
    np.testing.assert_array_equal(matrix.data, MATRIX.ravel())


@every_model()
def test_the_callers_frame_is_left_unchanged(name):
    frame = two_tastes()

    fit_quickly(name, frame)

    pd.testing.assert_frame_equal(frame, two_tastes())


@every_model()
@pytest.mark.parametrize("make", [pl.DataFrame, pa.table], ids=["polars", "arrow"])
def test_results_come_in_the_kind_of_frame_that_went_in(name, make):
    frame = make(two_tastes().to_dict("list"))

    listed = fit_quickly(name, frame).recommend()

    assert type(listed) is type(frame)
    expected = fit_quickly(name, two_tastes()).recommend()
    assert list(np.asarray(listed["item"])) == list(expected["item"])


@every_model()
def test_a_repeated_pair_is_one_positive_on_one_side_of_a_split(name):
    log = purlrec.read(pd.concat([two_tastes()] * 5))
    train, test = random_split(log)

    assert set(log.counts.data) == {5}
    assert fit_quickly(name, log).summary()["positives"] == len(two_tastes())
    assert fit_quickly(name, train).summary()["positives"] + test.positives == len(two_tastes())
    assert train.counts.multiply(test.counts).nnz == 0


@every_model()
def test_rows_with_no_positive_weight_or_an_empty_id_are_left_out(name, tmp_path):
    rows = "ann,a,1\nann,b,0\nann,c,-2\nbob,b,3\nbob,c,1\n,a,1\n"
    (tmp_path / "log.csv").write_text(f"user,item,quantity\n{rows}")

    with pytest.warns(PurlrecWarning):
        log = purlrec.read(tmp_path / "log.csv", weight_col="quantity")

    assert pairs_in(fit_quickly(name, log).recommend()) == {
        ("ann", "b"),
        ("ann", "c"),
        ("bob", "a"),
    }


@every_model()
@pytest.mark.parametrize("weight", ["nan", "inf", "many"])
def test_a_weight_that_is_no_number_is_an_error_that_names_the_row(name, weight, tmp_path, run):
    log = tmp_path / "log.csv"
    log.write_text("user,item,quantity\n" + "ann,a,1\n" * 40 + f"bob,b,{weight}\n")

    outcome = run("fit", log, "--weight-col", "quantity", "--model", name, "-o", tmp_path / "m")

    assert outcome.status == 2
    assert "row 41" in outcome.err or "line 42" in outcome.err


def far_corner_of_four_billion_cells() -> sparse.coo_array:
    rows, columns = SIDE - 1 - np.random.default_rng(0).integers(0, 300, size=(2, 5_000))
    return sparse.coo_array((np.ones(len(rows)), (rows, columns)), shape=(SIDE, SIDE))


@every_model()
def test_a_grid_of_over_four_billion_cells_does_not_overflow(name):
    model = fit_quickly(name, far_corner_of_four_billion_cells())

    summary = model.summary()
    assert summary["density"] == pytest.approx(summary["positives"] / SIDE**2)
    assert np.isfinite(model.recommend(SIDE - 1, k=3)["score"]).sum() == 3


def test_nor_do_the_prior_and_the_probabilities_which_all_models_share():
    model = fit_quietly(calibrated_model("biasmc"), far_corner_of_four_billion_cells())

    assert model.summary()["density"] <= model.prior_ <= 1
    assert model.recommend(SIDE - 1, k=3)["probability"].between(0, 1).sum() == 3


@every_model()
@pytest.mark.parametrize(
    "log",
    [
        pytest.param(log_of(ann="a"), id="one pair"),
        pytest.param(log_of(ann="abc"), id="one user"),
        pytest.param(log_of(ann="a", bob="a", cat="a"), id="one item"),
        pytest.param(log_of(ann="abc", bob="a"), id="a user who has everything"),
        pytest.param(log_of(**{f"user{n}": "abcdefgh" for n in range(50)}), id="all users alike"),
    ],
)
def test_a_degenerate_log_gives_finite_scores(name, log):
    model = fit_quietly(make_model(name), log)

    listed = model.recommend(include_seen=True)

    assert np.isfinite(listed["score"]).sum() == len(model.users_) * len(model.items_)
    assert listed["probability"].between(0, 1).all()
    assert 0 < model.prior_ <= 1


@every_model(popularity="it has no rank", neighbours="it has no rank", ease="it has no rank")
def test_a_rank_above_the_number_of_items_gives_finite_scores(name):
    model = fit_quietly(make_model(name, rank=50), log_of(ann="ab", bob="bc", cat="d"))

    assert np.isfinite(model.recommend(include_seen=True)["score"]).sum() == 3 * 4


@every_model()
def test_a_log_without_positives_is_refused(name):
    with pytest.raises(InputError):
        make_model(name).fit(sparse.csr_array((3, 3)))
