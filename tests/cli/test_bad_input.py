"""Bad input exits with 2 and one message, and leaves every file as it was."""

import shlex
from pathlib import Path

import pytest


@pytest.fixture
def refused(run, folder):
    """Run a command that must be refused, and return its message."""
    Path("out.csv").write_text("last night's lists")

    def contents():
        return {path: path.read_bytes() for path in folder.iterdir()}

    def message_of(command: str) -> str:
        before = contents()
        outcome = run(*shlex.split(command))
        assert (outcome.status, outcome.out) == (2, "")
        assert outcome.err.count("Error: ") == 1
        assert contents() == before
        return outcome.err.partition("Error: ")[2]

    return message_of


@pytest.mark.parametrize(
    "content",
    [b"", b"\n\n", bytes(range(256)) * 8, b"user,item\n", b"user\nann\nbob\n"],
    ids=["empty", "blank", "binary", "header only", "one column"],
)
@pytest.mark.parametrize(
    "command",
    [
        "fit bad.csv -o model.purl",
        "evaluate bad.csv -o out.csv",
        "evaluate log.csv --test bad.csv -o out.csv",
    ],
)
def test_a_file_that_holds_no_log(refused, command, content):
    Path("bad.csv").write_bytes(content)

    assert "bad.csv" in refused(command)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--user-col customer", "customer"),
        ("--weight-col quantity", "quantity"),
        ("""--where "item = 'ghost'" """, "log.csv"),
        ("--where 'rating >= 4'", "rating"),
        ("--where 'item >='", "item >="),
        ("--items absent.csv", "absent.csv"),
        ("--prior 0", "prior"),
        ("--prior 0.1", "prior"),
        ("--prior 0.2", "prior"),
        ("--prior 1.5", "prior"),
        ("--prior nan", "prior"),
        ("--prior half", "--prior"),
        ("--model oracle", "oracle"),
        ("--model purl --set depth=3", "depth"),
        ("--model purl --set name=3", "name"),
        ("--model purl --set rank=many", "rank"),
        ("--model purl --set rank=0", "rank"),
        ("--model purl --set risk=bold", "risk"),
        ("--model purl --set rank", "KEY=VALUE"),
        ("--set rank=3", "--model"),
        ("--threads 0", "--threads"),
        ("--seed -1", "--seed"),
    ],
)
def test_a_bad_flag_of_fit(refused, flags, cause):
    assert cause in refused(f"fit log.csv -o model.purl {flags}")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit absent.csv -o model.purl", "absent.csv"),
        ("info absent.purl", "absent.purl"),
        ("info log.csv", "log.csv"),
        ("recommend model.purl -k 0 -o out.csv", "-k"),
        ("recommend model.purl --deny absent.csv -o out.csv", "absent.csv"),
        ("recommend model.purl cook0 --for log.csv -o out.csv", "--for"),
        ("predict model.purl absent.csv -o out.csv", "absent.csv"),
        ("evaluate log.csv --split sideways -o out.csv", "sideways"),
        ("evaluate log.csv --split random --test log.csv -o out.csv", "--test"),
        ("evaluate log.csv --test log.csv -o out.csv", "no positive"),
    ],
)
def test_a_bad_argument(refused, command, cause):
    assert cause in refused(command)


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda data: b"", id="emptied"),
        pytest.param(lambda data: data[: len(data) // 2], id="cut"),
        pytest.param(lambda data: data[:-1] + bytes([data[-1] ^ 1]), id="array altered"),
        pytest.param(lambda data: data.replace(b"logistic", b"logistix"), id="settings altered"),
    ],
)
@pytest.mark.parametrize(
    "command",
    ["info model.purl", "recommend model.purl -o out.csv", "predict model.purl log.csv -o out.csv"],
)
def test_a_damaged_model_file(refused, command, damage):
    Path("model.purl").write_bytes(damage(Path("model.purl").read_bytes()))

    assert "model.purl" in refused(command)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fit absent.csv -o nowhere/model.purl", "nowhere"),
        ("recommend absent.purl -o lists.docx", "lists.docx"),
        ("evaluate absent.csv -o nowhere/table.csv", "nowhere"),
    ],
)
def test_the_output_is_checked_before_the_input_is_read(refused, command, cause):
    assert cause in refused(command)


@pytest.mark.parametrize(
    "command",
    [
        "fit log.csv -o ./log.csv",
        "fit log.csv --items out.csv -o out.csv",
        "recommend model.purl --deny log.csv -o log.csv",
        "predict model.purl log.csv -o log.csv",
        "evaluate log.csv -o log.csv",
    ],
)
def test_an_input_is_never_overwritten(refused, command):
    assert "also an input" in refused(command)


def test_a_files_text_is_neither_markup_nor_terminal_commands(refused):
    Path("odd.csv").write_text("[/bold],\x1b[31mred,c\n1,2,3\n")

    message = refused("fit odd.csv --user-col customer -o model.purl")

    assert "\x1b" not in message
    assert "odd.csv" in message
