"""The unlogged pairs that are most worth labelling, of all users or of a panel of a few.

A negative counts as logged here, since its user has answered already.
"""

from typing import NamedTuple, Self

import numpy as np

from purlrec.arrays import Floats, Ints
from purlrec.errors import InputError, warn
from purlrec.kernels.pool import Pool
from purlrec.models.lists import Columns, with_titles
from purlrec.models.state import ModelState
from purlrec.scoring.ranking import score_pairs
from purlrec.solvers.sampling import draw_samples, inclusion_chances
from purlrec.text import counted

_MOST_CANDIDATES = 4_000_000


class Panel(NamedTuple):
    """The users whose pairs may be drawn."""

    rows: Ints
    weights: Floats
    """How many of the grid's users each one stands for."""

    @classmethod
    def drawn(cls, state: ModelState, size: int, random: np.random.Generator) -> Self:
        """A systematic sample along the users' activity, so that it has quiet and busy ones.

        Busy users miss more, so they are drawn more often.
        """
        counts = state.counts(np.arange(len(state.users)))
        order = np.lexsort((random.random(len(counts)), counts))
        inclusion = inclusion_chances(counts[order] + counts.mean(), size)
        steps = np.arange(min(size, len(order))) + random.random()
        places = np.searchsorted(np.cumsum(inclusion)[:-1], steps, side="right")
        return cls(order[places], 1 / inclusion[places])

    @classmethod
    def named(cls, state: ModelState, ids: np.ndarray) -> Self:
        """Post-stratified: each stands for the users who are nearest to it in activity."""
        found = state.users.find(ids)
        rows = np.unique(found[found >= 0])
        if len(rows) == 0:
            raise InputError("The model knows none of the users to sample for. Name logged ones.")
        if len(unknown := ids[found < 0]):
            example = unknown[:1].tolist()[0]
            warn(f"Left out {counted(len(unknown), 'unknown user')}, such as {example!r}.")
        if len(rows) < len(state.users):
            warn(
                "The weights let the named users stand for all who have logged about as many "
                "items. If they differ in other ways, the prior will be biased. To draw users at "
                "random instead, use --max-users (max_users= in Python)."
            )
        activity = np.log1p(state.counts(np.arange(len(state.users))))
        levels = np.unique(activity[rows])
        strata = np.searchsorted((levels[1:] + levels[:-1]) / 2, activity)
        return cls(rows, (np.bincount(strata) / np.bincount(strata[rows]))[strata[rows]])


def sample_table(
    state: ModelState,
    n: int,
    users: np.ndarray | None,
    max_users: int | None,
    seed: int,
    pool: Pool,
) -> Columns:
    """n pairs, each weighted by the number of the grid's unlogged pairs that it stands for.

    They are in random order, so that whoever stops early still has a random sample. A panel's
    come user by user.
    """
    random, is_panel = np.random.default_rng(seed), users is not None or max_users is not None
    if users is not None:
        panel = Panel.named(state, users)
    elif max_users is not None:
        panel = Panel.drawn(state, max_users, random)
    else:
        panel = Panel(np.arange(len(state.users)), np.ones(len(state.users)))
    members, items = _candidates(state, panel.rows, n, random)
    rows, whose = panel.rows[members], " of these users" if is_panel else ""
    if len(rows) == 0:
        raise InputError(f"Every pair{whose} is logged, so there is nothing to label.")
    if len(rows) < n:
        warn(f"Only {len(rows):,} pairs{whose} are unlogged, so the sample has them all.")
    scores = score_pairs(state.scorer, state.interactions, rows, items, pool)
    chances = state.probabilities(rows, items, scores).astype(float) + 1e-12
    # In equal parts: uniform, which bounds the weights; by √chance, which is best for the prior;
    # and by chance, which checks the top of the ranking.
    importance = sum(part / part.mean() for part in (np.ones_like(chances), chances**0.5, chances))
    inclusion = inclusion_chances(np.asarray(importance), n)
    drawn = draw_samples(inclusion, 1, random)[0]
    if is_panel:
        turns = random.permutation(len(panel.rows))
        drawn = drawn[np.argsort(turns[members[drawn]], kind="stable")]
    unlogged = len(state.users) * len(state.items) - state.interactions.nnz
    unlogged -= 0 if state.negatives is None else state.negatives.nnz
    shares = panel.weights[members]
    table = {
        "user": state.users.take(rows[drawn]),
        "item": state.items.take(items[drawn]),
        "weight": unlogged / shares.sum() * shares[drawn] / inclusion[drawn],
    }
    return with_titles(table, state, "item")


def _candidates(
    state: ModelState, rows: Ints, n: int, random: np.random.Generator
) -> tuple[Ints, Ints]:
    """The users' unlogged cells, or a uniform sample if they are many: places in `rows`, items."""
    cells, most = len(rows) * len(state.items), max(_MOST_CANDIDATES, 4 * n)
    drawn = np.arange(cells) if cells <= most else np.unique(random.integers(cells, size=most))
    members, items = np.divmod(drawn, len(state.items))
    is_answered = state.is_logged(rows[members], items) | state.is_negative(rows[members], items)
    return members[~is_answered], items[~is_answered]
