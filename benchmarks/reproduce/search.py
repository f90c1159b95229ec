"""Choosing each method's settings on validation data, and then testing them with every seed."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

import numpy as np
from baselines.feedback import LOGGED_SHARE_OF_BATCH, RATED_SHARE_OF_BATCH
from baselines.method import Settings

from reproduce.data import Dataset, positives
from reproduce.lab import Job, Lab
from reproduce.runs import METHODS, train_and_test, validate
from reproduce.store import Result, key_of

# It sets the batch size, so that one range of learning rates and epochs suits any data set.
_STEPS_PER_EPOCH = 8


@dataclass
class Row:
    """A line of a table: a method, its search, and its test results by seed."""

    method: str
    settings: Settings = field(default_factory=dict)
    open_choices: dict[str, tuple] = field(default_factory=dict)
    tried: dict[str, Result] = field(default_factory=dict)
    tests: list[Result] = field(default_factory=list)

    def values(self, figure: str) -> np.ndarray:
        return np.array([test[figure] for test in self.tests])

    def merit(self, settings: Settings) -> float:
        return self.tried[key_of(settings)]["merit"]

    @property
    def epochs(self) -> int:
        """Where the seeds stopped, on average."""
        return round(self.values("epochs").mean())


def searched(dataset: Dataset, method: str, **given: object) -> Row:
    """A row whose settings are all open but the given ones."""
    kind = METHODS[method]
    if kind.needs_ratings:
        pairs_per_epoch = len(dataset.train) / RATED_SHARE_OF_BATCH
    else:
        pairs_per_epoch = len(positives(dataset.train)) / LOGGED_SHARE_OF_BATCH
    batch_size = 2 ** round(math.log2(pairs_per_epoch / _STEPS_PER_EPOCH))
    start = {"backbone": "mf", "batch_size": batch_size} | kind.first_settings()
    open_choices = {name: v for name, v in kind.choices.items() if name not in given}
    return Row(method, start | given, open_choices)


def varied(row: Row, reopen: tuple[str, ...] = (), **changes: object) -> Row:
    """A finished row with some settings changed. Only those in `reopen` are searched again."""
    choices = METHODS[row.method].choices
    return Row(row.method, row.settings | changes, {name: choices[name] for name in reopen})


def complete(lab: Lab, dataset: Dataset, rows: list[Row]) -> list[Row]:
    """Search one setting at a time, and then test. All rows move together, to fill the pool."""

    def job(function: Callable[..., Result], method: str, **rest: object) -> Job:
        arguments = {"method": method, "most_epochs": lab.plan.most_epochs}
        return Job(function, dataset, arguments | rest)

    for step in count():
        candidates = [_candidates(row, step, lab) for row in rows]
        if not any(candidates):
            break
        jobs = (
            [job(validate, row.method, settings=settings) for settings in group]
            for row, group in zip(rows, candidates, strict=True)
        )
        for row, group, results in zip(rows, candidates, lab.run(jobs), strict=True):
            row.tried |= zip(map(key_of, group), results, strict=True)
            row.settings = max(group, key=row.merit, default=row.settings)

    jobs = (
        [job(train_and_test, row.method, settings=row.settings, seed=s) for s in lab.plan.seeds]
        for row in rows
    )
    for row, tests in zip(rows, lab.run(jobs), strict=True):
        row.tests = tests
    return rows


def _candidates(row: Row, step: int, lab: Lab) -> list[Settings]:
    sweeps = list(row.open_choices.items())
    if "penalty" in row.open_choices:
        # Accuracy peaks sharply in the penalty, so it ends with a finer look.
        near = (round(row.settings["penalty"] * factor, 2) for factor in (0.6, 1.7))
        sweeps.append(("penalty", (row.settings["penalty"], *near)))
    if step >= len(sweeps[: 1 if lab.plan.is_quick else None]):
        return []
    name, values = sweeps[step]
    return [row.settings | {name: value} for value in lab.plan.some(values)]
