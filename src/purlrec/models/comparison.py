"""Models side by side, always with popularity among them."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from typing import Any

import numpy as np

from purlrec.data.frames import make_frame
from purlrec.data.log import Log
from purlrec.data.reader import read
from purlrec.errors import InputError
from purlrec.evaluation.bootstrap import ndcg_intervals
from purlrec.evaluation.holdout import Holdout, make_holdout
from purlrec.evaluation.metrics import Accuracy
from purlrec.evaluation.protocols import measure
from purlrec.evaluation.splitting import Split, split_log
from purlrec.models.checks import check_whole
from purlrec.models.registry import DEFAULT_MODEL, make_model, model_class

BASELINE = "popularity"


def evaluate(
    log: Any,
    models: Any = None,
    *,
    test: Any = None,
    split: Split = None,
    repeats: bool = False,
    k: int = 10,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Any:
    """Fit each model and measure its top-k lists on pairs that it has not seen.

    Args:
        log: anything that `purlrec.read` takes. To use time, read it with `time_col` first.
        models: a model, its name, or a list of either. A model object is copied, not changed.
            Popularity is added if it is missing.
        test: held-out pairs. If they have a `label` column, each user's own pairs are ranked,
            not the whole catalogue.
        split: what to hold out of `log` if there is no `test`. "random" is a fifth of its pairs,
            "time" is the last fifth of its events, and a date is the events from then on. If not
            given, it is "time" for a log with times, and otherwise "random".
        repeats: whether items that the user has in training are listed, and count if logged again.
            It needs a log with times, and is passed to the models given by name that take it.
        k: the length of the lists.
        seed: for the random split, the intervals, and the models given by name.
        threads: for the models given by name.
        progress: passed to each model's `fit`.

    Returns:
        A frame with a row for each model, in the order given: `model`, `k`, `users` (how many
        were scored), `recall`, `precision`, `ndcg` and `coverage`; a 90% interval over users,
        `ndcg_low` and `ndcg_high`; NDCG less the best model's, `gap`, with `gap_low` and
        `gap_high`; and the shares of test ids that training lacks, `unseen_users` and
        `unseen_items`.
    """
    check_whole("k", k, least=1)
    check_whole("seed", seed, least=0)
    contenders = _contenders(models, repeats, seed=seed, threads=threads, probabilities=False)
    holdout = _holdout(read(log), test, split, repeats, seed)
    accuracies = [
        measure(model.fit(holdout.train, progress=progress), holdout, k) for model in contenders
    ]
    names = np.array([model.name for model in contenders])
    figures = _figures(accuracies, holdout, k, seed)
    return make_frame({"model": names, **figures}, holdout.train.frame_kind)


def _holdout(log: Log, test: Any, split: Split, repeats: bool, seed: int) -> Holdout:
    if test is not None and split is not None:
        raise InputError("test= and split= both choose the test pairs. Use one or the other.")
    if repeats:
        _check_repeats(log, split)
    if test is None:
        log, test = split_log(log, split, seed)
    return make_holdout(log, test, repeats)


def _check_repeats(log: Log, split: Split) -> None:
    if log.events is None:
        raise InputError(
            "--repeats needs times that differ, to tell a repeat from the first purchase. "
            "Name their column with --time-col (time_col= in `purlrec.read`)."
        )
    if split == "random":
        raise InputError(
            "A random split puts no pair on both sides, so it has no repeats to find. "
            "Split by time, or leave out --repeats."
        )


def _figures(
    accuracies: list[Accuracy], holdout: Holdout, k: int, seed: int
) -> dict[str, np.ndarray]:
    """The columns of numbers, with a row for each model."""
    ndcg = np.stack([accuracy.ndcg for accuracy in accuracies])
    models, users = ndcg.shape
    means = [accuracy.means() for accuracy in accuracies]
    return {
        "k": np.full(models, k),
        "users": np.full(models, users),
        **{metric: np.array([row[metric] for row in means]) for metric in means[0]},
        **ndcg_intervals(ndcg, seed),
        "unseen_users": np.full(models, holdout.unseen_users),
        "unseen_items": np.full(models, holdout.unseen_items),
    }


def _contenders(models: Any, repeats: bool, **settings: Any) -> list[Any]:
    if models is None:
        models = DEFAULT_MODEL
    if isinstance(models, str) or not isinstance(models, Sequence):
        models = [models]
    contenders = [_contender(model, repeats, settings) for model in models]
    if all(model.name != BASELINE for model in contenders):
        contenders.append(_contender(BASELINE, repeats, settings))
    return contenders


def _contender(model: Any, repeats: bool, settings: dict[str, Any]) -> Any:
    if model == BASELINE:
        # Its lists do not depend on the prior, so none need be estimated.
        return make_model(model, prior=1.0, **settings)
    if isinstance(model, str):
        if repeats and "repeats" in model_class(model)().get_params():
            return make_model(model, repeats=True, **settings)
        return make_model(model, **settings)
    if isinstance(model, type) or not hasattr(model, "recommend_blocks"):
        raise InputError(
            f"Cannot evaluate {model!r}. Give a model such as purlrec.PURL(), or a name such as "
            f"{DEFAULT_MODEL!r}. Held-out pairs go in test=."
        )
    return deepcopy(model)
