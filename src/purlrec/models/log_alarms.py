"""What `fit --like` checks of the new log, against the one that the earlier model keeps."""

import numpy as np
from scipy.sparse import csr_array

from purlrec.arrays import Ints, column_counts, entry_rows, row_counts, stored_at
from purlrec.data.events import Events, UndatedEvents, date_text
from purlrec.data.ids import as_ids
from purlrec.data.log import Log
from purlrec.models.state import ModelState
from purlrec.training.accuracy import evenly

# Updates may add a quarter before a refit is due, and a rolling export drops as much again.
_LEAST_SIZE, _LEAST_SIZE_OVER_NIGHTS = 0.8, 0.5
_MOST_NEW_IDS = 0.5
# In validation windows. Updates may be a little ahead of the nightly export.
_MOST_LAG = 0.5
# Of the earlier pairs, beyond those that chance would leave. An honest export keeps nearly all.
_LEAST_KEPT = 0.25
_FEWEST_PAIRS, _SAMPLED_PAIRS = 50, 100_000
# Of the orders of two rows. A shuffled column turns half of them round, and an honest export none.
_MOST_TURNED = 0.2
CHECK_THE_LOG = "Check the export, and the columns that were read."
START_AFRESH = "If the log is right, fit without --like: that chooses the settings afresh."


def log_alarms(log: Log, earlier: ModelState) -> list[str]:
    """Whether the log has shrunk or is stale, or most of its ids are new. It takes no training."""
    alarms, before = [], earlier.interactions
    largest = max((fit.positives for fit in earlier.fits), default=0)
    if log.positives < _LEAST_SIZE * before.nnz:
        alarms.append(
            f"The log has shrunk: it has {log.positives:,} positives, and the earlier model had "
            f"{before.nnz:,}. {CHECK_THE_LOG}"
        )
    elif log.positives < _LEAST_SIZE_OVER_NIGHTS * largest:
        alarms.append(
            f"The log has shrunk over several fits, from {largest:,} positives to "
            f"{log.positives:,}. {START_AFRESH}"
        )
    if log.events is not None and earlier.time is not None and earlier.now is not None:
        end = float(log.events.days.max())
        if earlier.now - end > max(_MOST_LAG * earlier.time.window, 1):
            alarms.append(
                f"The log ends at {date_text(end)}, and the earlier model had rows up to "
                f"{date_text(earlier.now)}. Check the export, and any date in --where."
            )
    sides = [("item", log.items, earlier.items, column_counts)]
    if _names_users(log):
        sides.insert(0, ("user", log.users, earlier.users, row_counts))
    for role, ids, known, counts in sides:
        sizes = counts(log.counts)
        logged = ids.take(np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)])
        new = logged[known.find(logged) < 0]
        if len(new) > _MOST_NEW_IDS * len(logged):
            usual = known.take([counts(before).argmax()]).tolist()[0]
            alarms.append(
                f"Most {role} ids are new: {len(new):,} of {len(logged):,}, such as "
                f"{new[:1].tolist()[0]!r}. The earlier model's are like {usual!r}. {CHECK_THE_LOG}"
            )
    return alarms


def shuffle_alarms(log: Log, earlier: ModelState) -> list[str]:
    """Whether a column has changed places against the others, which need not lower accuracy."""
    if not _names_users(log):
        return []
    return _pair_alarms(log, earlier) or _order_alarms(log, earlier)


