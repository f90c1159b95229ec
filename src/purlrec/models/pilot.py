"""The prior, from a pilot model that needs no prior itself: weighted least squares."""

import numpy as np

from purlrec.models.completion import choose_biased, train_biased
from purlrec.models.fitting import Fitting
from purlrec.models.folds import HELD_OUT_SHARE
from purlrec.models.search import Search
from purlrec.prior.ranks import label_rate
from purlrec.scoring.ranking import count_above, score_pairs
from purlrec.scoring.scorer import entry_rows

_RANK = 64


def pilot_prior(fitting: Fitting) -> float:
    search = Search(fitting, train_biased, stage="Estimating the prior")
    settings = choose_biased(search, fitting, min(_RANK, *fitting.log.shape), None, None)
    users = np.sort(fitting.folds.shuffled_users[: 500_000_000 // fitting.log.shape[1]])
    count = fitting.folds.count_for(200_000)
    ranks = []
    for number in range(count):
        fold = fitting.folds[number]
        scorer = fitting.ranker(train_biased(fold.train, settings, fitting))
        held_out = fold.held_out[users]
        rows = users[entry_rows(held_out)]
        scores = score_pairs(scorer, fold.train, rows, held_out.indices, fitting.pool)
        cuts = np.sort(scores)[len(scores) // 2 :]
        ranks.append(count_above(scorer, fold.train, users, cuts, fitting.pool))
    return min(1.0, fitting.density / label_rate(np.concatenate(ranks), count, HELD_OUT_SHARE))
