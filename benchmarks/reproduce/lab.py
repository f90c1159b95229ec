"""Runs jobs in a pool of processes, each job only once."""

import multiprocessing
import signal
import sys
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from threadpoolctl import threadpool_limits

import purlrec
from reproduce.data import Dataset
from reproduce.store import Result, Store, key_of


@dataclass(frozen=True)
class Plan:
    """How much work each experiment does."""

    seeds: range = range(5)
    most_epochs: int = 120
    is_quick: bool = False

    def some(self, values: Iterable[Any]) -> tuple[Any, ...]:
        """The values to try: all of them, or in the quick form the first two."""
        return tuple(values)[: 2 if self.is_quick else None]


QUICK = Plan(seeds=range(2), most_epochs=3, is_quick=True)


class Job(NamedTuple):
    """`function(dataset, device, **arguments)`, or with no data `function(**arguments)`."""

    function: Callable[..., Result]
    dataset: Dataset | None
    arguments: dict[str, Any]

    def identity(self) -> dict[str, Any]:
        """All that the result depends on. The device is left out, so that any one may resume."""
        data = self.dataset and self.dataset.fingerprint
        return {"function": self.function.__name__, "data": data, "code": _code(), **self.arguments}


@cache
def _code() -> int:
    """A checksum of the package and the experiments, so that no run outlives a change to them."""
    here = Path(__file__).parent
    folders = Path(purlrec.__file__).parent, here.with_name("baselines"), here
    paths = (path for folder in folders for path in sorted(folder.rglob("*.py")))
    return zlib.crc32(b"".join(path.read_bytes() for path in paths))


class Lab:
    def __init__(self, folder: Path, plan: Plan, processes: int = 1, device: str = "cpu") -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.plan, self._device = folder, plan, device
        self._store, self._pool = Store(folder / "runs.jsonl"), None
        if processes > 1:
            # CUDA cannot be used after a fork.
            context = multiprocessing.get_context("spawn")
            self._pool = ProcessPoolExecutor(processes, context, initializer=_prepare_worker)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._pool is not None:
            self._pool.shutdown(cancel_futures=True)

    def run(self, groups: Iterable[Iterable[Job]]) -> list[list[Result]]:
        """The result of each job, in the same groups."""
        groups = [list(group) for group in groups]
        jobs = {key_of(job.identity()): job for group in groups for job in group}
        due = [job for job in jobs.values() if self._store.get(job.identity()) is None]
        for done, (job, result) in enumerate(self._finish(due), start=1):
            self._store.add(job.identity(), result)
            name, seconds = job.arguments.get("method", ""), result["cpu_seconds"]
            progress = f"{done}/{len(due)} {job.function.__name__} {name} ({seconds:.1f} s)"
            print(f"  {progress}", file=sys.stderr, flush=True)
        return [[self._store.get(job.identity()) for job in group] for group in groups]

    def _finish(self, jobs: list[Job]) -> Iterator[tuple[Job, Result]]:
        if self._pool is None:
            return ((job, _timed(job, self._device)) for job in jobs)
        futures = {self._pool.submit(_timed, job, self._device): job for job in jobs}
        return ((futures[future], future.result()) for future in as_completed(futures))


def prepare_process() -> None:
    """One thread: these models are too small to gain from more."""
    torch.set_num_threads(1)
    threadpool_limits(1)
    # A strong penalty drives weights towards 0, where denormal numbers would slow every step.
    torch.set_flush_denormal(True)


def _prepare_worker() -> None:
    # Ctrl-C then ends a worker at once and in silence, and the main process reports it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    prepare_process()


def _timed(job: Job, device: str) -> Result:
    start = time.process_time()
    data = () if job.dataset is None else (job.dataset, device)
    result = job.function(*data, **job.arguments)
    return {"cpu_seconds": time.process_time() - start, "device": device} | result
