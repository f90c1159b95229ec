"""The pages' examples run, and do what the pages say."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from contract import fit_quickly, pairs_in, two_tastes
from rule_logs import listed, products, shop
from scipy.sparse import csr_array
from streams import grocer

import purlrec
from purlrec.trainers.prior import pilot_estimate


def write_retail_export():
    """Online Retail's columns and habits: returns, guests, postage, and 17850.0 for 17850."""
    # New products must be clearly likelier than the page's --min-probability.
    rows = grocer(rare_rate=0.006).query("user < 150 and item < 60").reset_index(drop=True)
    codes = rows["item"].map(
        lambda item: {0: "85123A", 1: "71053", 2: "POST"}.get(item, f"2{item}")
    )
    export = pd.DataFrame(
        {
            "InvoiceNo": 536365 + rows.index,
            "StockCode": codes,
            "Description": "LANTERN, NO. " + codes,
            "Quantity": np.where(rows.index % 50, 6, -1),
            "InvoiceDate": rows["time"] + pd.to_timedelta(rows["user"], unit="min"),
            "UnitPrice": 2.55,
            "CustomerID": (17850.0 + rows["user"]).where(rows.index % 40 > 0),
            "Country": "United Kingdom",
        }
    )
    is_today = rows["day"] == rows["day"].max()
    export[~is_today].to_csv("orders.csv", index=False)
    export[is_today].to_csv("today.csv", index=False)
    stocked = export.query("StockCode != 'POST'")[["StockCode"]].drop_duplicates()
    numbers = np.arange(len(stocked))
    stocked = stocked.assign(kind=numbers % 12, margin=1 + numbers % 3, stock=numbers % 5 * 10)
    stocked.to_csv("products.csv", index=False)
    Path("opted-out.csv").write_text("CustomerID\n17851\n17852\n")
    Path("leavers.csv").write_text("CustomerID\n17853\n")


def curl_replies(reader):
    if not shutil.which("curl"):
        pytest.skip("the page's requests need curl")
    return [json.loads(text) for line, text in reader.outputs.items() if line.startswith("curl")]


def test_shop(follow):
    write_retail_export()

    reader = follow("docs/shop.md")

    earlier, later = (pd.read_csv(name, dtype=str) for name in ("last-week.csv", "mailing.csv"))
    assert len(later) and not pairs_in(earlier) & pairs_in(later)
    assert later["probability"].astype(float).min() >= 0.01 and "POST" not in set(later["item"])
    assert (later["title"] == "LANTERN, NO. " + later["item"]).all()
    stock = pd.read_csv("products.csv", dtype={"StockCode": str}, index_col=0)["stock"]
    assert (later["item"].value_counts().sub(stock, fill_value=0) <= 0).all()
    assert later["because"].str.startswith("LANTERN").any()
    assert (stock[pd.read_csv("alike.csv", dtype=str)["similar"]] > 0).all()
    assert not {17851, 17852} & set(pd.read_csv("buyers.csv")["user"])
    assert "17853" not in reader.names["model"].users_
    assert "LANTERN" in Path("report.html").read_text(encoding="utf-8")
    assert reader.names["expected_sales"] > 0 and "item" in set(reader.names["reasons"]["reason"])
    *lists, health = curl_replies(reader)
    assert [len(rows) for rows in lists] == [5, 5, 5] and health["status"] == "ok"
    assert (stock[[row.get("similar", row["item"]) for rows in lists for row in rows]] > 0).all()


def test_rules(follow):
    shop("neighbours").save("shop.purl")
    products().to_csv("products.csv", index=False)

    found = follow("docs/rules.md").names

    assert len(found["mailing"]) and listed(pd.read_csv("mailing.csv")) == listed(found["mailing"])


def test_serve(follow):
    orders = two_tastes().replace({"cook0": "17850", "pan0": "85123A", "pan1": "POST"})
    fit_quickly("popularity", orders).save("shop.purl")

    two, basket, pairs, health = curl_replies(follow("docs/serve.md"))

    assert [len(two), len(basket), len(pairs), health["model"]] == [2, 5, 2, "popularity"]


