"""The jobs that train one model. Each returns a result for the store."""

from functools import cache

import numpy as np
import torch
from baselines import BASELINES
from baselines.feedback import Feedback
from baselines.method import Settings
from baselines.training import train, train_while_gaining

import purlrec
from reproduce.data import Dataset, positives
from reproduce.judging import GridRanker, Validation, feedback_of, figures_of
from reproduce.purl import PURL
from reproduce.store import Result

METHODS = BASELINES | {"PURL": PURL}

_validation = cache(Validation)


def validate(
    dataset: Dataset, device: str, method: str, settings: Settings, most_epochs: int
) -> Result:
    """How well the settings do on held-out training pairs, and after how many epochs."""
    validation = _validation(dataset, METHODS[method].needs_ratings, device)
    learner = METHODS[method](validation.feedback, settings, seed=0)
    merit, epochs = train_while_gaining(learner, validation.judge, most_epochs)
    return {"merit": merit, "epochs": epochs}


def train_and_test(
    dataset: Dataset, device: str, method: str, settings: Settings, epochs: int, seed: int
) -> Result:
    learner = train(METHODS[method](_all_feedback(dataset, device), settings, seed), epochs)
    result = figures_of(GridRanker(learner.scores(), dataset), dataset)
    return result | learner.transport_report() if method == "PURL" else result


def fit_package(dataset: Dataset, device: str, settings: Settings, seed: int) -> Result:
    """`purlrec.PURL` as a user gets it. It chooses what is not given on its own folds."""
    is_torch = settings.get("backbone") == "ncf"
    settings = settings | {"device": device} if is_torch else settings
    model = purlrec.PURL(**settings, probabilities=False, seed=seed, threads=1)
    model.fit(dataset.matrix(positives(dataset.train)))
    where = {} if is_torch else {"device": "cpu"}
    return figures_of(model, dataset) | {"prior": model.training_prior_} | where


def rank_untrained(dataset: Dataset, device: str, method: str, seed: int) -> Result:
    """Random scores, or each item's count of positives with its ties broken at random."""
    scores = np.random.default_rng(seed).random(dataset.shape)
    if method == "popularity":
        scores += dataset.matrix(positives(dataset.train)).sum(axis=0)
    return figures_of(GridRanker(torch.as_tensor(scores), dataset), dataset)


@cache
def _all_feedback(dataset: Dataset, device: str) -> Feedback:
    return feedback_of(dataset, dataset.train, device)
