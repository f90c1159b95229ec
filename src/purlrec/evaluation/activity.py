"""Users in groups, by how many items they have in training."""

import numpy as np

from purlrec.evaluation.bootstrap import FEWEST_USERS

_MOST_GROUPS = 4


def activity_groups(counts: np.ndarray) -> list[np.ndarray]:
    """Positions in `counts`, from the quietest group to the busiest.

    Groups are as equal as ties allow, and none is too small to judge unless it is the only one.
    """
    order = np.argsort(counts, kind="stable")
    wanted = min(_MOST_GROUPS, len(counts) // FEWEST_USERS)
    steps = 1 + np.flatnonzero(np.diff(counts[order]))
    starts = [0]
    for number in range(1, wanted):
        allowed = steps[
            (steps - starts[-1] >= FEWEST_USERS) & (len(counts) - steps >= FEWEST_USERS)
        ]
        if len(allowed):
            starts.append(allowed[np.abs(allowed - number * len(counts) / wanted).argmin()])
    return np.split(order, starts[1:])
