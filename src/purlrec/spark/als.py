"""Block-parallel ALS on Spark: the same start and sweeps as `solvers/als.py`.

Each half-sweep is a superstep. A block receives the fixed side's rows that its entries touch, and
every block's part of that side's Gram matrix. It updates its own rows, and sends them on likewise.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import zip_longest
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy.sparse import csr_array

from purlrec.arrays import Floats
from purlrec.kernels.als import improve_rows
from purlrec.kernels.pool import Pool, even_blocks
from purlrec.kernels.sparse import add_product
from purlrec.solvers.als import (
    ROUNDS,
    STEPS,
    Objective,
    degree_scales,
    diagonalising_maps,
    orthogonalising,
    random_factors,
    start_length,
)
from purlrec.solvers.factors import gram
from purlrec.solvers.fold_in import FOLD_IN_STEPS
from purlrec.spark.blocks import BlockEntries, BlockLayout, BlockSide, ItemPartition
from purlrec.spark.pregel import Message, MessageRDD, Pregel, Received, only, total

Role: TypeAlias = Literal["users", "items"]
_ROWS_PER_PRODUCT = 16_384
# The lineage is cut this often. It bounds the shuffle files, and the work that a failure costs.
_SWEEPS_PER_JOB = 5


class HalfSweep(NamedTuple):
    """One pass over the users or the items, with the other side held fixed."""

    role: Role
    task: Literal["power", "update", "solve"]
    """A power iteration of the spectral start, a few CG steps, or the full solve at the end."""


class ALSProblem(NamedTuple):
    """What ALS is to fit."""

    objective: Objective
    rank: int
    held_out: int | None = None
    """A fold to leave out."""
    weighted: bool = True
    """Whether the positives' own weights count."""

    def weights(self, entries: BlockEntries, width: int, step: HalfSweep) -> csr_array:
        matrix = entries.matrix(self.held_out, self.weighted, width)
        if step.task != "power":
            matrix.data = np.float32(self.objective.weight) * matrix.data
        return matrix


class BlockFactors(NamedTuple):
    """A block's state between supersteps: the factors of its users and of its items."""

    sides: dict[Role, Floats]
    fixed_gram: Floats | None = None
    """The whole Gram matrix of the side that the last half-sweep held fixed."""
    needs_orthogonalising: bool = False
    """That takes every block's Gram matrix, so it is left to the next superstep."""


def _power_step(step: HalfSweep, problem: ALSProblem, received: Received) -> BlockFactors:
    """Do half a power iteration of the spectral start. The senders have scaled their rows."""
    side: BlockSide = only(received["side"])
    pending = _pending_map(problem, received)
    other = _concatenate_times(received.pop("rows", {}), pending @ _polar_rotation(pending))
    log = problem.weights(side.entries, len(other), step)
    own = np.zeros((side.rows, problem.rank), np.float32)
    add_product(own, log.indptr, log.indices, log.data, other)
    if len(side.hot_rows):
        own[side.hot_rows] = total(received["hot_sums"])[:, -1]
    own *= degree_scales(side.degrees(problem.held_out))[:, None]
    return BlockFactors({step.role: own}, needs_orthogonalising=step.role == "items")


def _update_step(step: HalfSweep, problem: ALSProblem, received: Received) -> BlockFactors:
    """Update one side's factors by CG. Unless it is the full solve, balance the sides first."""
    side, factors = only(received["side"]), only(received["factors"])
    pending, other_gram = _pending_map(problem, received), total(received["gram"])
    is_balanced = step.task == "update" and factors.fixed_gram is not None
    own_gram = factors.fixed_gram if is_balanced else np.zeros_like(other_gram)
    own_map, other_map, diagonal = diagonalising_maps(
        own_gram, pending.T @ other_gram @ pending, problem.objective
    )
    other_map = pending @ other_map
    start = factors.sides.get(step.role, np.zeros((side.rows, problem.rank), np.float32))
    own = start @ own_map.astype(np.float32)
    _solve(step, problem, own, other_map, diagonal.astype(np.float32), received)

    back = _polar_rotation(other_map)
    fixed_map, fixed_role = other_map @ back, _opposite(step.role)
    fixed = factors.sides[fixed_role] @ fixed_map.astype(np.float32)
    sides = {step.role: own @ back.astype(np.float32), fixed_role: fixed}
    return BlockFactors(sides, fixed_map.T @ other_gram @ fixed_map)


