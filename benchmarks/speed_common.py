"""What the speed benchmarks share: the libraries on one objective, and ways to measure."""

import io
import multiprocessing
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
from report import data_folder
from scipy.sparse import csr_array, csr_matrix
from threadpoolctl import threadpool_limits

import purlrec
from purlrec.kernels.pool import Pool
from purlrec.scoring.base import Queries
from purlrec.scoring.factors import LowRank
from purlrec.scoring.ranking import best_items, list_blocks

THREADS = 2
# The objective: 30 · Σ_logged (x − 1)² + Σ_blank x² + 15 · (‖W‖² + ‖H‖²).
WEIGHT, RIDGE = 30, 15

warnings.simplefilter("ignore", purlrec.PurlrecWarning)


def matrices(name: str) -> list[csr_array]:
    """A split's train and test, on one grid."""
    folder = data_folder() / "splits" / name
    tables = [pd.read_csv(folder / f"{part}.csv.gz") for part in ("train", "test")]
    shape = pd.concat(tables)[["user", "item"]].max() + 1
    cells = (table[["user", "item"]].to_numpy(np.int32).T for table in tables)
    return [csr_array((np.ones(len(u), np.float32), (u, i)), shape=shape) for u, i in cells]


def fit_purlrec(log, rank, sweeps, threads=THREADS):
    settings = {"alpha": WEIGHT / (WEIGHT + 1), "penalty": 2 * RIDGE / (WEIGHT + 1), "prior": 1.0}
    model = purlrec.BiasMC(rank=rank, epochs=sweeps, probabilities=False, threads=threads)
    return model.set_params(**settings).fit(log)


def fit_implicit(log, rank, sweeps, callback=None):
    from implicit.cpu.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(
            rank, RIDGE, WEIGHT, iterations=sweeps, num_threads=THREADS, random_state=0
        )
        model.fit(csr_matrix(log), show_progress=False, callback=callback)
    return model


def fit_irspack(log, rank, sweeps):
    from irspack import IALSRecommender

    # Its blank cells weigh alpha0, and its logged ones alpha0 + 1.
    settings = {"alpha0": 1 / (WEIGHT - 1), "reg": RIDGE / (WEIGHT - 1), "nu": 0.0}
    settings |= {"loss_type": "ORIGINAL", "train_epochs": sweeps, "n_threads": THREADS}
    with redirect_stdout(io.StringIO()):  # Its progress bar.
        return IALSRecommender(csr_matrix(log), rank, **settings).learn()


FITS = {"purlrec": fit_purlrec, "implicit": fit_implicit, "irspack": fit_irspack}


def factors_of(model) -> LowRank:
    if isinstance(model, purlrec.BiasMC | purlrec.PURL):
        sides = model.user_factors_, model.item_factors_
    elif hasattr(model, "get_user_embedding"):
        sides = model.get_user_embedding(), model.get_item_embedding()
    else:
        sides = model.user_factors, model.item_factors
    return LowRank(*(np.ascontiguousarray(side, np.float32) for side in sides))


def recall(scorer: LowRank, train: csr_array, test: csr_array, every: int = 1) -> float:
    """Recall@20, for every so many of the users who have positives on both sides."""
    users = np.flatnonzero(np.diff(train.indptr) * np.diff(test.indptr))[::every]

    def total(block: slice) -> float:
        lists = best_items(scorer, Queries.of(train, users[block]), 20, include_seen=False)
        truth = test[users[block]]
        return np.sum(truth[lists.positions, lists.items] / np.diff(truth.indptr)[lists.positions])

    with Pool(THREADS) as pool:
        return sum(pool.map(total, list_blocks(scorer, len(users), test.shape[1], 20))) / len(users)


def peak_bytes() -> int:
    """Of this process since it started, on Linux."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * next(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))


def in_new_process(work, *arguments):
    """So that its peak memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()
