"""Graphs whose edges follow from their nodes' features."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree


def nearby_nodes(nodes, degree=6, seed=0):
    """Each node links to a few of its 30 nearest in a cube."""
    random = np.random.default_rng(seed)
    points = random.random((nodes, 3))
    nearest = KDTree(points).query(points, 31)[1][:, 1:]
    sources, ranks = np.nonzero(random.random(nearest.shape) < degree / 60)
    table = pd.DataFrame({"id": range(nodes), **dict(zip("xyz", points.T, strict=True))})
    return _edges(sources, nearest[sources, ranks]), table


def paired_trades(nodes, degree=6, seed=0):
    """Nodes of twelve trades. Each links only to one other trade, so like nodes never link."""
    random = np.random.default_rng(seed)
    sources = random.integers(nodes, size=nodes * degree // 2)
    targets = 12 * random.integers(nodes // 12, size=len(sources)) + (sources % 12 ^ 1)
    table = pd.DataFrame({"id": range(nodes), "trade": [f"trade {n % 12}" for n in range(nodes)]})
    return _edges(sources, targets), table


def shared_topics(nodes, degree=6, seed=0):
    """Groups of 20 nodes, whose texts have 3 of their group's 8 words and 5 common ones."""
    random = np.random.default_rng(seed)
    sources = random.integers(nodes, size=nodes * degree // 2)
    targets = sources // 20 * 20 + random.integers(20, size=len(sources))
    own = np.arange(nodes)[:, None] // 20 * 8 + random.integers(8, size=(nodes, 3))
    words = np.hstack([own + 1000, random.integers(1000, size=(nodes, 5))])
    texts = [" ".join(f"w{word}" for word in row) for row in words]
    return _edges(sources, targets), pd.DataFrame({"id": range(nodes), "about": texts})


def noise(nodes, columns=10, seed=1):
    values = np.random.default_rng(seed).normal(size=(nodes, columns))
    return pd.DataFrame(values).add_prefix("noise").rename_axis("id").reset_index()


def _edges(sources, targets):
    ends = np.unique(np.sort(np.column_stack([sources, targets])[sources != targets]), axis=0)
    return pd.DataFrame(ends, columns=["source", "target"])
