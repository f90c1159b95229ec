"""The prior, from a pilot model that needs no prior itself: weighted least squares."""

import numpy as np
from scipy.sparse import csr_array

from purlrec.models.fitting import Fitting, Settings
from purlrec.models.folds import HELD_OUT_SHARE
from purlrec.models.search import Search, scaled
from purlrec.prior.ranks import label_rate
from purlrec.scoring.low_rank import LowRank
from purlrec.scoring.ranking import count_above, score_pairs
from purlrec.scoring.scorer import entry_rows
from purlrec.solvers.least_squares import LeastSquares

_RANK = 64
_SWEEPS = 6


def _train(log: csr_array, settings: Settings, fitting: Fitting) -> LowRank:
    solver = LeastSquares(log, _RANK, fitting.seed, fitting.pool)
    ridge = settings["shrinkage"] * fitting.noise_level * settings["weight"] ** 0.5
    for sweep in range(_SWEEPS):
        solver.sweep(settings["weight"], ridge)
        fitting.report(sweep + 1, _SWEEPS)
    return LowRank(solver.user_factors, solver.item_factors)


def pilot_prior(fitting: Fitting) -> float:
    search = Search(fitting, _train, stage="Estimating the prior")
    start = {"weight": 8.0, "shrinkage": 1.0}
    settings = search.climb(start, [scaled("shrinkage", 1.6), scaled("weight", 3)])
    users = np.sort(fitting.folds.shuffled_users[: 500_000_000 // fitting.log.shape[1]])
    count = fitting.folds.count_for(200_000)
    ranks = []
    for number in range(count):
        fold = fitting.folds[number]
        scorer = _train(fold.train, settings, fitting)
        held_out = fold.held_out[users]
        rows = users[entry_rows(held_out)]
        scores = score_pairs(scorer, fold.train, rows, held_out.indices, fitting.pool)
        cuts = np.sort(scores)[len(scores) // 2 :]
        ranks.append(count_above(scorer, fold.train, users, cuts, fitting.pool))
    return min(1.0, fitting.density / label_rate(np.concatenate(ranks), count, HELD_OUT_SHARE))
