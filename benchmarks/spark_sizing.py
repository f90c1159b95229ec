"""The driver's memory at ten times the rows, and the sizing formulas beside Spark's counters.

python benchmarks/spark_sizing.py [measured] [on_paper]
"""

import json
import re
import subprocess
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from generated import power_law_log
from report import print_header, print_row, run_parts
from spark_cluster import cluster
from spark_common import session, write_log

import purlrec

RANK = 32
BLOCKS = 4
ITEMS = 20_000
SETTINGS = {"rank": RANK, "penalty": 1.0, "alpha": 0.97, "epochs": 2, "prior": 0.01}


def copies(degrees, blocks):
    """How many blocks need each row, if its entries fall among them at random."""
    return blocks * (1 - (1 - 1 / blocks) ** degrees)


def formulas(users, items, entries, users_sent, items_sent, blocks, rank):
    """In bytes. `users_sent` and `items_sent` are sums of `copies`."""
    row, own = 4 * rank, users + items
    return {
        "shuffled in a sweep": row * (users_sent + items_sent + 2 * own)
        + 16 * (blocks * rank) ** 2,
        "cached at most": 26 * entries + 4 * (users_sent + items_sent) + 2 * row * own,
        "a task's memory": (2 * row * (max(users_sent, items_sent) + 2 * own) + 20 * entries)
        / blocks
        + 16 * blocks * rank**2,
    }


def peak_bytes(pid="self"):
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def idle_bytes(_):
    """A worker's size with the package loaded, which the formula leaves out."""
    import_module("purlrec.spark")
    return peak_bytes()


def watch_cache(context, most):
    """Keeps the largest size that Spark reports in the list `most`, until that is emptied."""
    with suppress(IndexError):
        while most:
            kept = context._jsc.sc().getRDDStorageInfo()
            most[0] = max(most[0], sum(rdd.memSize() + rdd.diskSize() for rdd in kept))
            time.sleep(0.3)


def half_sweep_bytes(context):
    """What the two half-sweeps wrote to the shuffle, in the last fit that is not of a fold."""
    tracker, store = context.statusTracker(), context._jsc.sc().statusStore()
    jobs = [tracker.getJobInfo(job).stageIds for job in sorted(tracker.getJobIdsForGroup())]
    stages = [list(map(store.lastStageAttempt, sorted(job))) for job in jobs]
    written = [[s.shuffleWriteBytes() for s in job if s.shuffleWriteBytes()] for job in stages]
    final = next(job for job in written if len(job) > 2 * SETTINGS["epochs"])
    # The very last half-sweep sends nothing on.
    return sum(final[-3:-1])


def drive(master, folder, checkpoints):
    """One fit with its calibration. It has a process to itself, so that the peaks are its own."""
    settings = {"spark.checkpoint.dir": checkpoints, "spark.executor.memory": "2g"}
    with session(master, settings) as spark:
        context, frame = spark.sparkContext, spark.read.parquet(folder)
        idle, cached = max(context.parallelize(range(8), 8).map(idle_bytes).collect()), [0]
        threading.Thread(target=watch_cache, args=(context, cached), daemon=True).start()
        purlrec.spark.BiasMC(numBlocks=BLOCKS, **SETTINGS).fit(frame).release()
        most_cached = cached.pop()
        workers = context.parallelize(range(8), 8).map(lambda _: peak_bytes()).collect()
        return {
            "driver, Python": peak_bytes(),
            "driver, Java": peak_bytes(context._gateway.proc.pid),
            "shuffled in a sweep": half_sweep_bytes(context),
            "a task's memory": max(workers) - idle,
            "cached at most": most_cached,
        }


def measured():
    print_header(f"GB, for {ITEMS:,} items", "rows", "what", "measured", "formula")
    with TemporaryDirectory() as scratch, cluster(Path(scratch), "2g") as (master, _):
        for users in (55_000, 550_000):
            log = power_law_log(users, ITEMS, 20 * users)
            write_log(log, folder := Path(scratch, f"log{users}"))
            degrees = np.diff(log.indptr), np.bincount(log.indices)
            sent = (copies(side, BLOCKS).sum() for side in degrees)
            expected = formulas(users, ITEMS, log.nnz, *sent, BLOCKS, RANK)
            command = [sys.executable, __file__, "drive", master, folder, Path(scratch, "kept")]
            for what, size in json.loads(subprocess.check_output(command)).items():
                formula = expected[what] / 1e9 if what in expected else ""
                print_row(f"{log.nnz:,}", what, size / 1e9, formula)


def on_paper():
    users, items, entries, blocks = 500_000_000, 10_000_000, 10_000_000_000, 2000
    popularity = np.arange(1, items + 1) ** -0.75
    items_sent = copies(entries * popularity / popularity.sum(), blocks).sum()
    users_sent = users * copies(entries / users, blocks)
    print_header(
        f"Sᵤ is {users_sent / 1e9:.2f} billion, and Sᵢ {items_sent / 1e9:.2f} billion", "what", "GB"
    )
    for what, size in formulas(users, items, entries, users_sent, items_sent, blocks, 64).items():
        print_row(what, f"{size / 1e9:,.1f}")


if __name__ == "__main__":
    if sys.argv[1:2] == ["drive"]:
        print(json.dumps(drive(*sys.argv[2:])))
    else:
        run_parts(measured, on_paper)
