"""What the benchmarks share: finding the data, and printing tables."""

import os
import sys
from pathlib import Path


def data_folder() -> Path:
    folder = os.environ.get("PURLREC_DATA")
    if not folder or not Path(folder).is_dir():
        sys.exit("Set PURLREC_DATA to the folder of public data sets: see docs/benchmarks.md.")
    return Path(folder)


def print_header(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: object) -> None:
    texts = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)
