"""Other people's models, tuned as a careful user would tune them.

    peer = Ease().fit(holdout.train)
    measure(peer, holdout, k=20), peer.settings_, peer.seconds_

`purlrec.evaluate` takes them too. `ImplicitAls` needs `pip install ".[benchmark]"`.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.linalg import get_lapack_funcs
from scipy.sparse import csr_array, csr_matrix, diags_array, vstack
from threadpoolctl import threadpool_limits

from purlrec import Log
from purlrec.data.train_data import TrainData
from purlrec.kernels.pool import Pool, even_blocks
from purlrec.scoring.base import Queries, Scorer
from purlrec.scoring.factors import LowRank
from purlrec.scoring.ranking import open_scores, score_pairs, top_k, user_blocks
from purlrec.training.folds import RandomFolds

Settings = dict[str, Any]
Grid = dict[str, tuple[Any, ...]]
Judge = Callable[[Scorer], float]

EASE_MOST_ITEMS = 20_000
_ITEMS_PER_BLOCK = 1000


@dataclass(frozen=True)
class Lister:
    """A Scorer with the two verbs that `measure` asks of a model."""

    scorer: Scorer
    log: Log

    def recommend_blocks(
        self, users: Any, k: int, *, include_seen: bool = False
    ) -> Iterator[pd.DataFrame]:
        log, rows = self.log, self.log.users.find(users)
        for block in user_blocks(len(rows), len(log.items)):
            queries = Queries.of(binary(log), rows[block])
            if include_seen:
                lists = top_k(self.scorer.scores(queries), k)
            else:
                lists = top_k(open_scores(self.scorer, queries), k)
            user, item = log.users.take(queries.rows[lists.positions]), log.items.take(lists.items)
            yield pd.DataFrame({"user": user, "item": item, "rank": lists.ranks + 1})

    def predict(self, pairs: pd.DataFrame) -> pd.DataFrame:
        rows, items = self.log.users.find(pairs["user"]), self.log.items.find(pairs["item"])
        with Pool(None) as pool:
            return pairs.assign(score=score_pairs(self.scorer, binary(self.log), rows, items, pool))


class Peer(ABC):
    """Searches its grids on held-out positives, and then refits on the whole log."""

    name: str
    start: Settings
    grids: tuple[Grid, ...]
    """Searched in turn, each with the best settings so far. Their product would take hours."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def can_fit(self, log: Log) -> bool:
        return True

    def fit(self, log: Log, progress: Any = None) -> Self:
        """Sets `settings_`, and `seconds_` for the search and the refit together."""
        if not self.can_fit(log):
            raise ValueError(f"{self.name} cannot fit {log} in memory. Ask `can_fit` first.")
        started = time.perf_counter()
        self.settings_ = self._search(*self._validation(log))
        self._lister = Lister(self._train(log, **self.settings_), log)
        self.seconds_ = time.perf_counter() - started
        return self

    def recommend_blocks(
        self, users: Any, k: int, *, include_seen: bool = False
    ) -> Iterator[pd.DataFrame]:
        return self._lister.recommend_blocks(users, k, include_seen=include_seen)

    def predict(self, pairs: pd.DataFrame) -> pd.DataFrame:
        return self._lister.predict(pairs)

    @abstractmethod
    def _train(self, log: Log, **settings: Any) -> Scorer: ...

    def _validation(self, log: Log) -> tuple[Log, Judge]:
        """The fold on which our own models choose their settings."""
        fold = RandomFolds(TrainData(binary(log)), self.seed)[0]

        def judge(scorer: Scorer) -> float:
            with Pool(None) as pool:
                return fold.ndcg(scorer, pool)

        return replace(log, counts=fold.train.interactions, weights=None, events=None), judge

    def _search(self, train: Log, judge: Judge) -> Settings:
        best, tried = self.start, []
        for grid in self.grids:
            for values in product(*grid.values()):
                settings = best | dict(zip(grid, values, strict=True))
                if all(settings != earlier for _, earlier in tried):
                    tried.append((judge(self._train(train, **settings)), settings))
            _, best = max(tried, key=lambda trial: trial[0])
        return best


@dataclass(frozen=True, eq=False)
class ItemWeights(Scorer):
    """An item's score is the sum of its weights from the user's items."""

    weights: np.ndarray | csr_array

    def scores(self, queries: Queries) -> np.ndarray:
        scores = queries.history @ self.weights
        return scores if isinstance(scores, np.ndarray) else scores.toarray()


