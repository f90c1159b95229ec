"""The prior of a fit: the given one, that of labels or of repeats, or a pilot model's under SCAR.

The pilot is BiasMC, tuned to rank well, which needs no prior itself. It is cross-fitted, and
`pu/prior.py` reads the prior from where its held-out positives rank.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from purlrec.arrays import Floats, Ints
from purlrec.data.labels import Labels
from purlrec.kernels.pool import Pool
from purlrec.pu.forecast import forecast_new_pairs
from purlrec.pu.prior import (
    FITTED_SHARE,
    NO_REPEATS,
    ROUGH_RATES,
    SOURCES_DIFFER,
    PriorEstimate,
    from_hits,
    from_labels,
    from_repeats,
    with_range,
    within_rated,
)
from purlrec.pu.ranks import Hits
from purlrec.pu.rated import purity, rated_share
from purlrec.pu.recapture import Recapture, recapture
from purlrec.pu.sightings import Sightings
from purlrec.scoring.base import Scorer
from purlrec.scoring.graph import without_loops
from purlrec.scoring.ranking import unlogged_sketches
from purlrec.trainers.completion import BiasMCTrainer, BiasParameters, Engine, run_als
from purlrec.training.context import Budget, Record, TrainContext
from purlrec.training.folds import HELD_OUT_SHARE, Fold, RandomFolds, Validation
from purlrec.training.search import Search

PILOT_RANK = 64

_ENOUGH_HITS = 200_000
_ENOUGH_PAIRS_BY_DAY = 1_000_000
_MOST_CELLS = 1_300_000_000
# The rare items are those with this share of the hits. Half would take in some favoured ones.
_RARE_SHARE = 0.25
# As a share of the hits.
_VERY_TOP = 0.03
_SHARE_OF_BUDGET = 0.15
_STAGE = "Estimating the prior"
_REMEDY = "To know better, label pairs from `purlrec sample` and pass them as --labels."
_GRAPH_REMEDY = "Check some of the links by hand, and pass --prior if you know it."


def pilot_estimate(
    folds: RandomFolds,
    context: TrainContext,
    engine: Engine = run_als,
    parameters: BiasParameters | None = None,
) -> PriorEstimate:
    """From the log alone. The pilot's `parameters` are searched if they are not given."""
    shape, data = folds.shape, folds.data
    hits, top_purity = pilot_hits(folds, context, engine, parameters)
    rated = data.signed.nnz / (shape.users * shape.items)
    uniform = from_hits(
        *hits, HELD_OUT_SHARE, shape.density, (shape.users, shape.items), top_purity, rated
    )
    estimate = with_range(uniform, data.interactions)
    if data.negatives is None:
        return estimate
    return within_rated(estimate, rated_share(data.interactions, data.negatives))


def find_prior(
    folds: RandomFolds,
    context: TrainContext,
    given: float | None = None,
    labels: Labels | None = None,
    pilot: Callable[[RandomFolds, TrainContext], PriorEstimate] | None = None,
    *,
    sightings: Sightings | None = None,
    warns: bool = True,
    trains: bool = True,
    corrects: bool = True,
) -> PriorEstimate:
    """The estimate from the best evidence at hand. Its warnings are raised and recorded.

    At most one of them is a doubt of the prior: the gravest for the output at hand.

    Args:
        pilot: Stands in for the usual one.
        sightings: Of the pairs of `folds`. An undirected graph has each pair in both directions.
        warns: Whether an output rests on the prior. If none does, doubts of it are dropped.
        trains: Whether `working_prior` is needed. If not, repeats spare the pilot.
        corrects: Whether the probabilities will follow the label rates that sources give.
    """
    density, grid = folds.shape.density, (folds.shape.users, folds.shape.items)
    gives_rates = trains and sightings is not None and sightings.unit == "source"
    needs_repeats = sightings is not None and (gives_rates or (given is None and labels is None))
    found = _recapture(sightings, folds) if sightings and needs_repeats else None

    if given is not None:
        estimate = PriorEstimate(given, (given, given), density, *grid, "given")
    elif labels is not None:
        negatives = 0 if folds.data.negatives is None else folds.data.negatives.nnz
        estimate = from_labels(labels.labels, labels.weights, density, grid, labels.rows, negatives)
    elif found is None:
        estimate = (pilot or pilot_estimate)(folds, context)
    else:
        estimate = from_repeats(found, density, grid)
        if trains:
            uniform = (pilot or pilot_estimate)(folds, context)
            estimate = _for_training(estimate, uniform, gives_rates)

    of_repeats = [NO_REPEATS] if found is None and needs_repeats else []
    if gives_rates and found is not None:
        estimate = replace(estimate, rates=found.rates(estimate.label_rate))
        if found.sources_differ or (corrects and estimate.is_floor):
            of_repeats = [SOURCES_DIFFER if found.sources_differ else ROUGH_RATES]
    remedy = _GRAPH_REMEDY if folds.data.graph else _REMEDY
    if labels is None:
        doubts = [f"{doubt} {remedy}" for doubt in of_repeats or estimate.warnings]
    else:  # The prior rests on them, and they are the remedy for any doubt of the repeats.
        doubts = [f"{doubt} {remedy}" for doubt in estimate.warnings] or of_repeats
    warnings = (labels.warnings if labels else []) + (doubts if warns else [])
    for message in warnings:
        context.warn(message)
    if forecast := forecast_new_pairs(sightings, context.seed, folds.data.graph == "undirected"):
        estimate = replace(estimate, forecast=forecast.points, forecast_test=forecast.test)
    return replace(estimate, warnings=warnings, graph=folds.data.graph)


