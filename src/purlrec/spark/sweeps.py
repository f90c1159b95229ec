"""The driver's part of a fit: it strings rounds together, and sees none of their data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from purlrec.solvers.least_squares import STEPS
from purlrec.solvers.rows import LEAST_SQUARES_STEPS
from purlrec.spark import rounds
from purlrec.spark.layout import ItemPlan, Layout
from purlrec.spark.post import Inbox, Letter, Mail, Post, only
from purlrec.spark.rounds import Problem, Role

# The lineage is cut this often. It bounds the shuffle files, and the work that a failure costs.
_SWEEPS_PER_JOB = 5


@dataclass(frozen=True, eq=False)
class Sweeper:
    post: Post
    layout: Layout
    seed: int
    report: Callable[[int, int], None]

    def fit(
        self, problem: Problem, sweeps: int, warm: Mail | None = None, settle: bool = False
    ) -> Mail:
        """Kept mail with a letter "factors" for each block.

        Args:
            warm: Another fit's result, to go on from.
            settle: Whether to finish by solving each user's factors in full.
        """
        states: list[Any] | None = rounds.random_states(self.layout.plan, problem.rank, self.seed)
        factors = warm
        for done in range(0, sweeps, _SWEEPS_PER_JOB):
            self.report(done, sweeps)
            count = min(_SWEEPS_PER_JOB, sweeps - done)
            halves: list[tuple[Role, int]] = [("users", STEPS), ("items", STEPS)]
            halves *= count
            if settle and done + count == sweeps:
                halves.append(("users", LEAST_SQUARES_STEPS))
            before, factors = factors, self._job(problem, halves, factors, states)
            if before is not None and before is not warm:
                self.post.release(before)
            states = None
        self.report(sweeps, sweeps)
        assert factors is not None
        return factors

    def _job(
        self,
        problem: Problem,
        halves: list[tuple[Role, int]],
        factors: Mail | None,
        states: list[Any] | None,
    ) -> Mail:
        post, plan = self.post, self.layout.plan
        earlier = [] if factors is None else [factors]
        mail = post.round(partial(_open, problem, plan, states), self.layout.items, *earlier)
        for number, (role, steps) in enumerate(halves, start=1):
            work = partial(_half_sweep, problem, plan, role, steps, number == len(halves))
            mail = post.round(work, getattr(self.layout, role), mail)
        return post.keep(mail)


def _open(
    problem: Problem, plan: ItemPlan, states: list[Any] | None, block: int, inbox: Inbox
) -> Iterator[Letter]:
    """A job's first round sends the items' factors out. `states` are given for a fit's first."""
    side = only(inbox["side"])
    if states is None:
        factors = only(inbox["factors"])
    else:
        factors = rounds.start(states, problem.rank, block, side, inbox)
    yield block, "factors", factors
    yield from rounds.letters(problem, plan, side, factors["items"])


def _half_sweep(
    problem: Problem,
    plan: ItemPlan,
    role: Role,
    steps: int,
    is_last: bool,
    block: int,
    inbox: Inbox,
) -> Iterator[Letter]:
    factors = rounds.improved(role, problem, steps, plan, block, inbox)
    yield block, "factors", factors
    if not is_last:
        yield from rounds.letters(problem, plan, only(inbox["side"]), factors[role])
