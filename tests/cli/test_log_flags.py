"""The flags that describe a log reach every command that reads one."""

import io
import sys
from pathlib import Path

import pandas as pd
import pytest

QUICK = ["--model", "popularity", "--prior", "1", "--set", "probabilities=false"]
FLAGS = ["--sep", "~", "--encoding", "cp1251", "--no-header", "--skip-bad-rows"]


def odd_copy(rows: pd.DataFrame) -> bytes:
    return (rows.to_csv(sep="~", header=False, index=False) + "чай\n").encode("cp1251")


def test_fit_reads_a_file_and_a_pipe_as_one_log_and_accounts_for_it(run, monkeypatch):
    log = pd.read_csv("log.csv")
    Path("a.txt").write_bytes(odd_copy(log[:100]))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(odd_copy(log[100:]))))

    outcome = run("fit", "a.txt", "-", *FLAGS, *QUICK, "-o", "new.purl", "--json")

    account = outcome.json()["read"]
    assert (account["rows_read"], account["positives"]) == (len(log) + 2, 960)
    assert account["left_out"] == {"the cells are too few or too many": 2}
    assert "Read 962 rows from a.txt and 1 more file" in outcome.err


def test_the_test_file_is_read_with_the_same_flags_and_only_once(run, monkeypatch):
    log = pd.read_csv("log.csv").sample(frac=1, random_state=0)
    Path("a.txt").write_bytes(odd_copy(log[100:]))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(odd_copy(log[:100]))))

    outcome = run("evaluate", "a.txt", "--test", "-", *FLAGS, "--model", "popularity")

    assert outcome.status == 0 and "Read 101 rows from standard input" in outcome.err


@pytest.mark.parametrize("command", ["prior", "links", "evaluate --graph"])
def test_other_commands_take_the_flags(run, command):
    outcome = run(*command.split(), "log.csv", "--sep", ";")

    assert outcome.status == 2 and "one column" in outcome.err
