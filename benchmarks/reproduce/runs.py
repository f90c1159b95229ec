"""The jobs that train one model. Each returns a result for the store."""

from functools import lru_cache, partial
from types import SimpleNamespace

import numpy as np
import torch
from baselines import BASELINES
from baselines.method import Settings
from baselines.training import train_while_gaining

import purlrec
from reproduce.data import Dataset, positives
from reproduce.judging import GridRanker, Validation, figures_of
from reproduce.purl import PURL
from reproduce.store import Result

METHODS = BASELINES | {"PURL": PURL}

# A search compares close rivals, so it needs more held-out pairs than stopping does.
_SEARCH_SHARE = 0.2
_STOPPING_SHARE = 0.1

_validation = lru_cache(maxsize=6)(Validation)


def validate(
    dataset: Dataset, device: str, method: str, settings: Settings, most_epochs: int
) -> Result:
    """How well the settings do on held-out training pairs, and after how many epochs."""
    validation = _validation(dataset, _SEARCH_SHARE, 0, METHODS[method].needs_ratings, device)
    learner = METHODS[method](validation.feedback, settings, seed=0)
    best = train_while_gaining(learner, validation.judge, most_epochs)
    return {"merit": best.merit, "epochs": best.epochs}


def train_and_test(
    dataset: Dataset, device: str, method: str, settings: Settings, most_epochs: int, seed: int
) -> Result:
    """Each seed stops by a tenth of its own. The jobs below also do without that tenth."""
    validation = _validation(dataset, _STOPPING_SHARE, seed, METHODS[method].needs_ratings, device)
    learner = METHODS[method](validation.feedback, settings, seed)
    best = train_while_gaining(learner, validation.judge, most_epochs)
    result = figures_of(GridRanker(best.scores, dataset), dataset) | {"epochs": best.epochs}
    return result | learner.transport_report() if method == "PURL" else result


def fit_package(dataset: Dataset, device: str, settings: Settings, seed: int) -> Result:
    """`purlrec.PURL` as a user gets it. It chooses what is not given on its own folds."""
    device = device if settings.get("backbone") == "ncf" else "cpu"
    kept, held = map(positives, dataset.split(_STOPPING_SHARE, seed))
    model = purlrec.PURL(**settings, device=device, probabilities=False, seed=seed, threads=1)
    model.fit(dataset.matrix(kept))
    lists = partial(model.recommend_blocks, deny=held[["user", "item"]])
    figures = figures_of(SimpleNamespace(predict=model.predict, recommend_blocks=lists), dataset)
    return figures | {"prior": model.training_prior_, "device": device}


def rank_untrained(dataset: Dataset, device: str, method: str, seed: int) -> Result:
    """Random scores, or each item's count of positives with its ties broken at random."""
    scores = np.random.default_rng([seed, 1]).random(dataset.shape)
    if method == "popularity":
        kept, _ = dataset.split(_STOPPING_SHARE, seed)
        scores += dataset.matrix(positives(kept)).sum(axis=0)
    return figures_of(GridRanker(torch.as_tensor(scores), dataset), dataset)
