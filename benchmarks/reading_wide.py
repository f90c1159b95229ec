"""The peak memory of reading a matrix of 20,000 × 5,000 cells with `--layout wide`.

Each reading has a process of its own, whose peak counts the imports.

    python benchmarks/reading_wide.py
"""

import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

USERS, ITEMS = 20_000, 5_000
SHARES_OF_ONES = (0.01, 0.1, 0.5, 1.0)


def write_matrix(path: Path, share: float) -> int:
    """A CSV file of zeros and ones. Returns the number of ones."""
    random, ones = np.random.default_rng(0), 0
    line = np.full(2 * ITEMS, ord(","), np.uint8)
    with path.open("wb") as file:
        file.write(",".join(["user", *(f"sku-{n}" for n in range(ITEMS))]).encode())
        for user in range(USERS):
            is_one = random.random(ITEMS) < share
            line[1::2], ones = ord("0") + is_one, ones + int(is_one.sum())
            file.write(f"\nu{user}".encode() + line.tobytes())
    return ones


def measure_here(path: str) -> None:
    from purlrec import read

    positives = read(path, layout="wide").positives
    usage = resource.getrusage(resource.RUSAGE_SELF)
    print(positives, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)


def main() -> None:
    from report import print_header, print_row

    print_header(f"{USERS:,} × {ITEMS:,} cells", "share of ones", "CPU seconds", "GB")
    with TemporaryDirectory() as folder:
        path = Path(folder, "wide.csv")
        for share in SHARES_OF_ONES:
            ones = write_matrix(path, share)
            output = subprocess.check_output([sys.executable, __file__, path])
            positives, seconds, gigabytes = map(float, output.split())
            if positives != ones:
                sys.exit(f"The file has {ones:,} ones, and the log {positives:,.0f} positives.")
            print_row(f"{share:.0%}", f"{seconds:.0f}", f"{gigabytes:.2f}")


if __name__ == "__main__":
    measure_here(sys.argv[1]) if sys.argv[1:] else main()
