"""The data sets of the experiments, on row and column numbers."""

import hashlib
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from planted import drawn
from scipy.sparse import csr_array

from purlrec import datasets

_KUAIREC_LABEL_RATE = 0.3
_SPLIT_FILES = ("train", "test", "items")


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    shape: tuple[int, int]
    train: pd.DataFrame
    """`user, item`, and `label` if the users' ratings are known."""
    test: pd.DataFrame
    """The same. Without labels it holds positives, and every other unlogged cell is a negative."""

    @property
    def has_ratings(self) -> bool:
        return "label" in self.train

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(repr(self.shape).encode())
        for pairs in (self.train, self.test):
            digest.update(np.ascontiguousarray(pairs, np.int64))
        return digest.hexdigest()[:16]

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dataset) and self.fingerprint == other.fingerprint

    def split(self, share: float, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The training pairs to learn from, and a random share of them that is held out."""
        is_held = np.random.default_rng(seed).random(len(self.train)) < share
        return self.train[~is_held], self.train[is_held]

    def matrix(self, pairs: pd.DataFrame) -> csr_array:
        ones = np.ones(len(pairs), np.float32)
        return csr_array((ones, (pairs["user"], pairs["item"])), shape=self.shape)


def positives(pairs: pd.DataFrame) -> pd.DataFrame:
    return pairs[pairs["label"] == 1] if "label" in pairs else pairs


def coat() -> Dataset:
    study = datasets.coat(_held_folder("coat"))
    return _numbered("Coat", study.train, study.test, study.items["item"])


def yahoo(folder: Path) -> Dataset:
    study = datasets.yahoo_r3(folder)
    return _numbered("Yahoo", study.train, study.test, study.items["item"])


def kuairec() -> Dataset:
    """A random 30% of the almost fully watched matrix's positives train, and the rest test."""
    if folder := _held_folder("splits/kuairec"):
        train, test, items = (pd.read_csv(folder / f"{part}.csv.gz") for part in _SPLIT_FILES)
        return _numbered("KuaiRec", train, test, items["item"])
    watched = datasets.kuairec().test
    liked = positives(watched)[["user", "item"]].drop_duplicates()
    is_logged = np.random.default_rng(0).random(len(liked)) < _KUAIREC_LABEL_RATE
    return _numbered("KuaiRec", liked[is_logged], liked[~is_logged], watched["item"])


def tiny() -> Dataset:
    """Planted tastes. Users rate more of what they like, and are tested on items at random."""
    random = np.random.default_rng(0)
    truth = drawn(random, 0.25, rank=2, shape=(40, 30), taste=4.0, spread=0.5)

    def rated(chances: np.ndarray | float) -> pd.DataFrame:
        users, items = np.nonzero(random.random(truth.shape) < chances)
        return pd.DataFrame({"user": users, "item": items, "label": truth[users, items]})

    return _numbered("Tiny", rated(np.where(truth, 0.6, 0.3)), rated(0.4), np.arange(30))


def _held_folder(name: str) -> Path | None:
    """A folder under PURLREC_DATA, if there is one. Without it the data is downloaded."""
    root = os.environ.get("PURLREC_DATA")
    return Path(root, name) if root and Path(root, name).is_dir() else None


def _numbered(name: str, train: pd.DataFrame, test: pd.DataFrame, catalogue: object) -> Dataset:
    users, items = np.union1d(train["user"], test["user"]), np.unique(catalogue)

    def renumber(pairs: pd.DataFrame) -> pd.DataFrame:
        pairs = pairs.filter(["user", "item", "label"]).astype(np.int64)
        pairs["user"] = np.searchsorted(users, pairs["user"])
        pairs["item"] = np.searchsorted(items, pairs["item"])
        pairs = pairs.drop_duplicates(["user", "item"], keep="last")
        return pairs.sort_values(["user", "item"], ignore_index=True)

    return Dataset(name, (len(users), len(items)), renumber(train), renumber(test))
