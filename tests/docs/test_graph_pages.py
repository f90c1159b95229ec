"""The examples of the pages on links and on clustering run, and do what the pages say."""

from io import StringIO
from itertools import combinations

import numpy as np
import pandas as pd
import pytest


def test_links(follow, monkeypatch):
    networkx = pytest.importorskip("networkx")
    # The trees would learn from eight folds.
    monkeypatch.setattr("purlrec.tasks.links.combined._HELD_OUT_ENTRIES", 250)
    monkeypatch.setattr("purlrec.training.folds._MOST_VALIDATION_FOLDS", 1)
    # The true graph is ten cliques of ten nodes, and each of four screens finds a quarter of it.
    random = np.random.default_rng(0)
    truth = [(a, b) for a, b in combinations(range(100), 2) if a // 10 == b // 10]
    found = [(*edge, screen) for edge in truth for screen in "abcd" if random.random() < 0.25]
    screens = pd.DataFrame(found, columns=["source", "target", "screen"])
    screens.to_csv("screens.csv", index=False)
    edges = screens[["source", "target"]].drop_duplicates()
    edges.to_csv("ca-GrQc.txt.gz", sep="\t", header=["# FromNodeId", "ToNodeId"], index=False)
    edges.to_csv("follows.csv", index=False)
    edges.to_csv("edges.csv", index=False)
    known = set(map(frozenset, edges.to_numpy()))
    hidden = set(map(frozenset, truth)) - known

    reader = follow("docs/links.md")

    for links in (pd.read_csv("links.csv"), pd.read_csv("candidates.csv")):
        pairs = list(map(frozenset, links[["source", "target"]].to_numpy()))
        assert len(set(pairs) - known) == 1000 and links["score"].is_monotonic_decreasing
        assert len(hidden.intersection(pairs[:100])) > 90
    _, follows, _, prior, compared = reader.outputs.values()
    assert set(pd.read_csv(StringIO(follows))["source"].value_counts()) == {10}
    assert len(reader.names["candidates"]) == 100
    novel, rows = networkx.les_miserables_graph(), reader.names["links"]
    assert len(rows) and not any(map(novel.has_edge, rows["source"], rows["target"]))
    missing = reader.names["missing"]
    assert missing == pytest.approx(len(hidden), rel=0.3) and f"{missing} true" in prior
    heuristics = ["common-neighbours", "adamic-adar", "resource-allocation"]
    table = pd.read_csv(StringIO(compared))
    assert table["model"].tolist() == ["combined", "biasmc", *heuristics]
    assert table["edges"][0] == pytest.approx(len(edges) / 5, abs=1)


def test_clustering(follow):
    # Two features tell the shelf, and the third is noise.
    random, shelves = np.random.default_rng(0), np.arange(120) % 12
    features = np.column_stack([shelves % 4, shelves // 4, np.zeros(120)])
    features += random.normal(size=(120, 3)) * [0.05, 0.05, 1]
    products = pd.DataFrame(features, columns=["width", "height", "price"]).rename("p{}".format)
    products.to_csv("products.csv", index_label="product")
    pairs = pd.DataFrame({"source": products.index[:60], "target": products.index[60:]})
    pairs.to_csv("same-shelf.csv", index=False)

    in_python = follow("docs/clustering.md").names["shelves"]

    found = pd.read_csv("shelves.csv")
    assert found["id"].tolist() == products.index.tolist()
    assert len(set(zip(found["cluster"], shelves, strict=True))) == found["cluster"].nunique() == 12
    assert in_python["cluster"].tolist() == found["cluster"].tolist()
