"""Clustering from same-cluster pairs: the error beside the paper's and k-means', and the cost.

PURLREC_DATA=FOLDER python benchmarks/clustering.py [paper] [others] [scale]
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from report import data_folder, print_header, print_row, run_command, run_parts
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.metrics import rand_score
from sklearn.preprocessing import scale as standardised

import purlrec

COLUMNS = ("data", "points", "clusters", "pairs", "k-means", "purlrec", "its worst draw")
# BiasIMC's error at each number of pairs, read off the plots of Hsieh et al. 2015.
PAPER = {
    "Mushroom": {160: 0.046, 400: 0.029, 8000: 0.020},
    "Segment": {140: 0.087, 1500: 0.074, 7500: 0.067},
}


def paper() -> None:
    """The paper's two data sets."""
    mushroom = pd.read_csv(data_folder() / "uci" / "agaricus-lepiota.data", header=None)
    segment = np.loadtxt(data_folder() / "uci" / "segment.dat")
    sets = {
        "Mushroom": (mushroom.iloc[:, 1:], mushroom[0]),
        "Segment": (segment[:, :-1], segment[:, -1]),
    }
    print_header("Share of all pairs judged wrongly", *COLUMNS, "as published")
    for name, (features, classes) in sets.items():
        for count, published in PAPER[name].items():
            print_row(name, *errors(features, classes, count, draws=5), published)


def others() -> None:
    """scikit-learn's bundled sets, and generated ones of other shapes."""
    rings, ring = datasets.make_circles(2000, noise=0.07, factor=0.5, random_state=7)
    noise = np.random.default_rng(7).standard_normal((2000, 2))
    sets = {
        "digits": (*datasets.load_digits(return_X_y=True), 200),
        "wine": (*datasets.load_wine(return_X_y=True), 40),
        "breast cancer": (*datasets.load_breast_cancer(return_X_y=True), 60),
        "two rings, two columns of noise": (np.hstack([standardised(rings), noise]), ring, 140),
        "blobs beside a louder grouping": (*decoyed_blobs(3000, 10), 140),
        "40 plain blobs": (*datasets.make_blobs(3000, 10, centers=40, random_state=7), 60),
    }
    print_header("Share of all pairs judged wrongly", *COLUMNS)
    for name, (features, classes, count) in sets.items():
        print_row(name, *errors(features, classes, count, draws=3))


def scale() -> None:
    """The command on 100,000 points with 50 features, from CSV to CSV."""
    features, classes = decoyed_blobs(100_000, 10)
    print_header("100,000 points", "pairs", "seconds", "GB", "k-means", "purlrec")
    plain = k_means_error(features, classes, seed=0)
    with TemporaryDirectory() as folder:
        points, pairs, result = (Path(folder, f"{name}.csv") for name in ("points", "pairs", "out"))
        as_table(features).to_csv(points, index=False, float_format="%.5f")
        for count in (1000, 100_000):
            draw_pairs(classes, count, seed=0).to_csv(pairs, index=False)
            seconds, peak = run_command("cluster", points, pairs, "--clusters", 10, "-o", result)
            error = 1 - rand_score(classes, pd.read_csv(result)["cluster"])
            print_row(f"{count:,}", f"{seconds:.0f}", f"{peak / 1e9:.2f}", plain, error)


def errors(features, classes, count: int, draws: int) -> list:
    """A row of COLUMNS, without the name. Each draw has its own pairs and its own seed."""
    classes, table = pd.factorize(np.asarray(classes))[0], as_table(features)
    clusters, ours, plain = int(classes.max()) + 1, [], []
    for seed in range(draws):
        pairs = draw_pairs(classes, count, seed)
        found = purlrec.cluster(table, pairs, clusters, seed=seed)
        ours.append(1 - rand_score(classes, found["cluster"]))
        plain.append(k_means_error(features, classes, seed))
    sizes = f"{len(classes):,}", clusters, f"{count:,}"
    return [*sizes, np.mean(plain), np.mean(ours), max(ours)]


def k_means_error(features, classes: np.ndarray, seed: int) -> float:
    """On one-hot categories, or on standardised numbers."""
    is_text = isinstance(features, pd.DataFrame)
    points = pd.get_dummies(features).to_numpy(float) if is_text else standardised(features)
    k_means = KMeans(classes.max() + 1, n_init=10, random_state=seed)
    return 1 - rand_score(classes, k_means.fit_predict(points))


def draw_pairs(classes: np.ndarray, count: int, seed: int) -> pd.DataFrame:
    """A uniform sample of the distinct pairs whose points share a class."""
    random, pairs = np.random.default_rng(seed), np.empty((0, 2), int)
    while len(pairs) < count:
        a, b = random.integers(len(classes), size=(2, 10 * count))
        drawn = np.column_stack([a, b])[(a < b) & (classes[a] == classes[b])]
        pairs = np.unique(np.vstack([pairs, drawn]), axis=0)
    return pd.DataFrame(random.permutation(pairs)[:count], columns=["first", "second"])


def decoyed_blobs(points: int, clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """Of 50 columns, 10 tell the class, 20 an unrelated and clearer grouping, and 20 nothing."""
    random = np.random.default_rng(7)
    classes, decoys = random.integers(clusters, size=(2, points))
    features = random.standard_normal((points, 50))
    features[:, :10] += 1.5 * random.standard_normal((clusters, 10))[classes]
    features[:, 10:30] += 4 * random.standard_normal((clusters, 20))[decoys]
    return features, classes


def as_table(features) -> pd.DataFrame:
    return pd.DataFrame(features).add_prefix("x").rename_axis("id").reset_index()


if __name__ == "__main__":
    run_parts(paper, others, scale)
