"""The guide's nightly job, from the files in `deploy/`, with SQLite in the place of PostgreSQL."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
from contract import two_tastes

from purlrec.server import process

ROOT = Path(__file__).parents[2]


def commands_of(unit):
    text = (ROOT / "deploy" / unit).read_text()
    return re.findall(r"ExecStart=(.*)", re.sub(r"/(opt/purlrec/bin|etc/purlrec|bin)/", "", text))


def test_the_nightly_job_and_its_gate(follow, run, monkeypatch):
    config = (ROOT / "deploy/shop.toml").read_text()
    config = config.replace("postgresql://purlrec@db.example/shop", "sqlite:///shop.db")
    Path("shop.toml").write_text(config.replace("[fit]", '[fit]\nmodel = "popularity"'))
    orders = two_tastes().set_axis(["customer", "sku"], axis=1).sample(frac=1, random_state=0)
    orders = orders.assign(
        quantity=1, ordered_at=pd.date_range("2024-01-01", periods=960, freq="h")
    )
    with closing(sqlite3.connect("shop.db", isolation_level=None)) as shop:
        orders.to_sql("orders", shop, index=False)
        products = pd.DataFrame({"item": ["pan1", "pan2"], "stock": [4, 0]})
        products.to_sql("products", shop, index=False)

        typed = list(follow("docs/deploy.md").outputs)

        assert shop.execute("SELECT DISTINCT item FROM recommendations").fetchall() == [("pan1",)]
        shop.execute("DELETE FROM orders WHERE rowid % 2")
    _, fit, _ = nightly = commands_of("purlrec-nightly.service")
    model = Path("shop.purl").read_bytes()
    assert typed[-3:] == nightly
    assert run(*fit.split()[1:]).status == 3 and Path("shop.purl").read_bytes() == model

    served = []
    monkeypatch.setattr(process, "serve_file", lambda *arguments: served.extend(arguments))
    assert run(*commands_of("purlrec.service")[0].split()[1:]).status == 0
    assert (served[0].name, served[1].table, served[2].workers) == ("shop.purl", "products", 2)
