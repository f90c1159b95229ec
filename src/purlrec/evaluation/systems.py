"""What is compared: a model that is fitted here, a saved one, or lists made elsewhere."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from purlrec.data.events import date_text
from purlrec.errors import collecting_warnings, warn
from purlrec.evaluation.given_lists import void_logged
from purlrec.evaluation.holdout import Holdout
from purlrec.evaluation.metrics import RankedBlock, ranked_lists
from purlrec.evaluation.partitions import Partition, days_of
from purlrec.io.side_tables import PairList
from purlrec.models.recommender import Recommender

# Within this ratio of its horizon, a period is taken to match it: a week may lack its Sunday.
_SAME_LENGTH = 1.2
_NOTABLE_SHARE, _NEARLY_ALL = 0.01, 0.9


@dataclass(frozen=True, eq=False, kw_only=True)
class System(ABC):
    """One row of the table."""

    name: str
    is_baseline: bool = False
    is_given: bool = False
    """Whether it came as a file or a frame, so that its name is the user's own."""
    has_seen_test: bool = False
    warnings: Sequence[str] = ()
    """The faults of given lists and the doubts about a fit, for the report."""

    @abstractmethod
    def lists(self, partition: Partition, holdout: Holdout, k: int) -> RankedBlock:
        """Each user's top k, with probabilities only if they are of a hit in this test.

        With those it lists for everyone, since the users who count were all active.
        """


@dataclass(frozen=True, eq=False, kw_only=True)
class GivenLists(System):
    matched: RankedBlock

    def lists(self, partition: Partition, holdout: Holdout, k: int) -> RankedBlock:
        longest = int(self.matched.ranks.max(initial=0))
        if holdout.candidates is None and longest < k:
            warn(
                f"{self.name} has lists of at most {longest}, so at k = {k} it competes with "
                f"longer ones. To compare like with like, add -k {longest}."
            )
        return self.matched.only(self.matched.ranks <= k)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedModel(System):
    model: Recommender
    rules: Mapping[str, Any] = field(default_factory=dict)
    """Keywords of `recommend`."""
    window: float | None = None
    """For recent popularity, the days that it counts."""

    def lists(self, partition: Partition, holdout: Holdout, k: int) -> RankedBlock:
        periods = self._horizons_in(partition) if holdout.candidates is None else None
        # A rule such as a capacity makes each list depend on who else gets one.
        everyone = np.arange(len(holdout.train.users)) if periods or self.rules else None
        # A baseline would warn that users with only context get popular items, as everybody does
        # from it. That would be taken to be said of the other models.
        is_quiet = self.is_baseline and holdout.train.context is not None
        with collecting_warnings() if is_quiet else nullcontext():
            lists = RankedBlock.joined(ranked_lists(self.model, holdout, k, everyone, self.rules))
        if self.is_given:  # Its own log may end before training does.
            lists = void_logged(self.name, lists, holdout)
        if periods is None or lists.probabilities is None:
            return lists._replace(probabilities=None)
        return lists._replace(probabilities=1 - (1 - lists.probabilities) ** periods)

    def covers(self, partition: Partition) -> bool:
        """Whether its probabilities look as far ahead as the test period lasts."""
        horizon, days = horizon_of(self.model), partition.days
        if horizon is None or days is None:
            return False
        return max(horizon, days) <= _SAME_LENGTH * min(horizon, days)

    def _horizons_in(self, partition: Partition) -> float | None:
        """The test period in units of the model's horizon. None if it expects no hits there."""
        horizon, days = horizon_of(self.model), partition.days
        if not has_probabilities(self.model):
            return None
        if horizon is not None and days is not None:
            if self.covers(partition):
                return 1.0
            warn(
                f"{self.name} looks {horizon:.3g} days ahead, and the test covers {days:.3g}. Its "
                f"expected hits are scaled as if rates stayed the same. For a direct check, test "
                f"on a period of that length, as with --horizon {horizon:.3g}."
            )
            return days / horizon
        if not self.is_given:
            return None
        warn(
            f"{self.name} ignores time, so its expected hits are of all that users truly want. "
            "A test shows only a part of that."
            if horizon is None
            else f"{self.name} looks {horizon:.3g} days ahead, which the test is taken to cover."
        )
        return 1.0


def has_probabilities(model: object) -> bool:
    return isinstance(model, Recommender) and model.state_.calibration is not None


def horizon_of(model: object) -> float | None:
    """How many days a fitted model's probabilities look ahead, if it uses time."""
    time = model.state_.time if isinstance(model, Recommender) else None
    return None if time is None else time.horizon


def seen_of_test(model: Recommender, partition: Partition, holdout: Holdout) -> str | None:
    """What shows that a saved model has learned from the test: its clock, or else its pairs."""
    state = model.state_
    days = None if isinstance(partition.test, PairList) else days_of(partition.test)
    is_period = partition.cut is not None or not partition.is_split
    if state.now is not None and days is not None and is_period:
        if state.now < days.min():
            return None
        return (
            f"it has rows up to {date_text(state.now)}, and the test starts at "
            f"{date_text(days.min())}"
        )
    rows, columns = np.divmod(holdout.positives, holdout.width)
    is_new = ~holdout.is_trained_on(rows, columns)
    users = holdout.places_among(state.users)[rows[is_new]]
    items = state.items.find(holdout.items_at(columns[is_new]))
    is_seen = state.is_logged(users, items.clip(min=0)) & (items >= 0)
    # Under --next, the rows past the users are of those whom training lacks. A model may know what
    # they had logged before, and so their repeats. Only the test tells it nearly all their pairs.
    is_newcomer = (rows[is_new] >= len(holdout.train.users)) & (users >= 0)
    if is_seen[is_newcomer].sum() < _NEARLY_ALL * is_newcomer.sum():
        is_seen[is_newcomer] = False
    seen = int(is_seen.sum())
    if seen == 0 or seen < _NOTABLE_SHARE * len(users):
        return None
    return f"its log has {seen:,} of the {len(users):,} test pairs that are new to training"