def _messages_for(
    step: HalfSweep,
    problem: ALSProblem,
    plan: ItemPartition,
    side: BlockSide,
    factors: BlockFactors,
) -> Iterator[Message]:
    """Send what `step` needs of its fixed side: the Gram matrix, rows, and hot items' sums."""
    rows = factors.sides[_opposite(step.role)]
    with Pool(1) as pool:
        # One machine orthogonalises the rows, and then takes their Gram matrix. Here that map is
        # applied to the matrix, where it would magnify float32's rounding a millionfold.
        own_gram = gram(rows.astype(float) if factors.needs_orthogonalising else rows, pool)
    if step.task == "power":
        rows = rows * degree_scales(side.degrees(problem.held_out))[:, None]
    hot = None if side.hot_items is None else problem.weights(side.hot_items, side.rows, step)
    for to in range(len(plan.edges) - 1):
        yield to, "gram", own_gram
        if to in side.routes:
            yield to, "rows", rows[side.routes[to]]
        if hot is not None and (items := [hot[[n]] for n in plan.hot_in(to)]):
            yield (
                to,
                "hot_sums",
                np.stack([_normal_equations(rows[one.indices], one.data) for one in items]),
            )


def _solve(
    step: HalfSweep,
    problem: ALSProblem,
    own: Floats,
    other_map: Floats,
    diagonal: Floats,
    received: Received,
) -> None:
    side: BlockSide = only(received["side"])
    steps = STEPS if step.task == "update" else FOLD_IN_STEPS

    def improve(rows: Floats, weights: csr_array, other: Floats) -> None:
        cells = weights.indptr, weights.indices, weights.data
        improve_rows(rows, *cells, problem.objective.target, other, diagonal, steps)

    # A hot item has no entries here, so its row is solved again below, from the same start.
    hot = own[side.hot_rows]
    other = _concatenate_times(received.pop("rows", {}), other_map)
    improve(own, problem.weights(side.entries, len(other), step), other)
    for n, sums in enumerate(total(received["hot_sums"]) if len(hot) else []):
        users, weights = _pseudo_users(sums)
        columns = np.arange(len(users), dtype=np.int32)
        one_row = csr_array((weights, columns, np.array([0, len(users)], np.int32)))
        improve(hot[n : n + 1], one_row, users @ other_map.astype(np.float32))
    own[side.hot_rows] = hot


def _pending_map(problem: ALSProblem, received: Received) -> Floats:
    """The orthogonalising map that the received rows still need, or the identity."""
    if not only(received["factors"]).needs_orthogonalising:
        return np.eye(problem.rank)
    return orthogonalising(total(received["gram"]), start_length(problem.objective))


def _polar_rotation(matrix: Floats) -> Floats:
    """The rotation after which `matrix` is symmetric (its polar decomposition).

    Every block works out its maps for itself, and two machines' eigenvectors may differ in sign or
    order. With this they still agree. A rotation of both sides changes no score.
    """
    left, _, right = np.linalg.svd(matrix)
    return (left @ right).T


def _concatenate_times(parts: dict[int, Floats], matrix: Floats) -> Floats:
    """Stack the parts and multiply by `matrix`. Each part is freed at once, to save memory."""
    whole, done = np.empty((sum(map(len, parts.values())), len(matrix)), np.float32), 0
    for sender in list(parts):
        part = parts.pop(sender)
        np.matmul(part, matrix.astype(np.float32), out=whole[done : done + len(part)])
        done += len(part)
    return whole


def _opposite(role: Role) -> Role:
    return "items" if role == "users" else "users"


def _normal_equations(factors: Floats, weights: Floats) -> Floats:
    """Sum some users' part of an item's normal equations: A, with b as its last row.

    A hot item has so many users that no task could hold all their factors. But they enter its
    equations only through A = Σ (c − 1) w wᵀ and b = Σ c w, so each block sends these sums instead.
    """
    sums = np.zeros((factors.shape[1] + 1, factors.shape[1]))
    for rows in even_blocks(len(factors), _ROWS_PER_PRODUCT):
        some, c = factors[rows].astype(float), weights[rows].astype(float)
        sums += np.vstack([some.T * (c - 1), c]) @ some
    return sums


