import numpy as np
import pandas as pd
import polars as pl
import pytest
from contract import log_of

import purlrec
from purlrec import InputError
from purlrec.io.labels import read_labels


@pytest.fixture
def read(tmp_path):
    log = purlrec.read(log_of(ann="ab", bob="c", cat="d"))

    def read_rows(*rows, header="user,item,label"):
        (tmp_path / "labels.csv").write_text("\n".join([header, *rows, ""]))
        return read_labels(tmp_path / "labels.csv", log)

    return read_rows


def test_labels_are_numbers_or_words_and_weigh_alike_by_default(read):
    labels = read("ann,c,1", "ann,d,FALSE", "bob,a,true", "bob,b,0")

    assert list(zip(labels.rows, labels.columns, strict=True)) == [(0, 2), (0, 3), (1, 0), (1, 1)]
    assert list(labels.labels) == [True, False, True, False]
    assert (list(labels.weights), labels.warnings) == ([1, 1, 1, 1], [])


def test_labels_on_negatives_are_left_out_and_a_yes_is_counted():
    rows = log_of(ann="abc", bob="d").assign(stars=[5, 1, 1, 5])
    answers = pd.DataFrame({"user": "ann", "item": list("bcd"), "label": [1, 0, 1]})

    labels = read_labels(answers, purlrec.read(rows, negative="stars = 1"))

    assert list(labels.columns) == [3]
    assert [text.split(": ")[-1] for text in labels.warnings] == [
        "left out 1 label calling one of the log's negatives positive."
    ]


def test_weights_stay_with_their_rows(read):
    rows = "bob,a,10,1", "ghost,a,3,1", "ann,a,7,1", "ann,c,40,0"

    labels = read(*rows, header="user,item,weight,label")

    assert list(labels.labels) == [False, True]
    assert labels.weights[0] / labels.weights[1] == 4


@pytest.mark.parametrize("label", ["2", "-1", "0.5", "maybe"])
def test_another_label_is_an_error_that_names_the_row(read, label):
    with pytest.raises(InputError, match=r"labels\.csv, row 2: the label"):
        read("ann,c,1", f"ann,d,{label}", "bob,a,0")


def test_blank_answers_are_counted_and_skipped(read):
    rows = "ann,c,Cup,,", "bob,a,Mug,4, ", "ann,c,Cup,2,Yes", "ghost,a,Mug,1,", "bob,b,,8, no"

    labels = read(*rows, header="user,item,title,weight,label")

    assert list(zip(labels.rows, labels.columns, strict=True)) == [(0, 2), (1, 1)]
    assert (list(labels.labels), list(labels.weights)) == ([True, False], [0.25, 1])
    assert [text.split(": ")[-1] for text in labels.warnings] == [
        "left out 3 blank answers in 5 rows."
    ]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("answers", [[1.0, np.nan, 0.0], [True, None, False], ["1", None, "0"]])
def test_a_frames_missing_values_are_blank(make, answers):
    frame = make({"user": ["ann", "bob", "bob"], "item": [*"cab"], "label": answers})

    labels = read_labels(frame, purlrec.read(log_of(ann="ab", bob="c")))

    assert (list(labels.columns), list(labels.labels)) == ([2, 1], [True, False])
    assert "1 blank answer in 3 rows" in labels.warnings[0]


def test_ticks_without_a_no_and_a_file_without_answers_are_errors(read):
    with pytest.raises(InputError, match="Write 0 for each no"):
        read(*["ann,c,1"] * 10, "bob,a,")
    with pytest.raises(InputError, match="It has 2 blank answers"):
        read("ann,c,", "bob,a,")


def test_a_contradiction_is_an_error_that_names_both_rows(read):
    with pytest.raises(InputError, match=r"labels\.csv, row 4: .*contradicts row 2"):
        read("ghost,a,1", "ann,c,1", "bob,a,0", "ann,c,0")


@pytest.mark.parametrize("weight", ["0", "-1", "nan", "inf", "heavy", ""])
def test_a_bad_weight_is_an_error_that_names_the_row(read, weight):
    with pytest.raises(InputError, match=r"labels\.csv, row 2: the weight"):
        read("ann,c,1,1", f"ann,d,0,{weight}", header="user,item,label,weight")


def test_the_label_column_is_needed(read):
    with pytest.raises(InputError, match="label"):
        read("ann,c,1", header="user,item,weight")


@pytest.mark.parametrize("rows", [[], ["ann,a,1"], ["ghost,a,1"]])
def test_labels_of_no_unlogged_pair_are_an_error(read, rows):
    with pytest.raises(InputError, match=r"labels\.csv"):
        read(*rows)


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        (["ghost,a,1", "ann,z,0", "ghost,z,0"], "3 labels with an id"),
        (["ann,a,0", "bob,c,0", "ann,b,1"], "2 labels calling a logged pair negative"),
        (["ann,c,1"], "1 label repeating"),
    ],
)
def test_labels_that_are_left_out_are_counted(read, rows, note):
    labels = read("ann,c,1", *rows)

    assert len(labels.rows) == len(labels.warnings) == 1
    assert note in labels.warnings[0]
