"""The examples of the pages on evaluation and on data sets run, and do what the pages say."""

import hashlib
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pooch
import pytest
from contract import fit_quickly, two_tastes

from purlrec.datasets import loaders


def test_evaluation(follow, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr("purlrec.training.folds._MOST_VALIDATION_FOLDS", 1)
    orders = two_tastes().sample(frac=1, random_state=0, ignore_index=True)
    orders[:800].to_csv("train.csv", index=False)
    orders[800:].to_csv("test.csv", index=False)
    orders["day"] = pd.Timestamp("2011-08-20") + pd.to_timedelta(orders.index // 10, "D")
    orders.to_csv("orders.csv", index=False)
    early = orders.query("day < '2011-10-15'")[["user", "item"]]
    (last_month := fit_quickly("neighbours", early)).save("last-month.purl")
    last_month.recommend()[["user", "item", "rank"]].to_csv("incumbent.csv", index=False)
    Path("discontinued.csv").write_text("item\npan0\n")
    products = orders[["item"]].drop_duplicates()
    products.assign(name="Fine " + products["item"]).to_csv("products.csv", index=False)
    Path("this-week.csv").write_text("user,item\nann,tea\nann,cup\nbob,tea\n")
    Path("last-weeks-mailing.csv").write_text(
        "user,item,rank,probability\nann,tea,1,0.5\nann,pot,2,0.25\nbob,pot,1,0.5\ncy,tea,1,0.25\n"
    )

    reader = follow("docs/evaluation.md")

    models, lengths, by_time, folds, _, mailing = (
        pd.read_csv(StringIO(text)) for text in reader.outputs.values()
    )
    assert models["model"].tolist() == ["auto", "ease", "popularity"]
    assert models["ndcg"][2] < models["ndcg"][:2].min() and models["gap_high"][2] < 0
    assert lengths["k"].tolist() == [5, 5, 20, 20]
    assert by_time["model"].tolist() == ["auto", "incumbent.csv", "popularity", "recent-popularity"]
    assert by_time["expected_hits"].notna().tolist() == [True, False, False, False]
    periods = folds.query("model == 'neighbours'").set_index("fold")
    assert periods.index.tolist() == ["1", "2", "3", "4", "all"]
    assert periods["hits"]["all"] == periods["hits"][:4].sum() > 0
    assert "Fine " in Path("report.html").read_text(encoding="utf-8")
    assert mailing[["users", "expected_hits", "hits"]].to_numpy().tolist() == [[2, 1.5, 1]]
    assert reader.names["bins"][["expected_hits", "hits"]].sum().tolist() == [1.5, 1]
    assert reader.names["table"]["model"].tolist() == ["ease", "biasmc", "popularity"] * 2


def coat_files():
    """Coat's layout. Even shoppers like even coats, and odd ones odd coats."""
    stars = np.where(np.arange(40)[:, None] % 2 == np.arange(30) % 2, 5, 1)
    draws = np.random.default_rng(0).random(stars.shape)
    tables = {"train": stars * (draws < 0.6), "test": stars * (draws >= 0.6)}
    tables |= {"user_features": np.ones((40, 1), int), "item_features": np.ones((30, 1), int)}
    files = {
        f"{name}.ascii": "\n".join(" ".join(map(str, row)) for row in table)
        for name, table in tables.items()
    }
    return files | {"user_features_map.txt": "age:any", "item_features_map.txt": "colour:red"}


@pytest.fixture
def local_coat(tmp_path, monkeypatch):
    """Coat is downloaded from a server on this machine, and never from its authors' address."""
    files = coat_files()
    with zipfile.ZipFile(tmp_path / "coat.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(f"coat/{name}", text)
    checksums = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in files.items()}
    monkeypatch.setattr(pooch, "os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/coat.zip"
        monkeypatch.setattr(loaders, "COAT", loaders.COAT._replace(url=url, checksums=checksums))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield
        server.shutdown()


def test_datasets(follow, local_coat):
    found = follow("docs/datasets.md").names

    train = found["data"].train
    assert train.columns.tolist() == ["user", "item", "rating", "label"]
    assert found["log"].positives == (train["rating"] >= 4).sum()
    assert Path("cache/coat/train.ascii").exists()
    ndcg = found["table"].set_index("model")["ndcg"]
    assert ndcg["purl"] > 0.9 > ndcg["popularity"]
