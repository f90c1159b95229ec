"""Small logs, and the means to run one test against every model.

A new model joins the suite by being registered. If it trains slowly, add it to `QUICK_SETTINGS`.
"""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest

from purlrec import PurlrecWarning
from purlrec.models.registry import MODEL_NAMES, make_model

# Settings that skip or shorten the search, for tests in which accuracy does not matter.
_FEW_FACTORS = {"rank": 4, "penalty": 1.0, "epochs": 2}
QUICK_SETTINGS = {
    "auto": _FEW_FACTORS,
    "ease": {"penalty": 10.0, "damping": 0.5},
    "purl": _FEW_FACTORS | {"risk": "smooth"},
    "biasmc": _FEW_FACTORS | {"alpha": 0.8},
    "shiftmc": _FEW_FACTORS,
    "biasimc": _FEW_FACTORS | {"alpha": 0.8},
    "shiftimc": _FEW_FACTORS,
}


def every_model(**exemptions: str):
    """Run a test for each `name` of a model. An exemption is `name="the reason"`."""
    assert set(exemptions) <= set(MODEL_NAMES)
    return pytest.mark.parametrize("name", [name for name in MODEL_NAMES if name not in exemptions])


def quick_model(name: str, **settings):
    """Neither estimates the prior nor calibrates. A prior of 1 is the one that fits every log."""
    return calibrated_model(name, **{"prior": 1.0, "probabilities": False} | settings)


def calibrated_model(name: str, **settings):
    """Cuts only the search, for tests that should cover the prior and the probabilities."""
    return make_model(name, **QUICK_SETTINGS.get(name, {}) | settings)


def fit_quietly(model, log, **grid):
    """Fit without the warnings that every tiny log deserves."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", PurlrecWarning)
        return model.fit(log, **grid)


def fit_quickly(name: str, log, **grid):
    return fit_quietly(quick_model(name), log, **grid)


@cache
def trained(name: str):
    """A model with no settings, fitted to `two_tastes()`. It is shared: do not change it."""
    return fit_quietly(make_model(name), two_tastes())


def two_tastes() -> pd.DataFrame:
    """Users cook0 to cook59 each have 8 of pan0 to pan19, and hikers have 8 of 20 boots."""
    generator = np.random.default_rng(0)
    pairs = [
        (f"{group}{user}", f"{goods}{item}")
        for group, goods in [("cook", "pan"), ("hiker", "boot")]
        for user in range(60)
        for item in generator.choice(20, size=8, replace=False)
    ]
    return pd.DataFrame(pairs, columns=["user", "item"])


def log_of(**histories: str) -> pd.DataFrame:
    """A log whose items are letters: `log_of(ann="ab", bob="c")` has three rows."""
    pairs = [(user, item) for user, items in histories.items() for item in items]
    return pd.DataFrame(pairs, columns=["user", "item"])


def pairs_in(table: pd.DataFrame) -> set[tuple]:
    return set(zip(table["user"], table["item"], strict=True))


def assert_same_lists(first, second) -> None:
    """Two models give every user the same items and scores, bit for bit."""
    pd.testing.assert_frame_equal(first.recommend(), second.recommend(), check_exact=True)