def _recapture(sightings: Sightings, folds: RandomFolds) -> Recapture | None:
    """Days and baskets give only a total, for which a sample of the users will do."""
    is_symmetric, pairs = folds.data.graph == "undirected", sightings.pairs
    if sightings.unit != "source" and pairs.nnz > _ENOUGH_PAIRS_BY_DAY and not is_symmetric:
        users = folds.shuffled_users[: pairs.shape[0] * _ENOUGH_PAIRS_BY_DAY // pairs.nnz + 1]
        sightings = sightings.of_users(np.sort(users))
    return recapture(sightings, is_symmetric)


def _for_training(
    estimate: PriorEstimate, uniform: PriorEstimate, gives_rates: bool
) -> PriorEstimate:
    """Give an estimate from repeats the one number that training and calibration use.

    They need the label rate at the top of the lists, which the pilot measures. The mean rate of a
    long tail is far lower, and would put every listed pair's probability at its cap.
    """
    if not gives_rates:
        return replace(estimate, uniform_prior=uniform.prior, warnings=uniform.warnings)
    # A pilot whose top is not all positive reads too low a rate there. A known total shows that.
    most = 1.0 if estimate.is_floor else estimate.prior
    return replace(estimate, uniform_prior=min(uniform.prior, most))


def tune_pilot(
    folds: RandomFolds, context: TrainContext, engine: Engine = run_als
) -> BiasParameters:
    shape = folds.shape
    trainer = BiasMCTrainer(rank=min(PILOT_RANK, shape.users, shape.items), engine=engine)
    # On millions of rows the first guess is near the peak, and a try is dear.
    validation = Validation(folds, given_folds=[] if folds.is_sampled else None)
    return trainer.ascend(Search.of(trainer, validation, context, _STAGE), shape)


def pilot_hits(
    folds: RandomFolds,
    context: TrainContext,
    engine: Engine = run_als,
    parameters: BiasParameters | None = None,
) -> tuple[tuple[Hits, Hits, Hits], float]:
    """Cross-fitted hits among all items, popular ones and rare ones; and the purity of the top.

    Ranks are exact only as far down as the prior's estimate reads them.
    """
    # The prior counts cells, so it must not depend on a model's use of weights.
    # Nor does the pilot see the negatives, which can then all test its ranking.
    folds, negatives = folds.unweighted(), folds.data.negatives
    context = replace(
        context, budget=Budget(_SHARE_OF_BUDGET * context.budget.seconds), record=Record()
    )
    parameters = parameters or tune_pilot(folds, context, engine)
    count, users = folds.plan(_ENOUGH_HITS, 10 * context.budget.cells(_MOST_CELLS // 10))

    def ranks_in(number: int, context: TrainContext) -> tuple[list[tuple[Floats, float]], Floats]:
        fold = folds[number]
        scorer = without_loops(engine(fold.train, parameters, context, None), fold.train)
        rated = (
            np.zeros(2)
            if negatives is None
            else _rated_at_top(scorer, fold, negatives, users, context.pool)
        )
        return _rank_held_out(scorer, fold, users, context.pool), rated

    by_fold, rated = zip(
        *context.at(_STAGE).map(ranks_in, range(count), optional=True), strict=True
    )
    everything, popular, rare = (
        Hits.pooled(*zip(*group, strict=True)) for group in zip(*by_fold, strict=True)
    )
    if folds.data.graph == "undirected":
        everything, popular, rare = everything.halved(), popular.halved(), rare.halved()
    return (everything, popular, rare), 1.0 if negatives is None else purity(*np.sum(rated, axis=0))


def _rated_at_top(
    scorer: Scorer, fold: Fold, negatives: csr_array, users: Ints, pool: Pool
) -> Floats:
    """The held-out positives at the very top, and the negatives there, scaled to the same share."""
    scores = fold.held_out_scores(scorer, users, pool)[0]
    if not len(scores):
        return np.zeros(2)
    floor = np.quantile(scores, 1 - _VERY_TOP)
    of_negatives = replace(fold, held_out=negatives).held_out_scores(scorer, users, pool)[0]
    return np.array([np.sum(scores > floor), HELD_OUT_SHARE * np.sum(of_negatives > floor)])


def _rank_held_out(
    scorer: Scorer, fold: Fold, users: Ints, pool: Pool
) -> list[tuple[Floats, float]]:
    """The ranks, and the number of untrained cells, for all items, popular ones and rare ones."""
    scores, items = fold.held_out_scores(scorer, users, pool)
    counts, trained = fold.train.item_counts, fold.train.interactions
    is_popular = counts > (np.quantile(counts[items], _RARE_SHARE) if len(items) else 0)
    groups = [is_popular, ~is_popular]

    tops = [np.quantile(scores[g[items]], 1 - 1.5 * FITTED_SHARE) for g in groups if g[items].any()]
    floor = float(min(tops, default=np.inf))
    popular, rare = unlogged_sketches(scorer, trained, users, pool, floor, groups)
    trained_items = trained[users].indices
    results = []
    for sketch, group in zip(
        [popular.joined(rare), popular, rare], [is_popular | ~is_popular, *groups], strict=True
    ):
        cells = len(users) * float(group.sum()) - float(group[trained_items].sum())
        of_group = scores[group[items]]
        ranks = sketch.ranks(of_group[of_group > floor])
        results.append((np.append(ranks, np.full(len(of_group) - len(ranks), cells)), cells))
    return results
