"""What the benchmarks share: finding the data, timing, and printing tables."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import purlrec

_RETAIL = "online-retail/online-retail.csv.gz"


def data_folder() -> Path:
    folder = os.environ.get("PURLREC_DATA")
    if not folder or not Path(folder).is_dir():
        sys.exit("Set PURLREC_DATA to the folder of public data sets: see docs/results/README.md.")
    return Path(folder)


def retail_rows() -> pd.DataFrame:
    """Online Retail's purchases: rows with a customer and a quantity above 0."""
    names = {
        "CustomerID": "user",
        "StockCode": "item",
        "InvoiceNo": "basket",
        "InvoiceDate": "time",
    }
    rows = pd.read_csv(
        data_folder() / _RETAIL, dtype={"InvoiceNo": str}, parse_dates=["InvoiceDate"]
    )
    rows = rows.query("Quantity > 0 and CustomerID.notna()").rename(columns=names)
    return rows.astype({"user": int})


def read_retail(**options) -> purlrec.Log:
    """The same, read from the file as the command line would."""
    path, where = data_folder() / _RETAIL, "Quantity > 0 AND CustomerID IS NOT NULL"
    return purlrec.read(path, user_col="CustomerID", item_col="StockCode", where=where, **options)


def calibration_gap(chances, came_true) -> float:
    """The mean gap between probability and truth, over ten equal bins of rising probability."""
    gaps = (chances - came_true)[np.argsort(chances, kind="stable")]
    return float(np.mean([abs(part.mean()) for part in np.array_split(gaps, 10)]))


def timed(work, *arguments, repeats: int = 1):
    """The least seconds of several runs, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work(*arguments)
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


def run_command(*arguments):
    """The seconds and peak bytes of a `purlrec` process."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    command = [sys.executable, "-m", "purlrec", *map(str, arguments)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=quiet, stderr=quiet).pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def gowalla_model(scratch: str) -> Path:
    """A file of Auto on Gowalla. Name one in PURLREC_MODEL to save fitting it."""
    model = Path(os.environ.get("PURLREC_MODEL") or Path(scratch, "gowalla.purl"))
    if not model.exists():
        run_command("fit", data_folder() / "splits" / "gowalla" / "train.csv.gz", "-o", model)
    return model


def run_parts(*parts) -> None:
    """Run the parts that the command line names, or else all of them."""
    by_name = {part.__name__: part for part in parts}
    for name in sys.argv[1:] or by_name:
        by_name[name]()


def print_header(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row(*columns)
    print_row(*["---"] * len(columns))


def print_row(*cells: object) -> None:
    texts = (
        f"{cell:.3f}" if isinstance(cell, float | np.floating) else str(cell) for cell in cells
    )
    print("| " + " | ".join(texts) + " |", flush=True)
