"""Why BiasMC's miss rate differs from the paper's: its settings, the split, or the counting.

PURLREC_DATA=FOLDER python benchmarks/link_protocol.py

The settings are those that `links --model biasmc` chooses on the training edges. The rows that
change them by a fixed amount show how much each matters. They choose nothing.
"""

from dataclasses import replace
from itertools import product

import numpy as np
from links import PAPER, print_table, read_split
from scipy.sparse import csr_array

from purlrec.data.train_data import TrainData
from purlrec.evaluation.edges import align_edges, split_edges
from purlrec.kernels.pool import Pool
from purlrec.tasks.links.nodes import graph_data
from purlrec.trainers.completion import BiasMCTrainer, BiasParameters
from purlrec.training.context import TrainContext
from purlrec.training.folds import RandomFolds, Validation

RATES = np.array([1e-4, 6e-4])


def miss_rates(scores: np.ndarray, train: csr_array, test: csr_array, rates=RATES) -> np.ndarray:
    """Over ordered pairs, and apart from the package's own count. It overwrites `scores`."""
    held = scores[test.nonzero()]
    scores[(train + test).nonzero()] = -np.inf
    np.fill_diagonal(scores, -np.inf)
    allowed = (rates * (scores.size - len(scores) - train.nnz - test.nnz)).astype(int)
    # A sample's cut leaves a few false alarms to sort, where the grid has a hundred million.
    high = np.sort(scores[scores >= np.quantile(scores.ravel()[::101], 1 - 4 * rates.max())])
    return np.array([np.mean(held < high[-count]) for count in allowed])


def directions_apart(edges: csr_array, seed: int) -> tuple[csr_array, csr_array]:
    """Half the matrix's entries train, so half the test entries have their reverse in training."""
    train = edges.copy()
    train.data[np.random.default_rng(seed).random(edges.nnz) < 0.5] = 0
    train.eliminate_zeros()
    return train, edges - train


def rows_of(name: str, context: TrainContext) -> dict[str, np.ndarray]:
    graph, held = align_edges(*read_split(name))
    train, test, trainer = graph.adjacency, held.adjacency, BiasMCTrainer()
    # With α open, the search does not read the prior.
    chosen = trainer.tune(Validation(RandomFolds(graph_data(graph), 0)), context)

    def scores(log: csr_array, parameters: BiasParameters = chosen, averaged=True) -> np.ndarray:
        rows, columns = trainer.train(TrainData(log), parameters, context).factors()
        if averaged:
            rows, columns = np.hstack([rows, columns]), np.hstack([columns, rows])
        return rows @ columns.T

    plain, doubled = miss_rates(scores(train), train, test, np.r_[RATES, 2 * RATES]).reshape(2, -1)
    rows = {"as the package measures it": plain, "false alarms once, over all n² cells": doubled}
    changes = {
        "rank 50": {"rank": 50},
        "rank 256": {"rank": 256},
        "a third of the penalty": {"penalty": chosen.penalty / 3},
        "three times the penalty": {"penalty": chosen.penalty * 3},
        "rank 256 and four times the penalty": {"rank": 256, "penalty": chosen.penalty * 4},
        "60 sweeps": {"epochs": 60},
    }
    for label, change in changes.items():
        rows[label] = miss_rates(scores(train, replace(chosen, **change)), train, test)

    kept, fifth = (part.adjacency for part in split_edges(graph, 0.2, seed=0))
    # The test edges, which are as many as the training edges, pass for false alarms here.
    rate = RATES[:1] + train.nnz / train.shape[0] ** 2
    rivals = [
        replace(chosen, rank=rank, penalty=chosen.penalty * factor)
        for rank, factor in product((128, 256), (1, 2, 4, 8))
    ]
    best = min(rivals, key=lambda rival: miss_rates(scores(kept, rival), kept, fifth, rate)[0])
    first, second = (f"rank {p.rank} and a penalty of {p.penalty:.3g}" for p in (chosen, best))
    print(f"On {name} the package chooses {first}. One ranking of all pairs chooses {second}.")
    rows["chosen for one ranking of all pairs"] = miss_rates(scores(train, best), train, test)

    apart = directions_apart(train + test, seed=0)
    for label, averaged in (("directions apart", False), ("apart, scores averaged", True)):
        rows[label] = miss_rates(scores(apart[0], averaged=averaged), *apart)
    return rows


if __name__ == "__main__":
    with Pool(1) as pool:
        small, large = (rows_of(name, TrainContext(0, pool, None)) for name in PAPER)
    lines = [[label, *small[label], *large[label]] for label in small]
    lines.append(
        ["as published", *(paper.get(rate, "") for paper in PAPER.values() for rate in RATES)]
    )
    print_table(["BiasMC", "ca-GrQc, 1e-4", "6e-4", "ca-HepPh, 1e-4", "6e-4"], lines)
