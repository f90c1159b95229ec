from pathlib import Path

import pandas as pd
import pytest
from contract import pairs_in


def test_every_user_gets_ten_items_as_csv(run):
    table = run("recommend", "model.purl").table()

    assert list(table) == ["user", "item", "rank", "score", "probability"]
    assert list(table["rank"]) == list(range(1, 11)) * 120


def test_min_probability_keeps_just_the_likelier_rows(run):
    table = run("recommend", "model.purl", "-k", 20).table()

    cut = run("recommend", "model.purl", "-k", 20, "--min-probability", 0.3).table()

    assert 0 < len(cut) < len(table)
    assert pairs_in(cut) == pairs_in(table[table["probability"] >= 0.3])


def test_users_are_listed_in_the_order_named(run):
    Path("users.csv").write_text("user\nhiker3\ncook1\n")

    named = run("recommend", "model.purl", "hiker3", "cook1", "-k", 1).table()
    from_file = run("recommend", "model.purl", "--for", "users.csv", "-k", 1).table()

    assert list(named["user"]) == list(from_file["user"]) == ["hiker3", "cook1"]


def test_an_unknown_user_is_a_warning_beside_the_table(run):
    outcome = run("recommend", "model.purl", "stranger", "-k", 2)

    assert list(outcome.table()["user"]) == ["stranger", "stranger"]
    assert outcome.err.startswith("Warning: ")
    assert outcome.err.count("\n") == 1


def test_last_weeks_lists_can_be_denied(run):
    run("recommend", "model.purl", "-k", 3, "-o", "last-week.csv")

    fresh = run("recommend", "model.purl", "-k", 3, "--deny", "last-week.csv").table()

    assert len(fresh) == 360
    assert not pairs_in(fresh) & pairs_in(pd.read_csv("last-week.csv"))


def test_allow_and_include_seen_combine(run):
    Path("stock.csv").write_text("item\n" + "".join(f"pan{n}\n" for n in range(20)))
    command = ("recommend", "model.purl", "cook0", "-k", 99, "--allow", "stock.csv")

    assert len(run(*command, "--exclude-seen").table()) == 12
    assert len(run(*command, "--include-seen").table()) == 20


def test_an_empty_allow_file_gives_a_header_and_no_rows(run):
    Path("stock.csv").write_text("item\n")

    outcome = run("recommend", "model.purl", "--allow", "stock.csv")

    assert outcome.out == "user,item,rank,score,probability\n"


@pytest.mark.parametrize(
    ("path", "read"),
    [
        ("lists.csv", pd.read_csv),
        ("lists.parquet", pd.read_parquet),
        ("lists.jsonl", lambda path: pd.read_json(path, lines=True)),
    ],
)
def test_a_file_gets_the_table_and_standard_output_nothing(run, path, read):
    outcome = run("recommend", "model.purl", "-o", path)

    assert (outcome.status, outcome.out) == (0, "")
    assert pairs_in(read(path)) == pairs_in(run("recommend", "model.purl").table())


def test_predict_keeps_the_order_asked_and_leaves_unknown_pairs_empty(run):
    Path("pairs.csv").write_text("user,item\nhiker1,pan2\nstranger,pan2\ncook1,pan2\n")

    table = run("predict", "model.purl", "pairs.csv").table()

    assert list(table) == ["user", "item", "score", "probability"]
    assert list(table["user"]) == ["hiker1", "stranger", "cook1"]
    assert list(table["score"].isna()) == [False, True, False]


def test_predict_ignores_a_label_column_that_is_not_filled_in(run):
    Path("pairs.csv").write_text("user,item,label\ncook1,pan1,\ncook1,boot1,yes\n")

    assert list(run("predict", "model.purl", "pairs.csv").table()["item"]) == ["pan1", "boot1"]
