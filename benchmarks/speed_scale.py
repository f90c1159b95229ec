"""Generated logs of tens of millions of entries. Parts of speed.py."""

import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
from generated import power_law_log
from report import print_header, print_row, run_command, timed
from scipy.sparse import load_npz, save_npz
from speed_common import FITS, fit_implicit, in_new_process, peak_bytes

ENTRIES_PER_ROW = 40


def _generate(path: Path, nodes: int, entries: int) -> int:
    log = power_law_log(nodes, nodes, entries)
    if path.suffix == ".csv":
        pyarrow.csv.write_csv(pa.table(log.nonzero(), names=["user", "item"]), path)
    else:
        save_npz(path, log, compressed=False)
    return log.nnz


def _fit(library: str, path: Path, rank: int, sweeps: list[int]) -> tuple[list[float], int, int]:
    """The seconds of each fit, the peak bytes, and the bytes before the log was loaded."""
    FITS[library](power_law_log(500, 500, 5000), 8, 1)
    idle, log = peak_bytes(), load_npz(path)
    return [timed(FITS[library], log, rank, count)[0] for count in sweeps], peak_bytes(), idle


def growth() -> None:
    """A sweep's time is what three more sweeps add, divided by three."""
    print_header("BiasMC at rank 100", "entries", "seconds a sweep", "GB beyond the imports")
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "log.npz")
        for wanted in (2_000_000, 20_000_000):
            entries = in_new_process(_generate, path, wanted // ENTRIES_PER_ROW, wanted)
            seconds, peak, idle = in_new_process(_fit, "purlrec", path, 100, [1, 4] * 2)
            results.append(((min(seconds[1::2]) - min(seconds[::2])) / 3, (peak - idle) / 1e9))
            print_row(f"{entries:,}", *results[-1])
    print_row("ratio", *(f"{large / small:.1f}" for small, large in zip(*results, strict=True)))


def graph() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "graph.npz")
        entries = in_new_process(_generate, path, 2_100_000, 90_300_000)
        title = f"10 sweeps at rank 100 over 2,100,000 nodes and {entries:,} entries"
        print_header(title, "library", "seconds", "peak GB")
        (seconds,), peak, _ = in_new_process(_fit, "purlrec", path, 100, [10])
        print_row("purlrec", f"{seconds:.0f}", f"{peak / 1e9:.1f}")
        seconds, peak = in_new_process(_implicit_ten_sweeps, path)
        print_row("`implicit`, from one sweep", f"{seconds:.0f}", f"{peak / 1e9:.1f}")
        print_row("Hsieh et al. 2015, as published for their own machine and graph", 516, "")


def _implicit_ten_sweeps(path: Path) -> tuple[float, int]:
    """A fit of one sweep, plus nine times that sweep: each takes the same three steps a row."""
    sweeps = []
    seconds, _ = timed(fit_implicit, load_npz(path), 100, 1, lambda _, s, *__: sweeps.append(s))
    return seconds + 9 * sweeps[0], peak_bytes()


def default_model(wanted: int = 20_000_000) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        path, model = Path(scratch, "log.csv"), Path(scratch, "model.purl")
        rows = in_new_process(_generate, path, wanted // ENTRIES_PER_ROW, wanted * 201 // 200)
        seconds, peak = run_command("fit", path, "-o", model)
        size = model.stat().st_size
    title = "`purlrec fit` with no settings, from a CSV file to the model's"
    print_header(title, "rows", "minutes", "peak GB", "file, GB")
    print_row(f"{rows:,}", f"{seconds / 60:.1f}", f"{peak / 1e9:.1f}", f"{size / 1e9:.1f}")


def largest_default_model() -> None:
    default_model(100_000_000)
