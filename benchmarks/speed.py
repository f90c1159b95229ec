"""Speed beside `implicit`, `irspack` and PyTorch: python benchmarks/speed.py [PART...]

The tables go to standard output, and the plot to docs/images/speed.png.
"""

import compileall
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from report import gowalla_model, print_header, print_row, run_command, run_parts, timed
from scipy.sparse import csr_matrix
from speed_common import (
    FITS,
    THREADS,
    factors_of,
    fit_implicit,
    fit_purlrec,
    in_new_process,
    matrices,
    peak_bytes,
    recall,
)
from speed_kernels import kernels
from speed_purl import purl
from speed_scale import default_model, graph, growth, largest_default_model
from threadpoolctl import threadpool_limits

import purlrec

MOST_SWEEPS = 15
PLOT = Path(__file__).parent.parent / "docs" / "images" / "speed.png"


def _until(goal: float, fit, rank: int, train, test) -> list[tuple[float, float]]:
    """Seconds and recall after 1, 2, … sweeps, up to the first that reaches the goal."""
    fit(train[:100], 8, 1)
    points = []
    for sweeps in range(1, MOST_SWEEPS + 1):
        seconds, model = timed(fit, train, rank, sweeps)
        points.append((seconds, recall(factors_of(model), train, test)))
        if points[-1][1] >= goal:
            points[-1] = min(seconds, timed(fit, train, rank, sweeps, repeats=2)[0]), points[-1][1]
            break
    return points


def _race(name: str, rank: int) -> tuple[float, dict]:
    train, test = matrices(name)
    goal = 0.99 * recall(factors_of(fit_implicit(train, rank, MOST_SWEEPS)), train, test)
    curves = {library: _until(goal, fit, rank, train, test) for library, fit in FITS.items()}
    ends = {library: c[-1][0] if c[-1][1] >= goal else np.inf for library, c in curves.items()}
    cells = (
        f"{ends[library]:.2f} s ({len(curve)})" if ends[library] < np.inf else "not reached"
        for library, curve in curves.items()
    )
    ratio = min(ends["implicit"], ends["irspack"]) / ends["purlrec"]
    print_row(name, rank, f"{goal:.3f}", *cells, f"{ratio:.1f}" if 0 < ratio < np.inf else "")
    return goal, curves


def fits() -> None:
    title = "Time (and sweeps) to 99% of the Recall@20 that `implicit` has after 15 sweeps"
    print_header(title, "log", "rank", "goal", *FITS, "speed-up over the faster peer")
    cases = ("gowalla", 32), ("gowalla", 128), ("gowalla", 256), ("kuairec", 128)
    races = {case: _race(*case) for case in cases}
    _plot(*races["gowalla", 128])


def _plot(goal: float, curves: dict) -> None:
    from matplotlib.figure import Figure

    axes = Figure(figsize=(6, 3.4), layout="constrained").subplots()
    for library, points in curves.items():
        axes.plot(*zip(*points, strict=True), marker="o", label=library)
    axes.axhline(goal, color="grey", linestyle=":", label="the goal")
    axes.set(xlabel="seconds to fit, two cores", ylabel="Recall@20", xlim=(0, None))
    axes.set_title("Gowalla at rank 128: a point for each sweep")
    axes.legend(loc="lower right")
    axes.figure.savefig(PLOT, dpi=110)


def _first_fit(library: str) -> tuple[float, int]:
    train, _ = matrices("gowalla")
    return timed(FITS[library], train, 128, 1)[0], peak_bytes()


def first_fit() -> None:
    print_header("One sweep in a new process, with its imports", "library", "seconds", "peak MB")
    for library in FITS:
        seconds, peak = in_new_process(_first_fit, library)
        print_row(library, f"{seconds:.1f}", round(peak / 1e6))
    with tempfile.TemporaryDirectory() as empty:
        os.environ["NUMBA_CACHE_DIR"] = empty
        seconds, peak = in_new_process(_first_fit, "purlrec")
        del os.environ["NUMBA_CACHE_DIR"]
    print_row("purlrec, compiling", f"{seconds:.1f}", round(peak / 1e6))


def lists() -> None:
    train, _ = matrices("gowalla")
    ours, theirs = fit_purlrec(train, 128, MOST_SWEEPS), fit_implicit(train, 128, MOST_SWEEPS)
    users, rows = np.arange(train.shape[0]), csr_matrix(train)
    our_seconds, listed = timed(lambda: ours.recommend(k=20), repeats=3)
    their_seconds = np.inf
    for blas_threads in (1, THREADS):
        with threadpool_limits(blas_threads, "blas"):
            seconds, _ = timed(lambda: theirs.recommend(users, rows, N=20), repeats=2)
        their_seconds = min(their_seconds, seconds)

    scorer, sample = factors_of(ours), users[::15]
    scores = np.where(
        train[sample].toarray(), -np.inf, scorer.user_factors[sample] @ scorer.item_factors.T
    )
    exact = -np.sort(np.partition(-scores, 20)[:, :20])
    found = np.take_along_axis(scores, listed["item"].to_numpy().reshape(-1, 20)[sample], axis=1)
    columns = "purlrec", "implicit", "ratio", "largest gap from an exact search"
    print_header("The top 20 for every Gowalla user, seconds", *columns)
    gap = np.abs(found - exact).max()
    print_row(our_seconds, their_seconds, their_seconds / our_seconds, f"{gap:.0e}")


def threads() -> None:
    train, _ = matrices("gowalla")
    fit_purlrec(train[:100], 8, 1)
    square = np.ones((3000, 3000), np.float32)

    def multiply(count: int) -> None:
        with threadpool_limits(count, "blas"):
            np.matmul(square, square)

    print_header("Threads, seconds", "work", "one", "two", "ratio")
    works = {"15 sweeps": partial(fit_purlrec, train, 128, MOST_SWEEPS), "BLAS alone": multiply}
    for name, work in works.items():
        one, two = np.min([[timed(work, count)[0] for count in (1, 2)] for _ in range(4)], axis=0)
        print_row(name, one, two, one / two)


def one_list() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        model = gowalla_model(scratch)
        # An installed package has its bytecode. A clone may not.
        compileall.compile_dir(Path(purlrec.__file__).parent, quiet=1)
        runs = [run_command("recommend", model, "7")[0] for _ in range(8)][1:]
        print(
            f"\nOne user's list from Auto's file takes {np.median(runs):.1f} s as a whole process."
        )


if __name__ == "__main__":
    small = fits, first_fit, lists, threads, kernels, purl, one_list
    run_parts(*small, growth, graph, default_model, largest_default_model)
