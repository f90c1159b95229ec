"""The gate of `fit --like`: the new model's accuracy against earlier fits', and what alarms do.

The earlier model has seen most of today's held-out positives, and would win any contest on them.
So each model is judged on positives held out of its own log, and keeps that figure for the next.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from purlrec.checks import check_flag
from purlrec.data.log import Log
from purlrec.data.train_data import TrainData
from purlrec.errors import GateError, InputError, warn
from purlrec.models.log_alarms import CHECK_THE_LOG, START_AFRESH, shuffle_alarms
from purlrec.models.records import FitFigures, comparable, with_fit
from purlrec.models.state import ModelState
from purlrec.training.accuracy import Accuracy
from purlrec.training.context import Budget, Record, TrainContext
from purlrec.training.folds import RandomFolds
from purlrec.training.trainer import Trainer

# A fall must be this many standard errors, which luck gives one night in 700, and this share.
_ERRORS, _LEAST_FALL = 3, 0.1
# One period is harder to foresee than another, for popularity too.
_LEAST_FALL_BY_TIME, _FALL_IN_ANY_PERIOD = 0.2, 0.5


def check_gate(gate: bool | None, has_like: bool) -> None:
    if gate is not None:
        check_flag("gate", gate)
    if gate and not has_like:
        raise InputError("--gate compares the new model with an earlier one. Name it with --like.")


def compared(
    state: ModelState, log: Log, earlier: ModelState, alarms: list[str], gate: bool
) -> ModelState:
    """The new state, with the earlier fits' figures before its own, and a warning for each alarm.

    `alarms` are those of `log_alarms`, which the user has heard already.
    """
    (own,), fits = state.fits, earlier.fits or [FitFigures(earlier.interactions.nnz, None)]
    before = comparable(fits, own.accuracy)
    found = _accuracy_alarms(own.accuracy, before, by_time=state.time is not None)
    found += [] if alarms else shuffle_alarms(log, earlier)
    raise_or_warn(found, gate)
    if gate and not before:
        warn("The gate checked the log, but not the accuracy: the earlier model has no figure.")
    return replace(state, fits=with_fit(fits, own), warnings=[*alarms, *found, *state.warnings])


def raise_or_warn(alarms: list[str], gate: bool) -> None:
    if gate and alarms:
        reasons = "".join(f"\n- {alarm}" for alarm in alarms)
        raise GateError(
            f"The gate stopped this fit, and nothing was replaced.{reasons}\n"
            "To accept such a change, fit once without --gate."
        )
    for alarm in alarms:
        warn(alarm)


def with_own_accuracy(
    earlier: ModelState, trainer: Trainer[Any], state: ModelState, context: TrainContext
) -> ModelState:
    """The earlier model with a figure that the new `state`'s can be held against.

    If its file has none, or one for another horizon, it is fitted again to the log that it keeps.
    """
    wanted = state.fits[-1].accuracy
    if wanted is None or comparable(earlier.fits, wanted):
        return earlier
    if earlier.stored is None and earlier.time is not None:
        found = _from_the_search(earlier, wanted)
    else:
        found = _measured_again(earlier, trainer, context)
    return replace(earlier, fits=[*earlier.fits[:-1], FitFigures(earlier.interactions.nnz, found)])


def _measured_again(
    earlier: ModelState, trainer: Trainer[Any], context: TrainContext
) -> Accuracy | None:
    data = earlier.data
    if earlier.stored is not None:
        features = {"user_features": data.user_features, "item_features": data.item_features}
        data = replace(TrainData.of(earlier.log(), earlier.interactions), **features)
    quiet = replace(context, record=Record(), budget=Budget(), is_silent=True).on_log_of(data.shape)
    trainer.fit(RandomFolds(data, context.seed), earlier.estimate, earlier.parameters, True, quiet)
    return Accuracy.pooled(quiet.record.held_out)


def _from_the_search(earlier: ModelState, wanted: Accuracy) -> Accuracy | None:
    """A file of format 1 kept no times, but it kept what its search found on its windows."""
    assert earlier.time is not None
    if "combined" not in (found := earlier.accuracy):
        return None
    return replace(
        wanted, ndcg=found["combined"], popularity=found["popularity"], days=earlier.time.window
    )


def _accuracy_alarms(own: Accuracy | None, before: list[Accuracy], by_time: bool) -> list[str]:
    """Against the last fit. Then, for a slow decay, against the first and the median one."""
    if not before:
        return []
    if own is None:
        return [
            "Accuracy could not be measured on this log, as it could on the earlier model's. "
            f"{CHECK_THE_LOG}"
        ]
    now = f"{own.ndcg:.3f}, beside popularity's {own.popularity:.3f}"
    if _has_fallen(own, last := before[-1], by_time):
        return [
            f"Accuracy has clearly fallen: held-out NDCG@20 is {now}. The earlier model had "
            f"{last.ndcg:.3f}, beside {last.popularity:.3f}. {CHECK_THE_LOG}"
        ]
    for usual in before[0], sorted(before, key=lambda one: one.ndcg)[(len(before) - 1) // 2]:
        if _has_fallen(own, usual, by_time):
            return [
                f"Accuracy has clearly fallen over several fits: held-out NDCG@20 is {now}. It "
                f"used to be {usual.ndcg:.3f}, beside {usual.popularity:.3f}. {START_AFRESH}"
            ]
    return []


def _has_fallen(own: Accuracy, before: Accuracy, by_time: bool) -> bool:
    if before.ndcg - own.ndcg <= _ERRORS * np.hypot(own.error, before.error):
        return False
    fall = 1 - own.ndcg / before.ndcg
    if not by_time:
        return fall > _LEAST_FALL
    has_lost_lead = own.lift < (1 - _LEAST_FALL) * before.lift
    return fall > (_LEAST_FALL_BY_TIME if has_lost_lead else _FALL_IN_ANY_PERIOD)
