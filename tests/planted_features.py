"""A generated log whose truth follows from the features of its users and items."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from contract import calibrated_model, fit_quietly

USERS, ITEMS, LABEL_RATE = 360, 180, 0.4


@dataclass(frozen=True)
class Described:
    """Every sixth user and item is cold: it has features and true positives, but no rows."""

    truth: np.ndarray
    log: pd.DataFrame
    users: pd.DataFrame
    items: pd.DataFrame

    def is_true(self, lists: pd.DataFrame) -> np.ndarray:
        return self.truth[lists["user"].astype(int), lists["item"].astype(int)]


def is_cold(ids):
    return np.asarray(ids) % 6 == 0


COLD_USERS, COLD_ITEMS = np.arange(0, USERS, 6), np.arange(0, ITEMS, 6)
WARM_USERS = np.setdiff1d(np.arange(USERS), COLD_USERS)


@cache
def described() -> Described:
    """A fifth of the cells is true."""
    random = np.random.default_rng(0)
    users, items = random.standard_normal((USERS, 3)), random.standard_normal((ITEMS, 3))
    scores = users @ items.T
    truth = scores > np.quantile(scores, 0.8)
    rows, columns = np.nonzero(truth & (random.random(truth.shape) < LABEL_RATE))
    is_warm = ~is_cold(rows) & ~is_cold(columns)
    log = pd.DataFrame({"user": rows[is_warm], "item": columns[is_warm]})
    return Described(truth, log, table_of(users), table_of(items))


def table_of(numbers: np.ndarray, prefix: str = "x") -> pd.DataFrame:
    return pd.DataFrame(numbers).add_prefix(prefix).rename_axis("id").reset_index()


def warm(table: pd.DataFrame) -> pd.DataFrame:
    return table[~is_cold(table["id"])]


def cold(table: pd.DataFrame) -> pd.DataFrame:
    return table[is_cold(table["id"])]


@cache
def fitted_on_warm(name: str):
    """A model that has never heard of the cold ids. It is shared: do not change it."""
    data = described()
    model = calibrated_model(name, prior=0.2, penalty=None, epochs=8)
    return fit_quietly(model, data.log, users=warm(data.users), items=warm(data.items))
