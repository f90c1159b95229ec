"""Each kernel's rate, beside what one core of this machine can do. A part of speed.py."""

import numpy as np
from report import print_header, print_row, timed
from speed_common import RIDGE, WEIGHT, factors_of, fit_purlrec, matrices

from purlrec.arrays import entry_rows
from purlrec.kernels.als import improve_rows
from purlrec.kernels.pool import Pool
from purlrec.kernels.sparse import add_product, pair_products
from purlrec.kernels.topk import largest_columns
from purlrec.solvers.als import STEPS
from purlrec.solvers.factors import gram, transform

RANK = 128


def kernels() -> None:
    log, _ = matrices("gowalla")
    scorer = factors_of(fit_purlrec(log, RANK, 2))
    users, items = scorer.user_factors, scorer.item_factors
    scores, rows, weights = users[:1000] @ items.T, entry_rows(log), WEIGHT * log.data
    diagonal = (items**2).sum(axis=0) + RIDGE
    arrays, out = (log.indptr, log.indices, weights), users.copy()
    gathered, square = 4 * RANK * log.nnz, np.ones((2048, 2048), np.float32)

    with Pool(1) as pool:
        flops = 2 * 2048**3 / timed(lambda: square @ square, repeats=5)[0]
        large = np.ones(100_000_000, np.float32)
        bandwidth = large.nbytes / timed(large.max, repeats=5)[0]
        work = {
            "improve_rows": (
                lambda: improve_rows(out, *arrays, 1.0, items, diagonal, STEPS),
                (4 * (STEPS + 1) * RANK * log.nnz, gathered),
            ),
            "add_product": (lambda: add_product(out, *arrays, items), (gathered / 2, gathered)),
            "pair_products": (
                lambda: pair_products(users, rows, items, log.indices),
                (gathered / 2, gathered),
            ),
            "gram": (lambda: gram(items, pool), (items.size * RANK, items.nbytes)),
            "transform": (
                lambda: transform(items, np.eye(RANK), pool),
                (2 * items.size * RANK, 2 * items.nbytes),
            ),
            "largest_columns": (lambda: largest_columns(scores, 20), (0, scores.nbytes)),
        }
        title = f"One core: {flops / 1e9:.0f} GFLOP/s, and {bandwidth / 1e9:.1f} GB/s from memory"
        print_header(title, "kernel", "ms", "share of the product rate", "share of the bandwidth")
        for name, (run, (operations, moved)) in work.items():
            seconds, _ = timed(run, repeats=4)
            shares = operations / seconds / flops, moved / seconds / bandwidth
            print_row(name, f"{1000 * seconds:.0f}", *(f"{share:.0%}" for share in shares))