def test_migration(follow):
    names = two_tastes()
    orders = names.apply(lambda column: column.factorize(sort=True)[0]).assign(quantity=2)
    products = pd.DataFrame({"item": range(40), "aisle": ["boots"] * 20 + ["pans"] * 20})
    given = {
        "user_items": csr_array((orders["quantity"], (orders["user"], orders["item"]))),
        "orders": orders,
        "products": products,
        "arrivals": pd.DataFrame({"item": [40, 41], "aisle": ["boots", "pans"]}),
    }

    found = follow("docs/migration.md", **given).names

    assert found["ids"].shape == found["scores"].shape == (2, 10)
    assert found["metrics"]["ndcg"].idxmax() == 0
    assert found["cold"]["item"].tolist() == [41, 40]  # User 7 is a cook.
    assert found["model"].users_.find([5000]) >= 0


def test_learn_pu(follow, monkeypatch):
    # The page quotes the estimates of the real pilot, and not of the quick one.
    monkeypatch.setattr("purlrec.trainers.prior.pilot_estimate", pilot_estimate)

    page = SimpleNamespace(**follow("docs/learn-pu.md").names)

    risks = [page.true_risk, page.naive_risk, page.pu_risk]
    assert risks == pytest.approx([0.14, 0.46, 0.13], abs=0.005)
    memorising = [risk(page.memorised) for risk in (page.upu, page.nnpu, page.purl)]
    assert memorising == pytest.approx([-1.4, 0, 0.6], abs=0.005)
    assert len(page.precision) == 4 and min(page.precision.values()) > 0.9
    assert [page.wrong, page.wrong_in_log] == pytest.approx([0.07, 0.14], abs=0.01)
    priors = [page.by_hand, page.estimate.prior, page.fooled.prior, page.corrected.prior]
    assert priors == pytest.approx([0.2, 0.19, 0.06, 0.2], abs=0.015)
    lists = [*page.promised.values(), *page.wanted.values()]
    assert lists == pytest.approx([0.05, 0.84, 0.67, 0.85], abs=0.03)


def test_python(follow):
    orders = two_tastes().replace({"cook0": "c17", "hiker0": "c42"}).assign(quantity=1)
    orders.set_axis(["customer", "sku", "quantity"], axis=1).to_csv("orders.csv", index=False)
    Path("users.csv").write_text("user\nc42\n")
    Path("stock.csv").write_text("item\npan1\nboot1\n")

    found = follow("docs/python.md").names

    assert len(found["last_week"]) == len(found["this_week"]) == 10
    assert not pairs_in(found["last_week"]) & pairs_in(found["this_week"])


def test_two_sided(follow):
    binds = two_tastes().set_axis(["drug", "target"], axis=1)
    binds.query("drug != 'cook0'").to_csv("binds.csv", index=False)
    for column, name in (("drug", "drugs.csv"), ("target", "proteins.csv")):
        ids = binds[[column]].drop_duplicates()
        ids.assign(family=ids[column].str.rstrip("0123456789")).to_csv(name, index=False)

    reader = follow("docs/two-sided.md")

    best, each = pd.read_csv("candidates.csv"), pd.read_csv("each-drug.csv")
    assert len(best) == 200 and len(reader.names["candidates"]) == 119 * 5
    assert (best["source"].str.startswith("cook") == best["target"].str.startswith("pan")).all()
    assert each.query("source == 'cook0'")["target"].str.startswith("pan").tolist() == [True] * 3


def test_kinds(follow):
    rows = two_tastes().apply(lambda column: column.factorize()[0])
    rows.assign(rating=np.resize([5, 4, 5, 2], 960)).to_csv("ratings.csv", index=False)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(960) % 61, "D")
    events = rows.assign(event=np.resize(["buy", "buy", "view", "buy", "return"], 960), day=days)
    events.to_csv("events.csv", index=False)
    events[:5].assign(user=500, day=days.max()).to_csv("today.csv", index=False)

    reader = follow("docs/kinds.md")

    assert reader.names["log"].account.context == {"negative": 240}
    assert purlrec.load("shop.purl").predict([(500, 4)])["probability"].tolist() == [0]
