"""Random splits of a log's distinct pairs, so that no pair falls on both sides."""

import numpy as np

from purlrec.data.log import Log
from purlrec.errors import InputError

Seed = int | np.random.SeedSequence | np.random.Generator


def fold_numbers(positives: int, folds: int, seed: Seed) -> np.ndarray:
    """A random fold for each positive. The folds' sizes differ by at most one."""
    numbers = np.resize(np.arange(folds, dtype=np.int8), positives)
    np.random.default_rng(seed).shuffle(numbers)
    return numbers


def random_split(log: Log, test_share: float = 0.2, seed: Seed = 0) -> tuple[Log, Log]:
    """A training log and a test log on the same grid, each with at least one positive."""
    if not 0 < test_share < 1:
        raise InputError(f"The test share is {test_share}. Give one between 0 and 1, such as 0.2.")
    if log.positives < 2:
        raise InputError(f"{log.account.source} has too few positives to split. Give at least two.")
    test_size = min(max(round(test_share * log.positives), 1), log.positives - 1)
    in_test = np.arange(log.positives) < test_size
    np.random.default_rng(seed).shuffle(in_test)
    return log.select(~in_test), log.select(in_test)
