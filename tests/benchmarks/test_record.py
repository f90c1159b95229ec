"""The script that writes the results pages, and the pages that it wrote."""

import os
import shutil
import subprocess

import pytest
import record

on_linux = pytest.mark.skipif(
    not shutil.which("taskset"), reason="The script needs Linux's taskset."
)


@pytest.mark.parametrize("block", record.blocks(), ids=lambda block: block["command"])
def test_a_table_is_as_its_command_printed_it(block):
    assert f"<sub>`{block['command']}` at commit " in block["text"], "Run `make results`."
    assert block["checksum"] == record.checksum(block["command"], block["text"])
    assert (" idle core" in block["text"]) == (block["kind"] == "timed")


def test_every_marker_belongs_to_a_block():
    pages = "".join(page.read_text(encoding="utf-8") for page in record.PAGES.glob("*.md"))

    assert pages.count("<!--") == 2 * len(record.blocks()) > 0


@pytest.fixture
def page(tmp_path, monkeypatch):
    monkeypatch.setattr(record, "clean_commit", lambda: "abc1234")
    path = tmp_path / "page.md"
    path.write_text(
        "Before.\n\n<!-- untimed: python -c print(6*7) -->\nold\n<!-- end -->\n\nBetween.\n\n"
        "<!-- timed: python -c exit(3) -->\nkept\n<!-- end -->\n\nAfter.\n"
    )
    return path


@on_linux
def test_a_failure_keeps_its_table_and_the_others_are_written(page):
    with pytest.raises(SystemExit, match=r"tables are unchanged:\npython -c exit\(3\)$"):
        record.record([], page.parent)

    written, failed = record.blocks(page.parent)
    assert written["text"].startswith("\n42\n\n<sub>`python -c print(6*7)` at commit abc1234: ")
    assert written["checksum"] == record.checksum(written["command"], written["text"])
    assert failed["text"] == "kept\n"
    assert record.BLOCK.sub("", page.read_text()).split() == ["Before.", "Between.", "After."]


@on_linux
def test_words_choose_the_commands(page):
    record.record(["print"], page.parent)

    assert "\n42\n" in page.read_text()
    with pytest.raises(SystemExit, match="No command has 'pint'"):
        record.record(["pint"], page.parent)


@on_linux
@pytest.mark.parametrize(("worked", "state"), [(0, "idle"), (1000, "busy")])
def test_a_machine_is_idle_only_without_other_work(page, monkeypatch, worked, state):
    monkeypatch.setattr(record, "_busy_seconds", iter([0, worked]).__next__)

    assert f" {state} core" in record.measure(
        "python -c pass", os.sched_getaffinity(0), is_timed=True
    )


@on_linux
def test_no_kernel_of_openblas_is_pinned(page, monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Haswell")
    command = """python -c "import os; print(os.environ.get('OPENBLAS_CORETYPE'))" """

    assert record.measure(command, os.sched_getaffinity(0), is_timed=False).startswith("\nNone\n")


def test_uncommitted_code_is_not_measured(tmp_path, monkeypatch):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "new.py").touch()
    monkeypatch.setattr(record, "ROOT", tmp_path)

    with pytest.raises(SystemExit, match="commit these first"):
        record.clean_commit()