def _pair_alarms(log: Log, earlier: ModelState) -> list[str]:
    """Ids that have changed places leave a log as easy to learn, and give users others' lists."""
    before = earlier.interactions
    entries = np.arange(before.nnz)
    if log.events is not None and earlier.stored and (events := earlier.stored.events) is not None:
        entries = np.unique(events.entries[events.days >= log.events.days.min()])
    entries = evenly(entries, _SAMPLED_PAIRS)
    users, items = _cells_in(log, earlier, entries)
    is_known = (users >= 0) & (items >= 0)
    users, items = users[is_known], items[is_known]
    kept = np.count_nonzero(stored_at(log.counts, users, items))
    rates = row_counts(log.counts)[users] / log.positives * column_counts(log.counts)[items]
    chance = -np.expm1(-rates).sum()
    if len(users) < _FEWEST_PAIRS or kept - chance >= _LEAST_KEPT * (len(users) - chance):
        return []
    return [
        f"The log has only {kept / len(users):.0%} of the earlier model's pairs, though it has "
        f"their users and items. A column may have been shuffled. {CHECK_THE_LOG}"
    ]


def _order_alarms(log: Log, earlier: ModelState) -> list[str]:
    """Shuffled times make a test on later rows a random split, so accuracy need not fall.

    It compares orders, which survive a new time zone, rounding and renumbering.
    """
    stored = None if earlier.stored is None else earlier.stored.any_events
    if stored is None or (events := log.any_events) is None:
        return []
    if (by_time := stored.days is not None) != (events.days is not None):
        return []
    before, owners = _lone_moments(stored), entry_rows(earlier.interactions)
    lone = np.flatnonzero(~np.isnan(before))
    steps = evenly(np.arange(len(lone) - 1), _SAMPLED_PAIRS)
    entries = np.stack([lone[steps], lone[steps + 1]])
    cells = _cells_in(log, earlier, entries.ravel())
    now = _values_at(log.counts, _lone_moments(events), *cells).reshape(entries.shape)
    # A clock orders all rows, and positions only those of one user.
    scales = np.zeros_like(owners) if by_time else owners
    latest = np.full(len(earlier.users), -np.inf)
    np.fmax.at(latest, scales, before)
    # An export of each pair's last row has moved those that were logged again.
    now[now > latest[scales[entries]]] = np.nan
    signs = np.sign(before[entries[1]] - before[entries[0]]) * np.sign(now[1] - now[0])
    signs = signs[(np.abs(signs) == 1) & (scales[entries[0]] == scales[entries[1]])]
    if len(signs) < _FEWEST_PAIRS or (turned := np.mean(signs < 0)) <= _MOST_TURNED:
        return []
    name, other_cause = ("times", "") if by_time else ("positions", ", or may start again")
    return [
        f"The {name} have changed: of two rows that both logs have, the earlier is now the later "
        f"in {turned:.0%} of cases. That column may have been shuffled{other_cause}. "
        f"{CHECK_THE_LOG}"
    ]


def _lone_moments(events: Events | UndatedEvents) -> np.ndarray:
    """Each pair's day, or else its position.

    It is NaN for a pair with several rows, since a rolling export drops the first of them.
    """
    rows = np.bincount(events.entries)
    if (values := events.positions if events.days is None else events.days) is None:
        return np.full(len(rows), np.nan)
    return np.where(rows == 1, np.bincount(events.entries, values), np.nan)


def _values_at(pairs: csr_array, values: np.ndarray, users: Ints, items: Ints) -> np.ndarray:
    """From a value for each of `pairs`, those of these cells. NaN for one that is not there."""
    numbers = csr_array((np.arange(1, pairs.nnz + 1), pairs.indices, pairs.indptr), pairs.shape)
    found = stored_at(numbers, users.clip(min=0), items.clip(min=0)).astype(int)
    return np.where((found > 0) & (users >= 0) & (items >= 0), values[found - 1], np.nan)


def _cells_in(log: Log, earlier: ModelState, entries: Ints) -> tuple[Ints, Ints]:
    """The log's row and column, or −1, for these of the earlier model's pairs."""
    before = earlier.interactions
    return (
        log.users.find(as_ids(earlier.users))[entry_rows(before)[entries]],
        log.items.find(as_ids(earlier.items))[before.indices[entries]],
    )


def _names_users(log: Log) -> bool:
    """Rows with no ids are numbered anew in every log."""
    return log.account.first_user is None
