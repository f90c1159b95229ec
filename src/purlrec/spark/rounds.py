"""What one block does in a sweep of `solvers/least_squares.py`.

Each half-sweep is a round. A block reads the other side's rows that its entries touch, and every
block's part of that side's Gram matrix. It improves its own rows, and sends them on likewise.
"""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from purlrec.kernels.compiler import Floats
from purlrec.kernels.least_squares import improve_rows
from purlrec.kernels.pool import Pool
from purlrec.solvers.least_squares import Objective, gram, random_factors, shared_matrix
from purlrec.spark.hot_items import digest, stand_ins
from purlrec.spark.layout import Entries, ItemPlan, Side
from purlrec.spark.post import Inbox, Letter, only

Role: TypeAlias = Literal["users", "items"]


class Problem(NamedTuple):
    objective: Objective
    rank: int
    held_out: int | None = None
    """A fold to leave out."""
    weighted: bool = True
    """Whether the positives' own weights count."""

    def weights(self, entries: Entries, width: int) -> csr_array:
        """c, for each logged cell."""
        matrix = entries.matrix(self.held_out, self.weighted, width)
        matrix.data = np.float32(self.objective.weight) * matrix.data
        return matrix


def random_states(plan: ItemPlan, rank: int, seed: int) -> list[Any]:
    """Where each block of items takes up the one stream that a single machine would draw from."""
    random, states = np.random.default_rng(seed), []
    for rows in np.diff(plan.edges):
        states.append(random.bit_generator.state)
        random_factors(random, rows, rank)
    return states


def start(states: list[Any], rank: int, block: int, side: Side, inbox: Inbox) -> dict[Role, Floats]:
    """The first factors, given the block's items: as in `LeastSquares`, and its `start_from`."""
    random = np.random.default_rng()
    random.bit_generator.state = states[block]
    items = random_factors(random, side.rows, rank)
    if "factors" not in inbox:
        return {"items": items}
    earlier = only(inbox["factors"])
    return earlier | {"items": earlier["items"] + items / 4}


def improved(
    role: Role, problem: Problem, steps: int, plan: ItemPlan, block: int, inbox: Inbox
) -> dict[Role, Floats]:
    """The block's factors, after so many steps on those of one side."""
    side, factors = only(inbox["side"]), only(inbox["factors"])
    shared = shared_matrix(sum(inbox["gram"].values()), problem.objective)
    diagonal, rotation = (part.astype(np.float32) for part in np.linalg.eigh(shared))
    is_new = role not in factors
    own = np.zeros((side.rows, problem.rank), np.float32) if is_new else factors[role] @ rotation

    def improve(rows: Floats, weights: csr_array, other: Floats) -> None:
        cells = weights.indptr, weights.indices, weights.data
        improve_rows(rows, *cells, problem.objective.target, other, diagonal, steps)

    # A hot item has no entries here, and its row is solved again below from the same start.
    hot_rows = plan.hot[plan.hot_in(block)] - plan.edges[block] if role == "items" else []
    hot_factors = own[hot_rows]
    other = _rotated(inbox.pop("rows", {}), rotation)
    improve(own, problem.weights(side.entries, len(other)), other)
    for n, sums in enumerate(sum(inbox["digests"].values()) if len(hot_rows) else []):
        users, weights = stand_ins(sums)
        one_row = csr_array((weights, np.arange(len(users), dtype=np.int32), [0, len(users)]))
        improve(hot_factors[n : n + 1], one_row, users @ rotation)
    own[hot_rows] = hot_factors
    # Turned back, since two machines' eigenvectors may differ in sign or order.
    return factors | {role: own @ rotation.T}


def letters(problem: Problem, plan: ItemPlan, side: Side, factors: Floats) -> Iterator[Letter]:
    """What the other side needs of one side's factors."""
    with Pool(1) as pool:
        own_gram = gram(factors, pool)
    for to in range(len(plan.edges) - 1):
        yield to, "gram", own_gram
    for to, rows in side.routes.items():
        yield to, "rows", factors[rows]
    if side.hot is not None:
        yield from _digests(problem.weights(side.hot, side.rows), plan, factors)


def _digests(hot: csr_array, plan: ItemPlan, factors: Floats) -> Iterator[Letter]:
    for to in range(len(plan.edges) - 1):
        if rows := [hot[[n]] for n in plan.hot_in(to)]:
            yield to, "digests", np.stack([digest(factors[row.indices], row.data) for row in rows])


def _rotated(parts: dict[int, Floats], rotation: Floats) -> Floats:
    """All parts end to end. Each is let go once it is copied, as they fill most of the memory."""
    whole, done = np.empty((sum(map(len, parts.values())), len(rotation)), np.float32), 0
    for sender in list(parts):
        part = parts.pop(sender)
        np.matmul(part, rotation, out=whole[done : done + len(part)])
        done += len(part)
    return whole