def _pseudo_users(sums: Floats) -> tuple[Floats, Floats]:
    """Make up rank + 1 users, factors and weights, whose `_normal_equations` are `sums`."""
    values, vectors = np.linalg.eigh(sums[:-1])
    factors, weights = (vectors * np.sqrt(np.abs(values))).T, 1 + np.sign(values)
    # A weight of 1 adds nothing to A, so this last user can make up the rest of b.
    rest = sums[-1] - weights @ factors
    return np.vstack([factors, rest]).astype(np.float32), np.append(weights, 1).astype(np.float32)


_SPECTRAL_START = [HalfSweep("users", "power"), HalfSweep("items", "power")] * ROUNDS
_SWEEP = [HalfSweep("users", "update"), HalfSweep("items", "update")]


@dataclass(frozen=True, eq=False)
class BlockALS:
    """The driver's part of ALS: it chains the supersteps, and sees none of their data."""

    pregel: Pregel
    layout: BlockLayout
    seed: int

    def fit(
        self,
        problem: ALSProblem,
        sweeps: int,
        report: Callable[[int, int], None],
        warm: MessageRDD | None = None,
        solve_users: bool = False,
    ) -> MessageRDD:
        """Run ALS. Returns a persisted RDD with a message "factors" for each block.

        Args:
            warm: Another fit's result, as a warm start.
            solve_users: Whether to finish by solving each user's factors in full.
        """
        counts = np.diff([*range(0, sweeps, _SWEEPS_PER_JOB), sweeps])
        jobs = [_SWEEP * count for count in counts]
        jobs[0] = (_SPECTRAL_START if warm is None else []) + jobs[0]
        jobs[-1] += [HalfSweep("users", "solve")] if solve_users else []

        report(0, sweeps)
        streams = _random_streams(self.layout.plan, problem.rank, self.seed)
        factors = self._job(problem, jobs[0], partial(_start, streams, problem.rank), warm)
        for number, steps in enumerate(jobs[1:], start=1):
            report(number * _SWEEPS_PER_JOB, sweeps)
            earlier, factors = factors, self._job(problem, steps, _resume, factors)
            self.pregel.release(earlier)
        report(sweeps, sweeps)
        return factors

    def _job(
        self,
        problem: ALSProblem,
        steps: list[HalfSweep],
        opening: Callable[[int, Received], BlockFactors],
        earlier: MessageRDD | None,
    ) -> MessageRDD:
        """Run `steps` as one Spark job, after a superstep that sends out the items' factors."""
        pregel, work = self.pregel, partial(_superstep, problem, self.layout.plan)
        inputs = [self.layout.items] if earlier is None else [self.layout.items, earlier]
        messages = pregel.superstep(partial(work, opening, steps[0]), *inputs)
        for step, following in zip_longest(steps, steps[1:]):
            compute = partial(_half_sweep, step, problem)
            messages = pregel.superstep(
                partial(work, compute, following), getattr(self.layout, step.role), messages
            )
        return pregel.persist(messages)


def _superstep(
    problem: ALSProblem,
    plan: ItemPartition,
    compute: Callable[[int, Received], BlockFactors],
    following: HalfSweep | None,
    block: int,
    received: Received,
) -> Iterator[Message]:
    factors = compute(block, received)
    yield block, "factors", factors
    if following is not None:
        yield from _messages_for(following, problem, plan, only(received["side"]), factors)


def _half_sweep(
    step: HalfSweep, problem: ALSProblem, block: int, received: Received
) -> BlockFactors:
    return (_power_step if step.task == "power" else _update_step)(step, problem, received)


def _resume(block: int, received: Received) -> BlockFactors:
    return only(received["factors"])


def _start(streams: list[Any], rank: int, block: int, received: Received) -> BlockFactors:
    """Draw random item factors as `ALS` does, added to the earlier ones in a warm start."""
    random = np.random.default_rng()
    random.bit_generator.state = streams[block]
    items = random_factors(random, only(received["side"]).rows, rank)
    if "factors" not in received:
        return BlockFactors({"items": items})
    earlier: BlockFactors = only(received["factors"])
    return earlier._replace(sides=earlier.sides | {"items": earlier.sides["items"] + items / 4})


def _random_streams(plan: ItemPartition, rank: int, seed: int) -> list[Any]:
    """The generator's state at each block of items, so that the draws equal one machine's."""
    random, states = np.random.default_rng(seed), []
    for rows in np.diff(plan.edges):
        states.append(random.bit_generator.state)
        random_factors(random, rows, rank)
    return states
