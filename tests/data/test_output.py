import json
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from python_calamine import CalamineWorkbook

from purlrec import InputError, PurlrecWarning, write
from purlrec.io.frames import make_frame
from purlrec.io.write import check_table_path, replacing, write_table


def block(users, scores):
    return pd.DataFrame({"user": np.array(users, object), "score": np.float32(scores)})


BLOCKS = [block([], []), block(["007"], [0.1]), block(['a,"b"'], [np.nan])]
ROWS = [{"user": "007", "score": pytest.approx(0.1)}, {"user": 'a,"b"', "score": None}]


def test_csv_has_short_digits_and_few_quotes(tmp_path, capsys):
    expected = 'user,score\n007,0.1\n"a,""b""",\n'
    assert write_table(BLOCKS, tmp_path / "out.csv") == write_table(BLOCKS, None) == 2
    assert (tmp_path / "out.csv").read_text() == capsys.readouterr().out == expected


@pytest.mark.parametrize("result", [None, 3, "lists", [], [BLOCKS[1], None]])
def test_what_is_no_table_is_refused_and_the_earlier_file_stays(tmp_path, result):
    write(BLOCKS[1], tmp_path / "out.csv")

    with pytest.raises(InputError, match="no table to write"):
        write(result, tmp_path / "out.csv")
    with pytest.raises(InputError, match="a path or a URL to write to, not NoneType"):
        write(BLOCKS, None)

    assert (tmp_path / "out.csv").read_text() == "user,score\n007,0.1\n"


def test_tsv_keeps_a_float_id_as_it_was_spelled(tmp_path):
    write_table([pd.DataFrame({"user": [2e10], "rank": [1]})], tmp_path / "out.tsv")
    assert (tmp_path / "out.tsv").read_text() == "user\trank\n20000000000.0\t1\n"


def test_parquet_and_json_lines_are_exact(tmp_path):
    write_table(BLOCKS, tmp_path / "out.parquet")
    write_table(BLOCKS, tmp_path / "out.jsonl")
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == ROWS
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == ROWS


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".jsonl", ".xlsx"])
def test_a_table_without_rows_is_still_written(tmp_path, suffix):
    assert write_table(BLOCKS[:1], tmp_path / f"out{suffix}") == 0
    assert (tmp_path / f"out{suffix}").exists()


def test_a_workbook_has_ids_and_titles_as_text(tmp_path):
    titles = ["=1+1", "007", "<r><t>x</t></r>", "a\x1b_x0041_", "{=A1}", "http://a.example"]
    table = pd.DataFrame({"item": 2**60 + 1, "title": titles, "rank": 1, "score": np.float32(0.1)})
    table.loc[0, "score"] = np.nan

    assert write_table([table[:2], table[2:]], tmp_path / "out.xlsx") == 6

    header, *rows = (
        CalamineWorkbook.from_path(tmp_path / "out.xlsx")
        .get_sheet_by_index(0, load_merged_cells=False)
        .to_python()
    )
    assert header == list(table.columns)
    assert rows[0] == [str(2**60 + 1), "=1+1", 1, ""]
    assert rows[1:] == [[str(2**60 + 1), title, 1, 0.1] for title in titles[1:]]


@pytest.mark.parametrize("column", [np.zeros(1_048_576), ["x" * 32_768]], ids=["rows", "text"])
def test_more_than_a_sheet_holds_is_refused_and_nothing_is_written(tmp_path, column):
    with pytest.raises(InputError, match=r"holds.*Write \.csv"):
        write_table([pd.DataFrame({"item": column})], tmp_path / "out.xlsx")
    assert list(tmp_path.iterdir()) == []


def test_only_formulas_get_an_apostrophe(capsys):
    with pytest.warns(PurlrecWarning, match="3 cells"):
        write_table([pd.DataFrame({"id": ["=1", "@SUM(A1)", "-a|b", "-88", "@name"]})], None)
    assert capsys.readouterr().out.split() == ["id", "'=1", "'@SUM(A1)", "'-a|b", "-88", "@name"]


def test_a_terminal_gets_aligned_columns_and_no_control_characters(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    write_table([block(["\x1b[2J", "日本"], [0.5, 10.25])], None)
    assert capsys.readouterr().out == "user     score\n\\x1b[2J    0.5\n日本     10.25\n"


def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("name", "message"), [("out.txt", "format"), ("no/out.csv", "folder")])
def test_a_bad_path_is_refused_early(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        check_table_path(tmp_path / name)


@pytest.mark.parametrize("kind", ["pandas", "polars", "pyarrow"])
def test_nan_becomes_each_kind_of_frames_missing_value(kind):
    columns = {"user": np.array(["007", 'a,"b"'], object), "score": np.float32([0.1, np.nan])}
    frame = make_frame(columns, kind)
    assert type(frame).__module__.startswith(kind)
    assert pa.table(frame).to_pylist() == ROWS
