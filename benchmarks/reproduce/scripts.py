"""The experiments of Hsieh et al. 2015 on matrix completion, which have their own scripts."""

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


def run_script(command: list[str]) -> Result:
    script, *arguments = command
    process = [sys.executable, str(_BENCHMARKS / script), *arguments]
    return {"output": subprocess.run(process, stdout=subprocess.PIPE, text=True, check=True).stdout}


def _keep_output(lab: Lab, name: str, *command: str) -> None:
    [[result]] = lab.run([[Job(run_script, None, {"command": command})]])
    write_page(lab.folder / name, f"benchmarks/{' '.join(command)}", result["output"].strip())
