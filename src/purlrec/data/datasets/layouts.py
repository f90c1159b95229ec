"""Each data set's files, as pandas frames."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from purlrec.data.datasets import sources
from purlrec.data.datasets.download import Source, find_files, locate
from purlrec.data.output import AnyPath
from purlrec.errors import InputError

_LEAST_POSITIVE_RATING = 4
_LEAST_POSITIVE_WATCH_RATIO = 2
_RATED = {"user": "int64", "item": "int64", "rating": "float64"}
_YAHOO_FILES = [f"ydata-ymusic-rating-study-v1_0-{part}.txt" for part in ("train", "test")]


class Study(NamedTuple):
    """Ratings of what users chose, and of what they were shown regardless of their choice."""

    train: pd.DataFrame
    """`user, item, rating, label`. The label is 1 for a positive and 0 for the rest."""
    test: pd.DataFrame
    users: pd.DataFrame
    """Every user of the grid, and then any features."""
    items: pd.DataFrame


class Films(NamedTuple):
    ratings: pd.DataFrame
    """`user, item, rating, time, label`. The time is in Unix seconds."""
    items: pd.DataFrame
    """`item, title, genres`."""


def coat(folder: AnyPath | None = None) -> Study:
    """290 shoppers × 300 coats (Schnabel et al. 2016; CC BY-NC 4.0). 4 stars or more is positive.

    Args:
        folder: Where the unpacked files are. By default they are downloaded once, and cached.
    """
    paths = locate(sources.COAT, folder)
    train, test = (_coat_ratings(paths[f"{part}.ascii"]) for part in ("train", "test"))
    return Study(train, test, _coat_features("user", paths), _coat_features("item", paths))


def kuairec(folder: AnyPath | None = None) -> Study:
    """Short videos (Gao et al. 2022; CC BY-SA 4.0). The rating is the watch ratio: 2 is positive.

    `train` is the big matrix, and `test` the small one, in which almost every cell was watched.
    `folder` is as in `coat`.
    """
    paths = locate(sources.KUAIREC, folder)
    columns = ["user_id", "video_id", "watch_ratio"]
    train, test = (
        _labelled(_read(paths[name], _RATED, columns), _LEAST_POSITIVE_WATCH_RATIO)
        for name in ("big_matrix.csv", "small_matrix.csv")
    )
    return _study_of(train, test)


def yahoo_r3(folder: AnyPath) -> Study:
    """Songs (Yahoo! Webscope R3), from your own licensed files. 4 stars or more is positive."""
    remedy = "Yahoo! R3 is licensed by signed agreement and is never downloaded. Use your own copy"
    if folder is None:
        raise InputError(f"{remedy}, and name its folder.")
    train, test = (
        _labelled(_read(path, _RATED, sep="\t", header=None), _LEAST_POSITIVE_RATING)
        for path in find_files(folder, _YAHOO_FILES, remedy).values()
    )
    return _study_of(train, test)


def movielens(folder: AnyPath | None = None) -> Films:
    """ml-latest-small (Harper and Konstan 2015; non-commercial). 4 stars or more is positive.

    `folder` is as in `coat`, and may hold a larger MovieLens set of the same layout.
    """
    paths = locate(sources.MOVIELENS, folder)
    columns = ["userId", "movieId", "rating", "timestamp"]
    ratings = _read(paths["ratings.csv"], _RATED | {"time": "int64"}, columns)
    kinds = {"item": "int64", "title": "str", "genres": "str"}
    films = _read(paths["movies.csv"], kinds, ["movieId", "title", "genres"])
    return Films(_labelled(ratings, _LEAST_POSITIVE_RATING), films)


def snap(name: str, folder: AnyPath | None = None) -> pd.DataFrame:
    """The edges `source, target` of a graph that SNAP publishes as NAME.txt.gz, as they stand.

    The co-author graphs "ca-GrQc" and "ca-HepPh" (Leskovec et al. 2007) have checksums, and list
    each edge in both directions. `folder` is as in `coat`.
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
        raise InputError(f"{name!r} is not the name of a SNAP graph. Try 'ca-GrQc' or 'ca-HepPh'.")
    name = {known.lower(): known for known in sources.SNAP_CHECKSUMS}.get(name.lower(), name)
    file = f"{name}.txt.gz"
    source = Source(name, f"{sources.SNAP_URL}/{file}", {file: sources.SNAP_CHECKSUMS.get(name)})
    kinds = {"source": "int64", "target": "int64"}
    return _read(locate(source, folder)[file], kinds, [0, 1], sep=r"\s+", header=None, comment="#")


def _coat_ratings(path: Path) -> pd.DataFrame:
    with _reading(path):
        stars = np.loadtxt(path, ndmin=2)
    users, items = stars.nonzero()
    rated = pd.DataFrame({"user": users, "item": items, "rating": stars[users, items]})
    return _labelled(rated, _LEAST_POSITIVE_RATING)


def _coat_features(role: str, paths: dict[str, Path]) -> pd.DataFrame:
    """The file has a 0/1 column for each `feature:value`, and the frame one for each feature."""
    path = paths[f"{role}_features.ascii"]
    with _reading(path):
        names = paths[f"{role}_features_map.txt"].read_text().splitlines()
        flags = pd.DataFrame(np.loadtxt(path, int, ndmin=2), columns=names)
        features = pd.from_dummies(flags, sep=":")
    return features.rename_axis(role).reset_index()


def _read(
    path: Path, kinds: dict[str, str], columns: list[Any] | None = None, **options: Any
) -> pd.DataFrame:
    """The file's `columns`, or all of them, under the names and types of `kinds`."""
    with _reading(path):
        table = pd.read_csv(path, usecols=columns, **options)
        table = table[columns or table.columns]
        if table.shape[1] != len(kinds):
            raise ValueError(f"it should have {len(kinds)} columns, not {table.shape[1]}")
        if len(gaps := np.flatnonzero(table.isna().any(axis=1))):
            raise ValueError(f"row {gaps[0] + 1:,} lacks a value")
        return table.set_axis(list(kinds), axis=1).astype(kinds)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError, zlib.error) as error:
        cause = str(error).strip().rstrip(".")
        raise InputError(
            f"{path} is not laid out as its authors published it: {cause}. "
            "Replace it with the original file."
        ) from None


def _labelled(rated: pd.DataFrame, least_positive: float) -> pd.DataFrame:
    return rated.assign(label=(rated["rating"] >= least_positive).astype(np.int64))


def _study_of(train: pd.DataFrame, test: pd.DataFrame) -> Study:
    users, items = (
        pd.DataFrame({role: np.union1d(train[role].unique(), test[role].unique())})
        for role in ("user", "item")
    )
    return Study(train, test, users, items)