class ImplicitAls(Peer):
    """Weighted least squares (Hu, Koren and Volinsky 2008), from the `implicit` library."""

    name = "`implicit`"

    def __init__(self, seed: int = 0) -> None:
        super().__init__(seed)
        self.start = {"factors": 64}
        self.grids = (
            {"regularization": (3.0, 10.0, 30.0, 100.0), "alpha": (2.0, 8.0, 32.0)},
            {"factors": (8, 32, 128, 256)},
        )

    def _train(self, log: Log, **settings: Any) -> Scorer:
        from implicit.cpu.als import AlternatingLeastSquares

        # It has threads of its own, and asks for BLAS to have one.
        with threadpool_limits(1, "blas"):
            model = AlternatingLeastSquares(random_state=self.seed, **settings)
            model.fit(csr_matrix(binary(log)), show_progress=False)
        return LowRank(model.user_factors, model.item_factors)


class ItemNeighbours(Peer):
    """weight(i → j) = Σ_u a_ui · a_uj / (n_i^source · n_u^user · n_j^target), for i's strongest j.

    The powers of the degrees n give the cosine at (½, 0, ½), and RP³β (Paudel et al. 2016) at
    (1, 1, β). The cosine alone is far weaker on large logs.
    """

    name = "item neighbours"

    def __init__(self, seed: int = 0) -> None:
        super().__init__(seed)
        self.start = {"source": 0.5, "user": 0.5, "target": 0.3, "neighbours": 200}
        self.grids = (
            {"target": (0.0, 0.15, 0.3, 0.5)},
            {"source": (0.25, 0.5, 0.75, 1.0)},
            {"user": (0.0, 0.5, 1.0)},
            {"neighbours": (50, 200, 800)},
            {"target": (0.0, 0.15, 0.3, 0.4, 0.5)},
        )

    def _train(self, log: Log, **settings: Any) -> Scorer:
        matrix = binary(log)

        def damping(axis: int, side: str) -> csr_array:
            return diags_array(matrix.sum(axis=axis).clip(min=1) ** -settings[side])

        by_item = (damping(0, "source") @ matrix.T).tocsr()
        by_user = (damping(1, "user") @ matrix @ damping(0, "target")).tocsr()

        def weights(block: slice) -> csr_array:
            return _strongest(by_item[block] @ by_user, block.start, settings["neighbours"])

        with Pool(None) as pool:
            blocks = pool.map(weights, even_blocks(len(log.items), _ITEMS_PER_BLOCK))
            return ItemWeights(vstack(list(blocks), format="csr"))


class Ease(Peer):
    """Steck 2019: B = I − P / diag(P), where P = (XᵀX + penalty · I)⁻¹."""

    name = "EASE"

    def __init__(self, seed: int = 0) -> None:
        super().__init__(seed)
        self.start = {}
        self.grids = ({"penalty": (20.0, 60.0, 150.0, 400.0, 1500.0, 10_000.0)},)

    def can_fit(self, log: Log) -> bool:
        return len(log.items) <= EASE_MOST_ITEMS

    def _train(self, log: Log, **settings: Any) -> Scorer:
        return ItemWeights(ease_weights(binary(log), settings["penalty"]))


def ease_weights(matrix: csr_array, penalty: float) -> np.ndarray:
    gram = (matrix.T @ matrix).toarray(order="F")
    gram[np.diag_indices_from(gram)] += penalty
    weights = _invert_in_place(gram)
    weights /= -weights.diagonal().copy()
    np.fill_diagonal(weights, 0)
    return weights


def tuned_peers(log: Log, seed: int) -> list[Peer]:
    """The peers that can fit this log."""
    peers = (kind(seed) for kind in (ImplicitAls, ItemNeighbours, Ease))
    return [peer for peer in peers if peer.can_fit(log)]


def binary(log: Log) -> csr_array:
    """1 for each logged pair."""
    counts = log.counts
    return csr_array((np.ones_like(counts.data), counts.indices, counts.indptr), shape=log.shape)


def _strongest(weights: csr_array, first_item: int, neighbours: int) -> csr_array:
    """The largest weights in each row of a block, other than an item's own."""
    for row in range(weights.shape[0]):
        entries = slice(weights.indptr[row], weights.indptr[row + 1])
        own = weights.data[entries]
        own[weights.indices[entries] == first_item + row] = 0
        if len(own) > neighbours:
            own[np.argpartition(own, -neighbours)[:-neighbours]] = 0
    weights.eliminate_zeros()
    return weights.copy()


def _invert_in_place(gram: np.ndarray) -> np.ndarray:
    """The inverse, by Cholesky, of a matrix in Fortran order. At 20,000 items a copy is 1.6 GB."""
    factorise, invert = get_lapack_funcs(("potrf", "potri"), (gram,))
    factor, failed = factorise(gram, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The Gram matrix is not positive definite in float32.")
    inverse = invert(factor, overwrite_c=True)[0].T
    for row in range(len(inverse)):
        inverse[:row, row] = inverse[row, :row]
    return inverse
