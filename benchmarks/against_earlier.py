"""The default model beside that of an earlier checkout, in one run on one machine.

    PURLREC_DATA=FOLDER python benchmarks/against_earlier.py EARLIER/src [SPLIT...]

Each figure is of a whole process, with its kernels compiled. Each cell is earlier → now.
"""

import os
import subprocess
import sys
import time
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from accuracy import LIST_LENGTHS, split
from report import calibration_gap, data_folder, print_header, print_row

import purlrec
from purlrec.evaluation.metrics import measure


def run(source, *arguments):
    """The seconds, the CPU seconds and the peak GB of a command of one checkout."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    command = [sys.executable, "-m", "purlrec", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(source)}
    process = subprocess.Popen(command, stdout=quiet, stderr=quiet, env=environment)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def figures(source, name, holdout, k, scratch):
    path, user = Path(scratch, "model.purl"), holdout.train.users.take(np.zeros(1, int))[0]
    seconds, cpu, peak = run(
        source, "fit", data_folder() / "splits" / name / "train.csv.gz", "-o", path
    )
    all_lists = run(source, "recommend", path, "-k", 20, "-o", Path(scratch, "lists.parquet"))[1]
    one_list = np.median([run(source, "recommend", path, user)[0] for _ in range(3)])
    model = purlrec.load(path)
    means = measure(model, holdout, k).means()
    return [
        *(f"{value:.1f}" for value in (seconds, cpu, peak, path.stat().st_size / 1e6, all_lists)),
        f"{one_list:.2f}",
        *(f"{means[metric]:.4f}" for metric in ("ndcg", "recall")),
        gap_from_truth(model, holdout) if name == "kuairec" else "",
    ]


def gap_from_truth(model, holdout):
    """Where the test holds every missing positive: of the top 20's probabilities."""
    lists, train = model.recommend(k=20), holdout.train
    cells = train.users.find(lists["user"]), train.items.find(lists["item"])
    return f"{calibration_gap(lists['probability'].to_numpy(), holdout.is_positive(*cells)):.3f}"


if __name__ == "__main__":
    warnings.simplefilter("ignore", purlrec.PurlrecWarning)
    sources = Path(sys.argv[1]).resolve(), Path(purlrec.__file__).parents[1]
    for source in sources:
        run(source, "demo")
    columns = "fit, s", "CPU s", "peak GB", "file MB", "all lists, CPU s", "one list, s"
    print_header("purlrec fit", "split", *columns, "NDCG", "recall", "calibration gap")
    for name, k in LIST_LENGTHS.items():
        if name in sys.argv[2:] or not sys.argv[2:]:
            holdout = split(name)
            with TemporaryDirectory() as scratch:
                pairs = zip(*(figures(s, name, holdout, k, scratch) for s in sources), strict=True)
            print_row(name, *(" → ".join(pair) if pair[0] else "" for pair in pairs))
