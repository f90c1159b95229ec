"""Models side by side, always with popularity among them."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from numbers import Integral
from typing import Any

import numpy as np

from purlrec.data.frames import make_frame
from purlrec.data.reader import read
from purlrec.data.splits import random_split
from purlrec.errors import InputError
from purlrec.evaluation.holdout import make_holdout
from purlrec.evaluation.protocols import measure
from purlrec.models.registry import DEFAULT_MODEL, make_model

BASELINE = "popularity"


def evaluate(
    log: Any,
    models: Any = None,
    *,
    test: Any = None,
    k: int = 10,
    seed: int = 0,
    threads: int | None = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Any:
    """Fit each model and measure its top-k lists on pairs that it has not seen.

    Args:
        log: anything that `purlrec.read` takes.
        models: a model, its name, or a list of either. A model object is copied, not changed.
            Popularity is added if it is missing.
        test: held-out pairs. If they have a `label` column, each user's own pairs are ranked,
            not the whole catalogue. Without `test`, a random fifth of `log` is held out.
        k: the length of the lists.
        seed: for the random split, and for the models given by name.
        threads: for the models given by name.
        progress: passed to each model's `fit`.

    Returns:
        A frame with a row for each model, in the order given: `model`, `k`, `users` (how many
        were scored), `recall`, `precision`, `ndcg` and `coverage`.
    """
    _check_whole_number("k", k, least=1)
    _check_whole_number("seed", seed, least=0)
    contenders = _contenders(models, seed=seed, threads=threads, probabilities=False)
    train = read(log)
    if test is None:
        train, test = random_split(train, seed=seed)
    holdout = make_holdout(train, test)

    results = []
    for model in contenders:
        accuracy = measure(model.fit(train, progress=progress), holdout, k)
        results.append(
            {"model": model.name, "k": k, "users": len(accuracy.ndcg), **accuracy.means()}
        )
    columns = {name: np.array([result[name] for result in results]) for name in results[0]}
    return make_frame(columns, train.frame_kind)


def _check_whole_number(name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of {least} or more, not {value!r}.")


def _contenders(models: Any, **settings: Any) -> list[Any]:
    if models is None:
        models = DEFAULT_MODEL
    if isinstance(models, str) or not isinstance(models, Sequence):
        models = [models]
    contenders = [_contender(model, settings) for model in models]
    if all(model.name != BASELINE for model in contenders):
        contenders.append(_contender(BASELINE, settings))
    return contenders


def _contender(model: Any, settings: dict[str, Any]) -> Any:
    if model == BASELINE:
        # Its lists do not depend on the prior, so none need be estimated.
        return make_model(model, prior=1.0, **settings)
    if isinstance(model, str):
        return make_model(model, **settings)
    if isinstance(model, type) or not hasattr(model, "recommend_blocks"):
        raise InputError(
            f"Cannot evaluate {model!r}. Give a model such as purlrec.PURL(), or a name such as "
            f"{DEFAULT_MODEL!r}. Held-out pairs go in test=."
        )
    return deepcopy(model)
