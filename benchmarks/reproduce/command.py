"""The command line."""

import argparse
import os
import sys
from pathlib import Path
from subprocess import CalledProcessError

from purlrec import InputError
from purlrec.solvers.devices import usable_device
from reproduce import comparison, data, priors, scripts, transport, variants
from reproduce.lab import QUICK, Lab, Plan

_ON_DATA = {
    "mf": comparison.mf,
    "ncf": comparison.ncf,
    "package": comparison.package,
    "risks": variants.risks,
    "losses": variants.losses,
    "priors": priors.priors,
    "unlabeled": variants.unlabeled,
    "sensitivity": variants.sensitivity,
}
_ON_POINTS = {"case-study": transport.case_study, "timing": transport.timing}
_SCRIPTS = {
    "records": scripts.records,
    "completion": scripts.completion,
    "links": scripts.links,
    "clustering": scripts.clustering,
}
_EXPERIMENTS = [*_ON_DATA, *_ON_POINTS, *_SCRIPTS]
_PUBLIC_DATA = {"coat": data.coat, "kuairec": data.kuairec}


def main(arguments: list[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    if unknown := [name for name in options.experiments if name not in _EXPERIMENTS]:
        parser.error(f"{unknown[0]!r} is no experiment. Choose from {', '.join(_EXPERIMENTS)}.")
    if options.jobs < 1:
        parser.error("--jobs must be 1 or more.")
    if options.quick and (options.data or options.yahoo or _SCRIPTS.keys() & options.experiments):
        parser.error(f"--quick takes no --data or --yahoo, and none of {', '.join(_SCRIPTS)}.")
    try:
        _run(options)
    except (InputError, OSError, CalledProcessError) as error:
        parser.exit(2, f"{error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "Interrupted. The same command goes on from here.\n")


def _run(options: argparse.Namespace) -> None:
    usable_device(options.device)
    off_data = _ON_POINTS if options.quick else _ON_POINTS | _SCRIPTS
    names = options.experiments or [*_ON_DATA, *off_data]
    folder = options.out or Path("build", "reproduce-quick" if options.quick else "reproduce")
    datasets = _datasets(options) if _ON_DATA.keys() & names else []
    with Lab(folder, QUICK if options.quick else Plan(), options.jobs, options.device) as lab:
        for dataset in datasets:
            for name in filter(_ON_DATA.__contains__, names):
                print(f"{name} on {dataset.name}", file=sys.stderr)
                _ON_DATA[name](lab, dataset)
        for name in filter(off_data.__contains__, names):
            print(name, file=sys.stderr)
            off_data[name](lab)
    print(f"The tables and plots are in {folder}.", file=sys.stderr)


def _datasets(options: argparse.Namespace) -> list[data.Dataset]:
    """All read at the start, so that a missing file is not found hours later."""
    if options.quick:
        return [data.tiny()]
    names = options.data or (() if options.yahoo else _PUBLIC_DATA)
    own = [data.yahoo(options.yahoo)] if options.yahoo else []
    return [_PUBLIC_DATA[name]() for name in names] + own


def _parser() -> argparse.ArgumentParser:
    summary = "Run both papers' experiments. Finished runs are kept, and are not run again."
    parser = argparse.ArgumentParser("python -m reproduce", description=summary)
    add = parser.add_argument
    add("experiments", nargs="*", metavar="EXPERIMENT", help=f"{', '.join(_EXPERIMENTS)} (all)")
    add("--data", action="append", choices=_PUBLIC_DATA, help="only this data set; repeatable")
    add("--yahoo", type=Path, metavar="FOLDER", help="run on your own Yahoo! R3 files")
    add("--quick", action="store_true", help="a check of the code, on a tiny generated input")
    add("--out", type=Path, metavar="DIR", help="where results go (build/reproduce)")
    add("--jobs", type=int, default=os.cpu_count() or 1, metavar="N", help="processes (every core)")
    add("--device", default="cpu", help="where PyTorch trains, such as cuda (cpu)")
    return parser
