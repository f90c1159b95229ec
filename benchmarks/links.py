"""Link prediction: accuracy on public and generated graphs, and the cost of a million edges.

PURLREC_DATA=FOLDER python benchmarks/links.py [public] [bipartite] [generated] [features] [scale]
"""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from planted_graphs import nearby_nodes, noise, paired_trades, shared_topics
from report import data_folder, print_header, print_row, run_command, run_parts

from purlrec.data.graph import Graph
from purlrec.evaluation.edges import MissCurve, split_edges
from purlrec.io.graphs import read_graph
from purlrec.tasks.links.comparison import compare_link_models
from purlrec.tasks.links.names import DEFAULT_LINK_MODEL, LINK_MODELS
from purlrec.tasks.links.nodes import with_nodes

Curves = dict[str, MissCurve]

PICTURE = Path(__file__).parent.parent / "docs" / "images" / "links.png"
HEURISTICS = ("common-neighbours", "adamic-adar", "resource-allocation", "katz", "low-rank-katz")
WITHOUT_FEATURES = [name for name in LINK_MODELS if name not in ("biasimc", "shiftimc")]
FEATURE_NODES = 960
RATES = (1e-4, 6e-4)
# BiasMC's miss rate at each false-positive rate, read off the plots of Hsieh et al. 2015.
PAPER = {"ca-GrQc": {1e-4: 0.65, 6e-4: 0.51}, "ca-HepPh": {1e-4: 0.26}}


def public() -> None:
    """Half the edges of each co-author graph's largest component predict the other half."""
    results = {}
    for name, paper in PAPER.items():
        train, test = read_split(name)
        curves = results[name] = compare_link_models(train, WITHOUT_FEATURES, test)
        rows = [[model, c.precision(), *map(c.miss_rate, RATES)] for model, c in curves.items()]
        rows.append(["BiasMC, as published", "", *(paper.get(rate, "") for rate in RATES)])
        print_table([name, "precision", "miss rate at 1e-4", "at 6e-4"], rows)
        print(f"The default has {lead(curves)[-1]:.3f} times the best heuristic's precision.\n")
    draw(results)


def bipartite() -> None:
    """Logs of users and items as two-sided graphs, with all their pairs in one ranking."""
    for name in ("ml-latest-small", "citeulike"):
        files = (data_folder() / "splits" / name / f"{part}.csv.gz" for part in ("train", "test"))
        train, test = (read_graph(file, bipartite=True) for file in files)
        curves = compare_link_models(train, [DEFAULT_LINK_MODEL, "biasmc", *HEURISTICS], test)
        rows = [[model, c.precision(), *map(c.miss_rate, RATES)] for model, c in curves.items()]
        print_table([name, "precision", "miss rate at 1e-4", "at 6e-4"], rows)


def generated() -> None:
    """Graphs of other kinds, with three tenths of their edges held out."""
    graphs = {
        "power law with triangles": nx.powerlaw_cluster_graph(4000, 6, 0.4, seed=7),
        "small world": nx.watts_strogatz_graph(3000, 12, 0.15, seed=7),
        "geometric": nx.random_geometric_graph(3000, 0.04, seed=7),
        "overlapping groups": nx.uniform_random_intersection_graph(3000, 800, 0.0025, seed=7),
        "planted communities": nx.planted_partition_graph(40, 50, 0.25, 0.001, seed=7),
        "preferential attachment": nx.barabasi_albert_graph(4000, 6, seed=7),
        "directed scale-free": nx.DiGraph(nx.scale_free_graph(5000, 0.2, 0.75, 0.05, seed=7)),
    }
    rows = []
    for name, graph in graphs.items():
        graph.remove_edges_from(list(nx.selfloop_edges(graph)))
        train, test = split_edges(read_graph(graph), 0.3, seed=7)
        curves = compare_link_models(train, [DEFAULT_LINK_MODEL, *HEURISTICS], test)
        rows.append([name, f"{graph.number_of_edges():,}", *lead(curves)])
    print_table(["graph", "edges", "default", "best heuristic", "its precision", "ratio"], rows)


