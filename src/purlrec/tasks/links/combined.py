"""The default: boosted trees over a low-rank score, path counts and degrees."""

from functools import cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from threadpoolctl import ThreadpoolController

from purlrec.kernels.compiler import Floats
from purlrec.models.fitting import Fitting, Settings
from purlrec.scoring.scorer import Scorer
from purlrec.scoring.shortlist import Shortlist
from purlrec.tasks.links.candidates import candidate_pairs, node_blocks
from purlrec.tasks.links.examples import Examples, held_out_examples
from purlrec.tasks.links.features import pair_features
from purlrec.tasks.links.heuristics import NeighbourModel, resource_allocation
from purlrec.tasks.links.model import LinkModel
from purlrec.tasks.links.views import Views

_FEWEST_EXAMPLES = 100
_FALLBACK = NeighbourModel(resource_allocation)


class CombinedModel(LinkModel):
    """Its one setting is the trees, or None if there is too little to learn them from."""

    def choose_settings(self, fitting: Fitting) -> Settings:
        if fitting.search_folds:
            examples = held_out_examples(fitting)
            if np.bincount(examples.is_edge, minlength=2).min() >= _FEWEST_EXAMPLES:
                return {"trees": _grow_trees(examples, fitting.seed)}
        fitting.warn(
            "The graph is too small or too scattered to learn from held-out edges, so pairs are "
            "ranked by resource allocation. Learning needs a few hundred edges that form paths."
        )
        return {"trees": None}

    def train(self, adjacency: csr_array, settings: Settings, fitting: Fitting) -> Scorer:
        if settings["trees"] is None:
            return _FALLBACK.train(adjacency, {}, fitting)
        views = Views.of(adjacency, fitting)
        pairs, blocks = candidate_pairs(views, fitting.pool), node_blocks(views)

        def judge(rows: slice) -> Floats:
            return _chances(settings["trees"], pair_features(views, pairs, rows))

        scores = []
        for block_scores in fitting.pool.map(judge, blocks):
            scores.append(block_scores)
            fitting.report(len(scores), len(blocks))
        listed = csr_array((np.concatenate(scores), pairs.indices, pairs.indptr), shape=pairs.shape)
        both_ways = listed if views.directed else listed + listed.T
        return Shortlist(both_ways, views.out_degrees, views.in_degrees)


def _grow_trees(examples: Examples, seed: int) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier

    trees = HistGradientBoostingClassifier(
        max_iter=100,
        learning_rate=0.08,
        max_leaf_nodes=16,
        min_samples_leaf=50,
        l2_regularization=20,
        max_features=0.5,
        early_stopping=False,
        random_state=np.random.RandomState(np.random.MT19937(seed)),
    )
    with _one_openmp_thread():
        return trees.fit(examples.features, examples.is_edge, examples.weights)


def _chances(trees: Any, features: Floats) -> Floats:
    if len(features) == 0:
        return np.zeros(0, np.float32)
    with _one_openmp_thread():
        chances = trees.predict_proba(features)[:, 1]
    return np.maximum(chances.astype(np.float32), np.finfo(np.float32).tiny)


def _one_openmp_thread() -> Any:
    """The trees' own threads would ignore `threads`, and might change the order of sums."""
    return _openmp().limit(limits=1)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")
