"""The examples of the pages on databases and config files."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from contract import two_tastes


@pytest.fixture
def shop(follow):
    with closing(sqlite3.connect("shop.db")) as connection:
        orders = two_tastes().set_axis(["customer", "sku"], axis=1).assign(quantity=1)
        orders.to_sql("orders", connection, index=False)
        pd.DataFrame({"item": ["pan1"]}).to_sql("stock", connection, index=False)
        yield lambda sql: connection.execute(sql).fetchall()


def test_stores(follow, shop):
    follow("docs/stores.md")

    assert shop("SELECT DISTINCT item FROM lists") == [("pan1",)]
    assert shop("SELECT count(*) FROM top_five") == [(600,)]


def test_config(follow, shop, blocks_of):
    Path("nightly.toml").write_text(*blocks_of("docs/config.md", "toml"))

    follow("docs/config.md")

    assert shop("SELECT count(*), max(rank) FROM lists") == [(600, 5)]
