"""Fixtures that several folders of tests share."""

import io
import json
import os
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

from purlrec.cli import main


@pytest.fixture(scope="session")
def public_data() -> Path:
    """The folder of public data sets. A test that asks for it is skipped without it."""
    folder = os.environ.get("PURLREC_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("set PURLREC_DATA to the folder of public data sets")
    return Path(folder)


@dataclass(frozen=True)
class Outcome:
    """What a command did."""

    status: int
    out: str
    err: str

    def table(self) -> pd.DataFrame:
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out), converters={"user": str, "item": str})

    def json(self) -> dict:
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def run(capsys):
    """Run a `purlrec` command in this process, which is far quicker than starting another."""

    def run_command(*arguments) -> Outcome:
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run_command
