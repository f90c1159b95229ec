import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from purlrec.data.ids import Vocabulary, as_ids


def vocabulary(ids):
    return Vocabulary.encode(pa.array(ids))[0]


def all_ids(vocabulary):
    return vocabulary.take(np.arange(len(vocabulary))).tolist()


@pytest.mark.parametrize("ids", [[10, 7], ["10", "7"], [10.0, 7.0], ["10.0", "7.0"]])
def test_the_spellings_of_an_integer_meet(ids):
    found = vocabulary(ids).find([7, "7", 7.0, "7.0", 10, "007", 7.5, None, "", float("nan")])
    assert found.tolist() == [0, 0, 0, 0, 1, -1, -1, -1, -1, -1]


def test_two_spellings_in_one_vocabulary_stay_apart():
    assert vocabulary(["7.0", "007", "7"]).find([7, 7.0, "007"]).tolist() == [0, 1, 2]


@pytest.mark.parametrize("container", [list, tuple, np.array, pd.Series, pl.Series, pa.array])
def test_find_takes_any_container(container):
    assert vocabulary(["a", "b"]).find(container(["b", "x", "a"])).tolist() == [1, -1, 0]
    assert vocabulary(["a", "b"]).find(container([])).tolist() == []


def test_large_integers_are_not_rounded():
    ids = [2**53, 2**53 + 1]
    assert vocabulary(ids).find([2**53 + 1, None, 0.5, 2**70]).tolist() == [1, -1, -1, -1]


def test_integers_and_their_text_have_one_order():
    numbers = [100, -3, 9, 0, 20, -12]
    assert list(map(str, all_ids(vocabulary(numbers)))) == all_ids(
        vocabulary([str(number) for number in reversed(numbers)])
    )


@pytest.mark.parametrize("ids", [[3, 2**62], [1.5, 2.0], ["é", "a\0b", "日本"]])
def test_arrays_and_pickle_keep_the_ids(ids):
    original = vocabulary(ids)
    arrays = original.to_arrays()
    assert all(array.dtype.kind in "iuf" for array in arrays.values())
    assert all_ids(Vocabulary.from_arrays(arrays)) == all_ids(original)
    assert all_ids(pickle.loads(pickle.dumps(original))) == all_ids(original)


@pytest.mark.parametrize("values", [[7, "a"], [2**53 + 1, None], [2**70], [1, 2.5], ["a"], []])
def test_as_ids_keeps_each_id(values):
    assert list(map(repr, as_ids(values).tolist())) == list(map(repr, values))


def test_as_ids_keeps_integers_beside_a_gap():
    assert as_ids(pd.Series([2**53 + 1, None], dtype="Int64")).tolist() == [2**53 + 1, None]


@pytest.mark.parametrize(
    ("known", "new", "expected"),
    [
        ([5, 20], ["7", "5.0"], [5, 7, 20]),
        ([5, 20], ["007"], ["5", "20", "007"]),
        (["5.0", "20.0"], [5, 7], ["5.0", "7", "20.0"]),
        (np.int8([5, 20]), [300], [5, 20, 300]),
    ],
)
def test_including_keeps_the_type_of_the_ids_where_it_can(known, new, expected):
    wider, moved = vocabulary(known).including(as_ids(new))
    assert all_ids(wider) == expected
    assert moved.tolist() == wider.find(known).tolist()
