"""The examples of the pages on reading, fitting and daily use run, and do what the pages say."""

from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from contract import calibrated_model, fit_quickly, fit_quietly, pairs_in, two_tastes
from streams import DEAD_ITEMS, grocer, shop

import purlrec


def orders():
    """Cooks are c0 to c59, with the pans p0 to p19. Hikers are h0 to h59, with b0 to b19."""
    return two_tastes().replace(r"^(.)\D+", r"\1", regex=True)


def write_ids(name, column, *ids):
    pd.DataFrame({column: ids}).to_csv(name, index=False)


def printed(reader, words):
    """The table that the one command with these words printed."""
    (text,) = [text for command, text in reader.outputs.items() if words in command]
    return pd.read_csv(StringIO(text))


def by_first_letter(ids, name):
    """A table of ids whose one feature tells the two tastes apart."""
    ids = sorted(set(ids))
    return pd.DataFrame({"id": ids, name: [f"{name}_{id[0]}" for id in ids]})


def test_commands(follow):
    rows = orders()
    rows.to_csv("orders.csv", index=False)
    ratings = pd.concat([rows.assign(rating=4), rows.assign(item="flop", rating=3)])
    ratings.to_csv("ratings.csv", index=False)
    write_ids("last-week.csv", "item", "p1")

    reader = follow("docs/commands.md")

    assert "flop" not in purlrec.load("films.purl").items_
    summary = purlrec.load("shop.purl").summary()
    assert (summary["model"], summary["settings"]["rank"]) == ("purl", 32)
    assert next(iter(reader.outputs.values())).startswith("Accuracy")
    lists = pd.read_csv("lists.csv")
    assert list(lists) == ["user", "item", "rank", "score", "probability"]
    assert len(lists) == 120 * 10 and "p1" not in set(lists["item"])


def test_the_json_keys_are_those_that_commands_md_lists(follow, run):
    orders().to_csv("orders.csv", index=False)
    fit_quickly("popularity", orders()).save("shop.purl")
    page = (Path(__file__).parents[2] / "docs/commands.md").read_text(encoding="utf-8")
    rows = [row for row in page.partition("## JSON keys")[2].splitlines() if row.startswith("| `")]
    keys = [row.split("|")[1].split("`")[1::2] for row in rows]

    assert set(run("info", "shop.purl", "--json").json()) == {key for row in keys for key in row}
    of_prior = set(run("prior", "orders.csv", "--json").json()) - {"read"}
    assert of_prior == {key for row in keys[:6] for key in row}


def test_input(follow, blocks_of):
    Path("orders.csv").write_text(*blocks_of("docs/input.md", "csv"))

    (notes,) = follow("docs/input.md").notes.values()

    (report,) = blocks_of("docs/input.md", "text")
    assert notes.startswith(report)


def test_features(follow, blocks_of):
    Path("movies.csv").write_text(*blocks_of("docs/features.md", "csv"))
    Path("ratings.csv").write_text("userId,movieId\n1,1\n1,2\n2,2\n2,3\n")
    Path("orders.csv").write_text("user,sku\nann,A\nann,B\nbo,C\nbo,D\n")
    Path("products.csv").write_text("sku,aisle\nA,4\nB,4\nC,7\nD,7\n")

    guessed, overridden = follow("docs/features.md").notes.values()

    (report,) = blocks_of("docs/features.md", "text")
    assert report in guessed and "'aisle' = category" in overridden


def test_cold_start(follow):
    # With only 14 pans, a cook's list of ten has room for a new one.
    rows = orders().loc[lambda rows: rows["item"].str[1:].astype(int) < 14]
    rows.to_csv("orders.csv", index=False)
    by_first_letter(rows["item"], "aisle").to_csv("products.csv", index=False)
    by_first_letter(rows["user"], "club").to_csv("customers.csv", index=False)
    by_first_letter(["p99", "b99"], "aisle").to_csv("arrivals.csv", index=False)

    reader = follow("docs/cold-start.md")

    model = purlrec.load("shop.purl")
    assert model.summary()["features"] == {"users": ["club"], "items": ["aisle"]}
    pans_left = {f"p{n}" for n in range(14)} - set(rows.query("user == 'c17'")["item"])
    best = printed(reader, "recommend")["item"][: len(pans_left) + 1]
    assert set(best) == {*pans_left, "p99"} and "p99" not in model.items_
    lists = reader.names["lists"]
    assert len(lists) == 120 * 5
    assert (lists["user"].str.startswith("c") == lists["item"].str.startswith("p")).all()


