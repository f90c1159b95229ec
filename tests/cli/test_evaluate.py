from pathlib import Path

import pandas as pd

POPULARITY = ("evaluate", "log.csv", "--model", "popularity")


def test_popularity_is_always_beside_the_named_model(run):
    table = run("evaluate", "log.csv", "--model", "purl", "--split", "random", "-k", 5).table()

    assert list(table["model"]) == ["purl", "popularity"]
    assert list(table["k"]) == [5, 5]


def test_json_holds_the_rows_of_the_table_and_the_warnings(run):
    Path("test.csv").write_text("user,item\ncook0,boot1\nstranger,pan1\n")

    summary = run(*POPULARITY, "--test", "test.csv", "--json", "-o", "table.parquet").json()

    assert summary["models"] == pd.read_parquet("table.parquet").to_dict("records")
    assert any("does not know them: 1" in warning for warning in summary["warnings"])


def test_the_reading_flags_bind_the_test_file_too(run):
    header = "x,who,stars,n\n"
    Path("log.csv").write_text(f"{header}a,ann,5,1\na,bob,5,1\nb,bob,5,1\n")
    Path("test.csv").write_text(f"{header}b,ann,5,1\nc,ann,1,1\nd,ann,5,0\n")
    flags = ["--user-col", "who", "--item-col", "x", "--weight-col", "n", "--where", "stars > 3"]

    table = run(*POPULARITY, "--test", "test.csv", *flags).table()

    assert list(table["recall"]) == [1]


def test_a_labelled_test_file_ranks_each_users_own_pairs(run):
    Path("test.csv").write_text("user,item,label\ncook0,boot1,1\ncook1,boot1,0\n")

    table = run(*POPULARITY, "--test", "test.csv", "-k", 1).table()

    assert (table["users"][0], table["ndcg"][0]) == (1, 1)
