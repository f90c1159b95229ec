"""The server's latency, and its health under load. On Linux, since it reads /proc.

    python benchmarks/serving.py [MODEL]

Without a model file it first fits Auto to Gowalla. The clients run on the same machine.
"""

import http.client
import json
import re
import shutil
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
from report import data_folder, print_header, print_row, run_command
from running_server import Reply, RunningServer

import purlrec

REQUESTS, CLIENTS, SECONDS = 2000, 32, 60


class Requests:
    """One method for each kind of request, about ids drawn at random."""

    def __init__(self, model) -> None:
        self._users, self._items = (
            ids.take(np.arange(len(ids))).tolist() for ids in (model.users_, model.items_)
        )
        self._random = np.random.default_rng(0)

    def _any(self, ids):
        return ids[self._random.integers(len(ids))]

    def pair(self):
        return {"user": self._any(self._users), "item": self._any(self._items)}

    def recommend(self):
        return "GET", "/recommend?" + urlencode({"user": self._any(self._users), "k": 10})

    def history(self):
        body = json.dumps({"history": [self._any(self._items) for _ in range(5)]}).encode()
        return "POST", "/recommend", body, {"Content-Type": "application/json"}

    def predict(self):
        return "GET", "/predict?" + urlencode(self.pair())

    def similar(self):
        return "GET", "/similar?" + urlencode({"item": self._any(self._items)})

    def explain(self):
        return "GET", "/explain?" + urlencode(self.pair())


def timed(connection, request) -> tuple[float, Reply]:
    start = time.perf_counter()
    connection.request(*request)
    reply = Reply.read_from(connection)
    return 1000 * (time.perf_counter() - start), reply


def spread(milliseconds) -> list[str]:
    return [f"{value:.1f}" for value in np.percentile(milliseconds, [50, 99, 100])]


def megabytes(server, field="VmRSS") -> int:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(rf"{field}:\s*(\d+)", status)[1]) * 1024 // 10**6


def latency(server, requests) -> None:
    """No request is left out, not even the first after the port opens."""
    print_header("One client, in ms", "request", "count", "median", "99th percentile", "slowest")
    counts = {requests.recommend: REQUESTS} | dict.fromkeys(
        [requests.history, requests.predict, requests.similar, requests.explain], REQUESTS // 10
    )
    with closing(server.connect()) as connection:
        for make, count in counts.items():
            times, replies = zip(*(timed(connection, make()) for _ in range(count)), strict=True)
            assert all(reply.status == 200 for reply in replies)
            print_row(make.__name__, count, *spread(times))


def client(server, requests, until: float) -> tuple[list[float], int]:
    """The times of the requests that gave a whole list, and the number of the others."""
    times, failures = [], 0
    with closing(server.connect()) as connection:
        while time.monotonic() < until:
            try:
                milliseconds, reply = timed(connection, requests.recommend())
            except (OSError, ValueError, http.client.HTTPException):
                failures += 1
                connection.close()
                continue
            if reply.status == 200 and len(reply.body) == 10:
                times.append(milliseconds)
            else:
                failures += 1
    return times, failures


def load(server, requests, served: Path, replacement: Path) -> None:
    loaded, start, memory = server.ask("/health").body["loaded"], time.monotonic(), {}
    with ThreadPoolExecutor(CLIENTS) as threads:
        runs = [threads.submit(client, server, requests, start + SECONDS) for _ in range(CLIENTS)]
        for second in range(0, SECONDS + 1, SECONDS // 6):
            time.sleep(max(start + second - time.monotonic(), 0))
            memory[f"{second} s"] = megabytes(server)
            if second == SECONDS // 2:
                replacement.replace(served)
    times = np.concatenate([run.result()[0] for run in runs])
    is_replaced = server.ask("/health").body["loaded"] != loaded
    columns = "lists", "failed", "replaced", "median ms", "99th percentile", "slowest"
    print_header(f"{CLIENTS} clients for {SECONDS} s, with the model replaced midway", *columns)
    print_row(len(times), sum(run.result()[1] for run in runs), is_replaced, *spread(times))
    print_header("The server's resident memory, in MB", *memory, "peak")
    print_row(*memory.values(), megabytes(server, "VmHWM"))


def main(folder: Path) -> None:
    served, replacement = folder / "served.purl", folder / "replacement.purl"
    if len(sys.argv) > 1:
        shutil.copyfile(sys.argv[1], served)
    else:
        run_command("fit", data_folder() / "splits" / "gowalla" / "train.csv.gz", "-o", served)
    shutil.copyfile(served, replacement)
    requests = Requests(purlrec.load(served))
    start = time.perf_counter()
    with RunningServer(served) as server:
        seconds = time.perf_counter() - start
        print(f"A file of {served.stat().st_size / 1e6:.0f} MB was served after {seconds:.1f} s.")
        latency(server, requests)
        load(server, requests, served, replacement)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