def test_context(follow):
    # Every purchase was viewed, and banners are shown at random.
    random, views = np.random.default_rng(0), orders()
    banners = views.assign(item=random.permutation(views["item"]), event="banner")
    events = [views.assign(event="view"), views[::2].assign(event="buy"), banners]
    pd.concat(events).to_csv("events.csv", index=False)

    (summary,) = follow("docs/context.md").outputs.values()

    kinds = purlrec.load("shop.purl").settings_["kinds"]
    assert kinds["view"]["lift"] > 2 and not kinds["banner"]["is_used"]
    assert "Worth        view: " in summary
    assert "Worth        banner: nothing, so its rows are left out" in summary


def test_time(follow):
    rows = pd.concat([shop(), grocer().query("item > 5")]).query("user < 90 and item < 60")
    rows.rename(columns={"time": "date"}).to_csv("orders.csv", index=False)

    follow("docs/time.md")

    model, with_repeats = purlrec.load("shop.purl"), purlrec.load("basket.purl")
    assert model.summary()["clock"].startswith(str(rows["time"].max().date()))
    assert {"window", "half_life", "trend_half_life", "trend_power"} <= set(model.settings_["time"])
    logged = pairs_in(rows.astype(str))
    assert not pairs_in(model.recommend(k=3)) & logged
    assert model.recommend(k=3)["item"].astype(int).isin(DEAD_ITEMS).mean() < 0.02
    assert len(pairs_in(with_repeats.recommend(k=1)) & logged) > 45
    assert "14 days" in with_repeats.summary()["probability"]


def test_daily(follow):
    rows = orders()
    today = pd.DataFrame({"user": "c99", "item": ["p1", "p2", "p4"]})
    fit_quietly(calibrated_model("auto"), rows).save("shop.purl")
    today.to_csv("today.csv", index=False)
    pd.concat([rows, today]).to_csv("orders.csv", index=False)
    write_ids("in-stock.csv", "item", "p1", "p2", "p3")
    write_ids("last-week.csv", "item", "p1")
    write_ids("recalled.csv", "item", "p2")
    Path("visits.csv").write_text("user,item\nc17,b1\nc17,b2\n")

    reader = follow("docs/daily.md")

    model = purlrec.load("shop.purl")
    assert "c99" in reader.names["model"].users_ and reader.names["model"].summary()["updates"] == 1
    assert len(model.summary()["fit_record"]) == 3  # The gate let both refits pass.
    assert set(printed(reader, "--allow")["item"]) == {"p3"}
    assert printed(reader, "--history")["item"].str.startswith("b").all()
    session, own = printed(reader, "--session")["item"], rows.query("user == 'c17'")["item"]
    assert session[0].startswith("p") and not set(session) & {"b1", "b2", *own}
    assert printed(reader, "similar")["similar"].str.startswith("p").tolist() == [True] * 10
    audience = printed(reader, "audience")
    assert set(audience["user"]) == set(model.users_) - set(rows.query("item == 'p3'")["user"])
    assert audience["probability"].is_monotonic_decreasing
    score = model.predict([("c17", "p3")])["score"][0]
    assert printed(reader, "explain")["share"].sum() == pytest.approx(score, rel=1e-3)
    reasons = pd.read_csv("lists.csv").query("rank == 1 and user != 'c99'")
    assert pairs_in(reasons.assign(item=reasons["because"])) <= pairs_in(rows)


def test_forget(follow):
    fit_quickly("biasmc", orders()).save("shop.purl")
    before = purlrec.load("shop.purl")
    write_ids("leavers.csv", "customer_id", "h1")
    write_ids("recalled.csv", "sku", "b2")

    follow("docs/forget.md")

    after = purlrec.load("shop.purl")
    assert set(before.users_) - set(after.users_) == {"h1", "c17", "c42"}
    assert set(before.items_) - set(after.items_) == {"b2", "p3"}
