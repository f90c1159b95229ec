"""The README's commands run, and give what it says."""

import re
import shlex
from collections.abc import Iterator
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from contract import two_tastes
from docs.conftest import ROOT
from streams import grocer

FILES_ONLY = re.compile(r"purlrec (?!serve)(?!.*://)")
"""The others need a server, and run in the tests of their own pages."""


def test_the_first_screen_leads_to_titled_lists(follow, blocks_of):
    liked = two_tastes().apply(lambda column: column.factorize()[0]).assign(rating=5)
    ratings = pd.concat([liked, liked.assign(item=999, rating=2)])
    ratings.set_axis(["userId", "movieId", "rating"], axis=1).to_csv("ratings.csv", index=False)
    movies = pd.DataFrame({"movieId": ratings["item"].unique(), "genres": "Drama|War"})
    movies.assign(title=movies["movieId"].map("Film {}".format)).to_csv("movies.csv", index=False)

    reader = follow("README.md")

    first = pd.read_csv(StringIO(reader.outputs["purlrec recommend films.purl 42 -k 3 --because"]))
    (shown,) = blocks_of("README.md", "text")
    assert first.columns.tolist() == shown.splitlines()[0].split() and len(first) == 3
    assert first["because"].str.startswith("Film").all()
    lists = pd.read_csv("lists.csv")
    assert len(lists) == 120 * 10
    assert reader.names["log"].positives == len(liked), "the low ratings are no positives"
    assert (lists["title"] == lists["item"].map("Film {}".format)).all()
    assert 0 < reader.names["model"].prior_ < 1


def commands_of_the_table() -> Iterator[str]:
    """A row that says "add" adds its flags to the row's command above."""
    readme, command = (ROOT / "README.md").read_text(encoding="utf-8"), ""
    table = readme.partition("| to | run |\n| --- | --- |\n")[2].partition("\n\n")[0]
    for row in table.splitlines():
        adds, code = re.match(r"\| [^|]+ \| (add )?`([^`]+)`", row).groups()
        command = f"{command} {code}" if adds else code
        yield command


def write_shop() -> None:
    rows = grocer(days=150, rare_rate=0.004).query("user < 100 and item < 40")
    orders = pd.DataFrame(
        {"user": rows["user"].map("c{}".format), "item": rows["item"].map("p{}".format)}
    ).assign(date=rows["time"], invoice=1000 * rows["user"] + rows["day"] // 7)
    is_today = rows["day"] == rows["day"].max()
    orders[~is_today].to_csv("orders.csv", index=False)
    for name in ("today", "this-week"):
        orders[is_today].to_csv(f"{name}.csv", index=False)
    events = np.resize(["buy", "view", "view"], len(orders))
    orders.assign(event=events).drop_duplicates(["user", "item"]).to_csv("events.csv", index=False)
    n = np.arange(40)
    products = pd.DataFrame({"item": [f"p{i}" for i in n], "name": [f"Tea {i}" for i in n]})
    products = products.assign(brand=n % 8, margin=1 + n % 3, stock=n % 5 * 20)
    for name in ("products", "catalogue"):
        products.to_csv(f"{name}.csv", index=False)
    Path("baskets.csv").write_text("user,item\nc1,p2\nc1,p3\nvisitor,p4\n")
    orders[["user"]].drop_duplicates().assign(item="p2", rank=1).to_csv("mailing.csv", index=False)
    Path("leavers.csv").write_text("user\nc5\n")


def write_graph_and_points() -> None:
    random, groups = np.random.default_rng(0), np.arange(140) % 7
    edges = np.argwhere(np.triu((groups == groups[:, None]) & (random.random((140, 140)) < 0.4), 1))
    np.savetxt("edges.txt", edges, fmt="%d")
    pd.DataFrame(edges, columns=["source", "target"]).to_csv("pairs.csv", index=False)
    points = pd.DataFrame(np.eye(7)[groups] + random.normal(0, 0.1, (140, 7))).add_prefix("x")
    points.to_csv("points.csv", index_label="id")


@pytest.mark.usefixtures("follow")
def test_the_table_of_commands_runs_from_top_to_bottom(run):
    write_shop()
    write_graph_and_points()
    commands = list(filter(FILES_ONLY.match, commands_of_the_table()))

    assert len(commands) >= 20
    for command in commands:
        outcome = run(*shlex.split(command)[1:])
        assert outcome.status == 0, f"{command}\n{outcome.err}"
