"""The test of `evaluate --next`: baskets, each to be foreseen from the rows before it.

A user whom training knows is asked about once, for their first basket in the test. Any other user,
such as a later session, is asked about for each basket after their first, from those before it.
"""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy.sparse import vstack

from purlrec.arrays import Ints, entry_rows, expand_ranges
from purlrec.data.baskets import Baskets
from purlrec.data.events import concerns_only_a_fit
from purlrec.data.ids import Vocabulary, as_ids
from purlrec.data.log import Log, Rows
from purlrec.data.reading import ORDER_OPTIONS, Reading, as_flags
from purlrec.errors import InputError, collecting_warnings, warn
from purlrec.evaluation.holdout import Holdout, make_holdout
from purlrec.evaluation.partitions import Partition, Split, parse_split, split_log
from purlrec.io.remembered import read_like
from purlrec.io.side_tables import PairList
from purlrec.text import counted

# A history has no more baskets than these, or a long session would cost the square of its length.
_LONGEST_HISTORY = 50


@dataclass(frozen=True, kw_only=True)
class NextHoldout(Holdout):
    """Its rows are those of `train`, and then one for each user of `histories`."""

    asked: Ints
    """The rows of `train` whose users have a next basket."""
    histories: Log | None
    """What came before each test basket of a user whom training lacks."""
    owners: np.ndarray
    """The test's own id for each user of `histories`."""

    def places_among(self, users: Vocabulary) -> np.ndarray:
        return np.append(super().places_among(users), users.find(self.owners))


def check_next(split: Split, **others: Any) -> None:
    """`others` are the options that have no meaning for a next basket, by name."""
    if given := [name for name, value in others.items() if value is not None]:
        raise InputError(f"--{given[0]} does not work with --next. Leave out one of the two.")
    if split is not None and parse_split(split) == "random":
        raise InputError(
            "--next tests on what came later, so it takes no random split. Leave out --split to "
            "hold out each user's last basket."
        )


def read_next_test(source: Any, reading: Reading | None, **given: Any) -> Log:
    """Like the log. With none of its columns of order, each user's rows are their next basket."""
    if isinstance(source, Log):
        return source
    if isinstance(source, PairList):
        raise InputError("--next ranks the whole catalogue. Give the test as a log of positives.")
    options = {} if reading is None else reading.options
    lacks = tuple(
        f"{as_flags({name: options[name]})}." for name in ORDER_OPTIONS if name in options
    )
    with collecting_warnings() as messages:
        test = read_like(source, reading, **given)
    for message in messages:
        if not concerns_only_a_fit(message) and not message.endswith(lacks):
            warn(message)
    return replace(test, account=replace(test.account, remembered={}))


def next_partition(log: Log, test: Any, split: Split) -> Partition:
    """The given test, or else what follows a cut in time, or else each user's last basket."""
    if (baskets := log.baskets()) is None or not baskets.is_ordered:
        raise InputError(
            "--next needs to know what came first. Name a column of times that differ with "
            "--time-col, or one of positions with --order-col (time_col=, order_col= in Python)."
        )
    if test is not None:
        return Partition(log, test, is_split=False)
    if split is not None:
        return replace(next(split_log(log, split, None, None, seed=0)), days=None)
    is_last = (baskets.from_end == 0) & (np.diff(baskets.starts)[baskets.users] > 1)
    if not is_last.any():
        raise InputError(f"{log.account.source} has no user with two baskets, so none is next.")
    test = replace(log.select_events(is_last[baskets.numbers]), context=None, overruled=None)
    return Partition(log.without_baskets(baskets, is_last), test)


def next_holdout(partition: Partition, repeats: bool) -> NextHoldout:
    train, test = partition.train, partition.test
    assert isinstance(test, Log)
    if (baskets := test.baskets()) is None or not baskets.is_ordered:
        unordered = Rows.of(test)
        as_one = replace(unordered, tags={}, positions=np.zeros(len(unordered.users)))
        baskets = test.with_rows(as_one).baskets()
        assert baskets is not None
    stored_at = train.users.find(as_ids(test.users))
    has_rows = np.append(np.diff(train.counts.indptr) > 0, False)
    if train.context is not None:
        has_rows[train.context.users] = True
    is_known = has_rows[stored_at][baskets.users]
    steps = np.arange(len(baskets)) - baskets.starts[baskets.users]
    firsts = np.flatnonzero(is_known & (steps == 0))
    followers = np.flatnonzero(~is_known & (steps > 0))
    if lone := int(np.count_nonzero(~is_known & (steps == 0) & (baskets.from_end == 0))):
        warn(f"Test users left out because they are new and have only one basket: {lone:,}.")
    if not partition.is_split and (later := int(np.count_nonzero(is_known & (steps > 0)))):
        warn(f"Left out {counted(later, 'test basket')} after the next one of a known user.")

    asked = stored_at[baskets.users[firsts]]
    histories = _histories(baskets, followers, steps[followers], test, train)
    # To be matched to the test, every question is a user whose rows are its history.
    counts = vstack([train.counts, histories.counts])
    everyone = replace(train, users=Vocabulary.numbers(counts.shape[0]), counts=counts)
    rows = np.append(asked, len(train.users) + np.arange(len(followers)))
    truth = baskets.items[np.append(firsts, followers)]
    pairs = PairList(rows[entry_rows(truth)], test.items.take(truth.indices), None, None)
    holdout = make_holdout(everyone, pairs, repeats)
    shared = {field.name: getattr(holdout, field.name) for field in fields(holdout)}
    shared |= {"train": train, "unseen_users": float(np.mean(~is_known[steps == 0]))}
    owners = test.users.take(baskets.users[followers])
    return NextHoldout(
        **shared, asked=asked, histories=histories if len(followers) else None, owners=owners
    )


def _histories(baskets: Baskets, targets: Ints, steps: Ints, test: Log, train: Log) -> Log:
    """A user for each target, with the baskets before it. `steps` says how many there are."""
    owners, earlier = expand_ranges(targets - np.minimum(steps, _LONGEST_HISTORY), targets)
    held = baskets.items[earlier]
    places, columns = entry_rows(held), train.items.find(as_ids(test.items))[held.indices]
    days = None if baskets.days is None else baskets.days[earlier][places]
    rows = Rows(owners[places], columns, held.data, None, days, positions=earlier[places] + 0.0)
    # Unlike plain numbers, these ids are not taken for users of an allow or a deny list.
    users = Vocabulary(np.array([f"#{number}" for number in range(len(targets))], object))
    return rows.take(columns >= 0).to_log(users, train.items, test.account)
