"""Experiments that have their own scripts: those of Hsieh et al. 2015, and KuaiRec's records."""

import os
import subprocess
import sys
from pathlib import Path

from reproduce.lab import Job, Lab
from reproduce.output import write_page
from reproduce.store import Result

_BENCHMARKS = Path(__file__).parent.parent


def completion(lab: Lab) -> None:
    _keep_output(lab, "completion", "completion.py")


def links(lab: Lab) -> None:
    _keep_output(lab, "links", "links.py", "public")


def clustering(lab: Lab) -> None:
    _keep_output(lab, "clustering", "clustering.py", "paper")


def records(lab: Lab) -> None:
    _keep_output(lab, "records", "kuairec_records.py")


def run_script(command: list[str]) -> Result:
    script, *arguments = command
    process = [sys.executable, str(_BENCHMARKS / script), *arguments]
    start = _children_seconds()
    output = subprocess.run(process, stdout=subprocess.PIPE, text=True, check=True).stdout
    return {"output": output, "cpu_seconds": _children_seconds() - start}


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def _keep_output(lab: Lab, name: str, *command: str) -> None:
    [[result]] = lab.run([[Job(run_script, None, {"command": command})]])
    write_page(
        lab.folder / name, f"From `benchmarks/{' '.join(command)}`", result["output"].strip()
    )
