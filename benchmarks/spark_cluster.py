"""A standalone master with two worker processes, and a fit that loses an executor.

python benchmarks/spark_cluster.py

All of it listens on 127.0.0.1 alone. It exits with 1 if the two fits differ.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pyspark
from generated import power_law_log
from report import print_header, print_row
from spark_common import HOST, session, write_log

import purlrec
import purlrec.spark

SETTINGS = {"rank": 16, "penalty": 5.0, "alpha": 0.95, "epochs": 12, "prior": 1.0}
DEPLOY = "org.apache.spark.deploy"


def free_port():
    with socket.create_server((HOST, 0)) as server:
        return server.getsockname()[1]


@contextmanager
def daemon(folder, kind, *arguments):
    command = [Path(pyspark.__file__).parent / "bin" / "spark-class", f"{DEPLOY}.{kind}"]
    settings = {
        "SPARK_LOCAL_IP": HOST,
        "SPARK_DAEMON_MEMORY": "256m",
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
    }
    with open(folder / f"{kind}.log", "ab") as log:
        command += ["--host", HOST, *map(str, arguments)]
        process = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | settings)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@contextmanager
def cluster(folder, memory="1g"):
    """The master's address, and the workers' processes."""
    port, page = free_port(), free_port()
    master = f"spark://{HOST}:{port}"
    with ExitStack() as stack:
        stack.enter_context(daemon(folder, "master.Master", "--port", port, "--webui-port", page))
        wait_for_workers(page, 0)
        workers = []
        for number in range(2):
            flags = "--cores", 1, "--memory", memory, "--work-dir", folder / f"worker{number}"
            worker = daemon(folder, "worker.Worker", *flags, "--webui-port", free_port(), master)
            workers.append(stack.enter_context(worker))
        wait_for_workers(page, 2)
        yield master, workers


def wait_for_workers(page, count):
    for _ in range(120):
        try:
            with build_opener(ProxyHandler({})).open(f"http://{HOST}:{page}/json/") as reply:
                if json.load(reply)["aliveworkers"] == count:
                    return
        except (OSError, ValueError):
            pass
        time.sleep(1)
    sys.exit("The cluster did not start in two minutes.")


def executor_of(worker):
    """The process that this worker of ours started."""
    command = ["pgrep", "-x", "-P", str(worker.pid), "java"]
    listing = subprocess.run(command, capture_output=True, text=True)
    (pid,) = listing.stdout.split()
    return int(pid)


def kill_in_mid_fit(context, worker, checkpoints, killed):
    """Strikes in the second job of sweeps, when the first five are a checkpoint and no more."""
    # The log, its two sides, and the first five sweeps.
    while len(list(checkpoints.glob("*/rdd-*/_partitioner"))) < 4:
        time.sleep(0.05)
    tracker = context.statusTracker()
    first = max(tracker.getActiveStageIds(), default=None)
    while first is None or max(tracker.getActiveStageIds(), default=first) < first + 4:
        first = first or max(tracker.getActiveStageIds(), default=None)
        time.sleep(0.02)
    killed.append(executor_of(worker))
    os.kill(killed[0], signal.SIGKILL)


def fitted_factors(frame, path):
    model = purlrec.spark.BiasMC(numBlocks=4, probabilities=False, **SETTINGS).fit(frame)
    model.export(path)
    model.release()
    local = purlrec.load(path)
    return np.vstack([local.user_factors_, local.item_factors_])


def lost_executors(context):
    store = context._jsc.sc().statusStore()
    return store.executorList(False).size() - store.executorList(True).size()


def main(folder):
    checkpoints, killed = folder / "checkpoints", []
    write_log(power_law_log(10_000, 2_000, 100_000), folder / "log")
    settings = {"spark.checkpoint.dir": str(checkpoints), "spark.executor.memory": "1g"}
    with cluster(folder) as (master, workers), session(master, settings) as spark:
        frame, context = spark.read.parquet(str(folder / "log")), spark.sparkContext
        print_header("", "fit", "lost executors", "largest change", "left behind")
        calm = fitted_factors(frame, folder / "calm.purl")
        print_row("undisturbed", lost_executors(context), "", "")

        target = context, workers[0], checkpoints, killed
        threading.Thread(target=kill_in_mid_fit, args=target, daemon=True).start()
        shaken = fitted_factors(frame, folder / "shaken.purl")
        change, lost = float(np.abs(shaken - calm).max()), lost_executors(context)
        left = context._jsc.getPersistentRDDs().size() + len(list(checkpoints.glob("*/*")))
        print_row("an executor killed", lost, f"{change:g}", left)
        if not killed or not lost:
            sys.exit("No executor was lost in mid-fit, so this run shows nothing. Run it again.")
        if change or left:
            sys.exit(1)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