def features() -> None:
    """Planted graphs. Half the edges are held out, or else all those of every tenth node."""
    rows = []
    for planted in (nearby_nodes, paired_trades, shared_topics):
        edges, table = planted(FEATURE_NODES, degree=8)
        is_cold = (edges % 10 == 0).any(axis=1)
        splits = {
            "half the edges": split_edges(read_graph(edges), 0.5, seed=7),
            "a tenth of the nodes": (read_graph(edges[~is_cold]), read_graph(edges[is_cold])),
        }
        tables = [table[["id"]], table, table.merge(noise(FEATURE_NODES))]
        for held_out, (train, test) in splits.items():
            runs = [(DEFAULT_LINK_MODEL, nodes) for nodes in tables] + [("biasimc", table)]
            figures = [
                compare_link_models(with_nodes(train, nodes), [name], test)[name].precision()
                for name, nodes in runs
            ]
            rows.append([planted.__name__.replace("_", " "), held_out, *figures])
    header = ["no features", "features", "features and noise", "biasimc"]
    print_table(["graph", "held out", *header], rows)


def scale() -> None:
    """`links -k 10` in a process of its own, whose peak memory is then its own too."""
    with TemporaryDirectory() as folder:
        edges, path = power_law_edges(nodes=250_000, edges=1_000_000), Path(folder, "edges.csv")
        edges.to_csv(path, index=False)
        command = ["links", str(path), "-k", "10", "--threads", "2", "-o", f"{folder}/links.csv"]
        seconds, peak = run_command(*command)
    degrees = edges.stack().value_counts()
    sizes = (f"{size:,}" for size in (len(edges), len(degrees), degrees.max(), round(seconds)))
    header = ["edges", "nodes", "largest degree", "seconds", "peak GB"]
    print_table(header, [[*sizes, f"{peak / 1e9:.1f}"]])


def read_split(name: str) -> list[Graph]:
    folder = data_folder() / "splits" / name.lower()
    return [read_graph(folder / f"{part}.csv.gz") for part in ("train", "test")]


def power_law_edges(nodes: int, edges: int, exponent: float = 2.3) -> pd.DataFrame:
    """Chung and Lu's model: each end of an edge is drawn in proportion to its node's weight."""
    weights = np.arange(1, nodes + 1) ** (-1 / (exponent - 1))
    ends = np.random.default_rng(0).choice(nodes, (2 * edges, 2), p=weights / weights.sum())
    pairs = pd.DataFrame(np.sort(ends), columns=["source", "target"])
    return pairs[pairs["source"] != pairs["target"]].drop_duplicates().head(edges)


def lead(curves: Curves) -> tuple[float, str, float, float]:
    """The default's precision, the best heuristic, its precision, and the ratio of the two."""
    best = max(HEURISTICS, key=lambda name: curves[name].precision())
    ours, theirs = curves[DEFAULT_LINK_MODEL].precision(), curves[best].precision()
    return ours, best, theirs, ours / theirs


def draw(results: dict[str, Curves]) -> None:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    rates = np.geomspace(1e-6, 1, 300)
    panels = figure.subplots(1, len(results), sharey=True)
    for axes, (name, curves) in zip(panels, results.items(), strict=True):
        for model, curve in curves.items():
            style = {"linestyle": "--", "linewidth": 1} if model in HEURISTICS else {"linewidth": 2}
            axes.plot(rates, [curve.miss_rate(rate) for rate in rates], label=model, **style)
        axes.plot(list(PAPER[name]), list(PAPER[name].values()), "kx", label="BiasMC in the paper")
        axes.set(title=name, xscale="log", xlabel="false-positive rate", ylim=(0, 1))
        axes.grid(alpha=0.3)
    panels[0].set_ylabel("miss rate")
    panels[-1].legend()
    figure.savefig(PICTURE, dpi=100)


def print_table(header: list[str], rows: Iterable[Iterable[object]]) -> None:
    print_header("", *header)
    for row in rows:
        print_row(*row)
    print()


if __name__ == "__main__":
    run_parts(public, bipartite, generated, features, scale)
