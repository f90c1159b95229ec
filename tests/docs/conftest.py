"""Runs the examples of a page, from top to bottom, in the current folder.

An example is an indented block (shell), a fenced `python` or `sh` block, or code that fills a cell
of a table's column headed "purlrec" (Python). To add a page, write a test that makes the files
that it reads, calls `follow` with its path spelled out, and checks what came of it.
"""

import re
import shutil
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import cycle, takewhile
from pathlib import Path

import pytest
from contract import QUICK_SETTINGS
from markdown_it import MarkdownIt
from running_server import RunningServer

from purlrec import Auto, PurlrecWarning
from purlrec.trainers.auto.parts import default_parts
from purlrec.trainers.completion import BiasParameters
from purlrec.trainers.prior import pilot_estimate

ROOT = Path(__file__).parents[2]
# These are slow or need a network, and CI itself or another test runs them.
NOT_RUN = ("pip ", "make ", "purlrec demo")
DOCUMENTED_URL = "http://127.0.0.1:8000"


def examples_in(markdown: str) -> Iterator[tuple[str, str]]:
    """Each example's language and code."""
    tokens = MarkdownIt().enable("table").parse(markdown)
    for position, token in enumerate(tokens):
        if token.type == "code_block":
            yield "sh", token.content
        elif token.type == "fence" and token.info in ("python", "sh"):
            yield token.info, token.content
        elif token.type == "table_open":
            yield from _table_examples(tokens[position:])


def _table_examples(tokens) -> Iterator[tuple[str, str]]:
    table = list(takewhile(lambda token: token.type != "table_close", tokens))
    cells = [token for token in table if token.type == "inline"]
    headings = cells[: sum(token.type == "th_open" for token in table)]
    for heading, cell in zip(cycle(headings), cells):
        if heading.content == "purlrec" and [part.type for part in cell.children] == [
            "code_inline"
        ]:
            yield "python", cell.children[0].content


class Reader:
    """Someone who types the examples. `purlrec` runs in this process, which saves its start-up."""

    def __init__(self, run, servers: ExitStack) -> None:
        self._run, self._servers = run, servers
        self._assignments: list[str] = []
        self._url: str | None = None
        self.names: dict = {}
        """Python's variables."""
        self.outputs: dict[str, str] = {}
        """What each shell command printed."""
        self.notes: dict[str, str] = {}
        """What each `purlrec` command wrote to standard error."""

    def python(self, code: str) -> None:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", PurlrecWarning)
            exec(code, self.names)

    def sh(self, code: str) -> None:
        for command in code.replace("\\\n", "").splitlines():
            if re.match(r"(export )?\w+=", command):
                self._assignments.append(command)
            elif command.startswith("purlrec serve"):
                self._serve(self._words(command)[2:])
            elif command and not command.startswith(NOT_RUN):
                self._type(command)

    def _type(self, command: str) -> None:
        if command.startswith("purlrec "):
            outcome = self._run(*self._words(command)[1:])
            assert outcome.status == 0, f"{command}\n{outcome.err}"
            self.outputs[command], self.notes[command] = outcome.out, outcome.err
        elif not command.startswith("curl "):
            self.outputs[command] = self._bash(command)
        elif shutil.which("curl"):
            assert self._url and DOCUMENTED_URL in command, "Ask only the page's own server."
            moved = command.replace(DOCUMENTED_URL, self._url)
            self.outputs[command] = self._bash(f"curl --fail --noproxy '*' {moved[5:]}")

    def _serve(self, arguments: list[str]) -> None:
        token = self._bash('echo -n "$PURLREC_TOKEN"') or None
        self._url = self._servers.enter_context(RunningServer(*arguments, token=token)).url

    def _words(self, command: str) -> list[str]:
        """The shell itself undoes the quotes and fills in the variables."""
        return self._bash(rf"printf '%s\0' {command}").split("\0")[:-1]

    def _bash(self, command: str) -> str:
        script = "\n".join([*self._assignments, command])
        result = subprocess.run(["bash", "-ec", script], capture_output=True, text=True)
        assert result.returncode == 0, f"{command}\n{result.stderr}"
        return result.stdout


@pytest.fixture
def blocks_of():
    """A page's fenced blocks of one language: a file that it shows, or what it says is printed."""

    def blocks(page: str, language: str) -> list[str]:
        tokens = MarkdownIt().parse((ROOT / page).read_text(encoding="utf-8"))
        return [token.content for token in tokens if token.info == language]

    return blocks


@pytest.fixture
def follow(run, tmp_path, monkeypatch):
    """Run a page, given the `names` that it assumes."""
    monkeypatch.chdir(tmp_path)
    # The searches over settings would take most of the time, and have tests of their own.
    quick_pilot = partial(pilot_estimate, parameters=BiasParameters(**QUICK_SETTINGS["biasmc"]))
    monkeypatch.setattr("purlrec.trainers.prior.pilot_estimate", quick_pilot)
    make_trainer, quick = Auto.make_trainer, QUICK_SETTINGS["auto"]
    monkeypatch.setattr(
        Auto,
        "make_trainer",
        lambda auto: (
            make_trainer(auto)
            if auto.next
            else replace(make_trainer(auto), trainers=default_parts(**quick))
        ),
    )

    def follow_page(page: str, **names) -> Reader:
        markdown = (ROOT / page).read_text(encoding="utf-8")
        reader = Reader(run, servers)
        reader.names.update(names)
        for language, code in examples_in(markdown):
            getattr(reader, language)(code)
        return reader

    with ExitStack() as servers:
        yield follow_page
