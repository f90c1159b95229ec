import numpy as np
import pandas as pd
import pytest

from purlrec import InputError, read
from purlrec.data.splits import fold_numbers, random_split


def test_folds_are_balanced_and_follow_the_seed():
    folds = fold_numbers(103, 5, seed=0)
    assert np.bincount(folds).tolist() == [21, 21, 21, 20, 20]
    assert np.array_equal(folds, fold_numbers(103, 5, seed=0))
    assert not np.array_equal(folds, fold_numbers(103, 5, seed=1))


def test_a_repeated_pair_falls_on_one_side_with_its_weight():
    events = pd.DataFrame([(n // 10, n % 10, 2) for n in range(50)] * 3)
    log = read(events, weight_col="2")
    train, test = random_split(log)
    assert (train.positives, test.positives) == (40, 10)
    assert np.array_equal((train.counts + test.counts).toarray(), log.counts.toarray())
    assert test.weights.tolist() == [6] * 10


def test_one_positive_cannot_be_split():
    with pytest.raises(InputError, match="too few"):
        random_split(read([("ann", "tea")]))
