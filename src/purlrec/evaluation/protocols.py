"""The two ways to test a fitted model: on the whole catalogue, or on each user's labelled pairs."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import pandas as pd

from purlrec.evaluation.holdout import Holdout
from purlrec.evaluation.metrics import Accuracy, Listed, accuracy_of


class Ranker(Protocol):
    """What a fitted model needs to be tested. Its results are frames of any kind."""

    def recommend_blocks(self, users: Any, k: int, *, include_seen: bool) -> Iterator[Any]: ...

    def predict(self, pairs: Any) -> Any: ...


def measure(model: Ranker, holdout: Holdout, k: int, protocol: str = "default") -> Accuracy:
    """The accuracy at k of a model that was fitted to `holdout.train`.

    Under the "paper" protocol, a test user with no positive counts too, with an NDCG of 1.
    """
    if protocol != holdout.protocol:
        raise ValueError(f"The holdout is for the {holdout.protocol} protocol, not {protocol!r}.")
    blocks, catalogue = ranked_lists(model, holdout, k), len(holdout.train.items)
    return accuracy_of(blocks, holdout.truth_sizes(), catalogue, k, holdout.scored_rows())


def ranked_lists(model: Ranker, holdout: Holdout, k: int) -> Iterator[Listed]:
    """The lists that `measure` scores, in blocks."""
    if holdout.candidates is None:
        return _rank_catalogue(model, holdout, k)
    return _rank_candidates(model, holdout, holdout.candidates, k)


def _rank_catalogue(model: Ranker, holdout: Holdout, k: int) -> Iterator[Listed]:
    train = holdout.train
    test_users = train.users.take(np.flatnonzero(holdout.truth_sizes()))
    for block in model.recommend_blocks(test_users, k, include_seen=holdout.repeats):
        rows, columns = train.users.find(block["user"]), train.items.find(block["item"])
        yield Listed(rows, columns, np.asarray(block["rank"]), holdout.is_positive(rows, columns))


def _rank_candidates(
    model: Ranker, holdout: Holdout, candidates: np.ndarray, k: int
) -> Iterator[Listed]:
    rows, columns = np.divmod(candidates, holdout.width)
    # The sort is stable and the candidates are in order, so ties go to the lower column.
    best_first = np.lexsort((-_scores(model, holdout, rows, columns), rows))
    rows, columns = rows[best_first], columns[best_first]
    ranks = 1 + np.arange(len(rows)) - np.searchsorted(rows, rows)
    top = ranks <= k
    yield Listed(rows[top], columns[top], ranks[top], holdout.is_positive(rows[top], columns[top]))


def _scores(model: Ranker, holdout: Holdout, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The model's scores, with items that training lacks placed last."""
    train = holdout.train
    known = columns < len(train.items)
    scores = np.full(len(rows), -np.inf)
    if known.any():
        pairs = {"user": train.users.take(rows[known]), "item": train.items.take(columns[known])}
        scores[known] = np.asarray(model.predict(pd.DataFrame(pairs))["score"])
    return scores
