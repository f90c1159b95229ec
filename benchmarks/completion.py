"""ShiftMC and BiasMC on generated matrices: the paper's synthetic experiments, and one more."""

import numpy as np
import pandas as pd
from planted import logged, thresholded
from report import print_header, print_row

from purlrec import BiasMC, ShiftMC

SEEDS = range(3)


def all_scores(model, log):
    users, items = np.indices(log.shape).reshape(2, -1)
    table = model.fit(log).predict(pd.DataFrame({"user": users, "item": items}))
    return table["score"].to_numpy().reshape(log.shape)


def squared_error(model, log, matrix):
    return ((all_scores(model, log) - matrix) ** 2).mean()


def wrong_cells(model, log, truth):
    return ((all_scores(model, log) > 0.5) != truth).mean()


def paper_errors(size, seed):
    """A rank-10 matrix with values from 0 to 1, of whose ones the log shows a tenth."""
    random = np.random.default_rng(seed)
    matrix = random.random((size, 10)) @ random.random((10, size))
    matrix = (matrix - matrix.min()) / np.ptp(matrix)

    drawn = logged(random, random.random(matrix.shape) < matrix, 0.1)
    # A prior just above the density says that nothing is hidden, so the target is not shifted.
    priors = drawn.prior, drawn.log.mean() * 1.0001
    errors = [squared_error(ShiftMC(prior=prior), drawn.log, matrix) for prior in priors]

    truth, log = logged(random, matrix > np.median(matrix), 0.1)
    theory = BiasMC(prior=0.5)
    errors.append(wrong_cells(theory, log, truth))
    shared = {name: theory.settings_[name] for name in ("rank", "penalty")}
    others = (BiasMC(prior=0.5, alpha=alpha, **shared) for alpha in (0.98, 0.9, 0.5))
    return errors + [wrong_cells(model, log, truth) for model in others]


def rank_five_errors(seed):
    random = np.random.default_rng(seed)
    truth, log = logged(random, thresholded(random, 0.2, rank=5, shape=(700, 500)), 0.3)
    return [
        squared_error(ShiftMC(prior=0.2), log, truth),
        squared_error(ShiftMC(prior=0.2, solver="bounded"), log, truth),
        wrong_cells(BiasMC(prior=0.2), log, truth),
        (log.toarray() != truth).mean(),
    ]


if __name__ == "__main__":
    alphas = [f"BiasMC, α = {alpha}" for alpha in (0.95, 0.98, 0.9, 0.5)]
    print_header("The paper's experiments", "n", "ShiftMC", "unshifted", *alphas)
    for size in (100, 200, 400, 800, 1600):
        print_row(size, *np.mean([paper_errors(size, seed) for seed in SEEDS], axis=0))
    print_header("Rank 5, 700 × 500", "ShiftMC", "ShiftMC, bounded", "BiasMC", "the log itself")
    print_row(*np.mean([rank_five_errors(seed) for seed in SEEDS], axis=0))
