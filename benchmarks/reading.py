"""A CSV file with text ids becomes a Log, beside `pandas.read_csv` with `factorize`.

Each reading has a process of its own. Its seconds leave out the imports, and its peak memory
counts them. The files are generated in the temporary folder, and the largest takes 1.2 GB.

    python benchmarks/reading.py [MILLIONS OF ROWS]...
"""

import json
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv

MILLIONS = (5, 15, 50)
ROWS_FOR_EACH_USER = 50
ROWS_FOR_EACH_ITEM = 250


def write_log(path: Path, millions: int) -> None:
    """Users such as u3fa85f645717 in random order, and items such as sku-1204, some popular."""
    random, rows = np.random.default_rng(0), millions * 10**6
    users = pa.array(f"u{n:012x}" for n in random.integers(2**48, size=rows // ROWS_FOR_EACH_USER))
    items = pa.array(f"sku-{n}" for n in range(rows // ROWS_FOR_EACH_ITEM))
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with path.open("wb") as file:
        file.write(b"user,item\n")
        for _ in range(millions):
            user_rows = random.integers(len(users), size=10**6)
            item_rows = (len(items) * random.random(10**6) ** 3).astype(int)
            block = pa.table({"user": users.take(user_rows), "item": items.take(item_rows)})
            pyarrow.csv.write_csv(block, file, options)


def reader_named(name: str):
    """A function from a path to its numbers of users and items, with its imports done."""
    if name == "purlrec":
        from purlrec import read

        return lambda path: read(path).shape
    import pandas as pd

    def read_and_factorize(path):
        frame = pd.read_csv(path)
        factors = [pd.factorize(frame[column]) for column in ("user", "item")]
        return [len(distinct) for _, distinct in factors]

    return read_and_factorize


def measure_here(name: str, path: str) -> None:
    read = reader_named(name)
    start, cpu_start = time.perf_counter(), time.process_time()
    shape = read(path)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu_start
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(json.dumps({"seconds": seconds, "cpu": cpu, "gigabytes": gigabytes, "shape": shape}))


def measure(name: str, path: Path) -> dict:
    command = [sys.executable, __file__, "--measure", name, path]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def compare(sizes: list[int]) -> None:
    from report import print_header, print_row

    print_header(
        "A CSV file of text ids",
        *("million rows", "seconds", "pandas", "times as fast", "CPU seconds", "pandas"),
        *("GB", "pandas", "share of the memory"),
    )
    with TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        path.write_text("user,item\n1,2\n")
        measure("purlrec", path)  # The first run after an installation compiles the kernels.
        for millions in sizes:
            write_log(path, millions)
            ours, peer = measure("purlrec", path), measure("pandas", path)
            if ours["shape"] != peer["shape"]:
                sys.exit(f"The readers disagree: {ours['shape']} and {peer['shape']}.")
            print_row(
                millions,
                *(f"{run['seconds']:.1f}" for run in (ours, peer)),
                f"{peer['seconds'] / ours['seconds']:.1f}",
                *(f"{run['cpu']:.1f}" for run in (ours, peer)),
                *(f"{run['gigabytes']:.2f}" for run in (ours, peer)),
                f"{ours['gigabytes'] / peer['gigabytes']:.0%}",
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        measure_here(*sys.argv[2:])
    else:
        compare(list(map(int, sys.argv[1:])) or list(MILLIONS))
