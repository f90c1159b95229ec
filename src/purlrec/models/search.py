"""A frugal search over settings: climb from a good guess, and stop when a step gains nothing.

Accuracy has one broad peak in each setting, so this needs a handful of fits where a general
optimiser would need dozens.
"""

import math
from collections.abc import Callable
from itertools import zip_longest
from typing import Any, TypeAlias

from scipy.sparse import csr_array

from purlrec.models.fitting import Fitting, Settings
from purlrec.scoring.scorer import Scorer

Train: TypeAlias = Callable[[csr_array, Settings, Fitting], Scorer]
Aim: TypeAlias = Callable[[list[Scorer], Settings], float]
"""The share of held-out truth that one Scorer for each search fold explains."""
Move: TypeAlias = Callable[[Settings, int], Settings]
"""The settings one step up (+1) or down (−1) along some axis."""

_MOST_STEPS = 6
_LEAST_GAIN = 0.002


class Search:
    """Judges settings on the search folds, and never the same ones twice."""

    def __init__(
        self, fitting: Fitting, train: Train, stage: str | None = None, aim: Aim | None = None
    ) -> None:
        """
        Args:
            stage: Names a search that is a means to something else, and so keeps no record.
            aim: What to maximise in place of NDCG.
        """
        self._fitting, self._train, self._stage, self._aim = fitting, train, stage, aim
        self._results: dict[str, float] = {}
        self._try_seconds = 0.0
        self._best_scorers: list[Scorer] = []

    def merit(self, settings: Settings) -> float:
        key = repr([f"{v:.6g}" if isinstance(v, float) else v for v in settings.values()])
        if key not in self._results:
            fitting, start = self._fitting, self._fitting.budget.spent
            # Stop while there is still time for several tries of whatever is searched next.
            if self._results and not fitting.budget.allows(8 * self._try_seconds):
                return -math.inf
            if len(self._results) >= fitting.most_tries:
                return -math.inf
            stage = self._stage or f"Choosing {fitting.part or 'the'} settings"
            fitting.stage = f"{stage}, try {len(self._results) + 1}"
            trial = self._trial(settings)
            self._results[key] = _merit_of(trial)
            self._try_seconds = fitting.budget.spent - start
            if self._stage is None:
                fitting.tried.append(trial)
        return self._results[key]

    def _trial(self, settings: Settings) -> dict[str, Any]:
        fitting = self._fitting
        scorers = []
        for fold, best in zip_longest(fitting.search_folds, self._best_scorers):
            fitting.warm_start = best
            scorers.append(self._train(fold.train, settings, fitting))
        fitting.warm_start = None
        trial: dict[str, Any] = {"settings": settings, "ndcg": fitting.judge(scorers)}
        if self._aim is not None:
            trial["explained"] = self._aim(scorers, settings)
        if _merit_of(trial) > max(self._results.values(), default=-math.inf):
            self._best_scorers = scorers
        return trial

    def best_of(self, candidates: list[Settings]) -> Settings:
        """The first candidate wins a tie, and wins unjudged if there is nothing to judge."""
        if len(candidates) == 1 or not self._can_judge():
            return candidates[0]
        return max(candidates, key=self.merit)

    def climb(self, start: Settings, moves: list[Move]) -> Settings:
        """Follow each axis in turn as far as it gains, until none does."""
        if not moves or not self._can_judge() or self.merit(start) < self._fitting.least_merit:
            return start
        best = start
        for _ in range(2):
            for move in moves:
                best = self._follow(best, move)
        return best

    def _follow(self, start: Settings, move: Move) -> Settings:
        best = start
        for direction in (1, -1):
            for _ in range(_MOST_STEPS):
                step = move(best, direction)
                if not is_gain(self.merit(best), self.merit(step)):
                    break
                best = step
            if best is not start:
                break
        return best

    def _can_judge(self) -> bool:
        return bool(self._fitting.search_folds) if self._stage else can_judge(self._fitting)


def _merit_of(trial: dict[str, Any]) -> float:
    return trial.get("explained", trial["ndcg"])


def is_gain(before: float, after: float) -> bool:
    return after > before + _LEAST_GAIN * abs(before)


def can_judge(fitting: Fitting) -> bool:
    """Whether settings can be chosen on held-out positives. If not, the user hears of it."""
    if not fitting.search_folds:
        need = (
            "a few hundred positives, and users with more than one"
            if fitting.timed_log is None or fitting.given_folds is None
            else "dozens of new pairs of known users and items among the last tenth of the rows"
        )
        fitting.warn(
            "The log is too small to choose settings on held-out positives, so fixed ones were "
            f"used. Choosing needs {need}."
        )
    return bool(fitting.search_folds)


def scaled(name: str, factor: float) -> Move:
    """The axis along which one setting is multiplied by `factor`."""
    return lambda settings, direction: settings | {name: settings[name] * factor**direction}


def shifted(name: str, step: float, least: float, most: float) -> Move:
    """The axis along which one setting moves by `step`, between two bounds."""

    def move(settings: Settings, direction: int) -> Settings:
        return settings | {name: float(min(max(settings[name] + direction * step, least), most))}

    return move
