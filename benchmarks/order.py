"""The next click, basket and cart, with no settings: python benchmarks/order.py [PART...]

With PURLREC_SPLIT=validation, each test set is replaced by one that is cut from the training rows.
"""

import os
import time
import warnings

import numpy as np
import pandas as pd
from peers import binary, ease_weights
from report import calibration_gap, data_folder, print_header, print_row, retail_rows, run_parts

import purlrec

IS_VALIDATION = os.environ.get("PURLREC_SPLIT") == "validation"
RETAIL_TEST = pd.Timestamp("2011-11-01")
RETAIL_CUT = pd.Timestamp("2011-10-01") if IS_VALIDATION else RETAIL_TEST
COLUMNS = "NDCG", "recall", "hit rate", "MRR", "calibration gap", "seconds"


def fit(rows: pd.DataFrame, model: purlrec.Auto, **columns: str) -> str:
    """The fit's seconds."""
    start = time.perf_counter()
    model.fit(rows, user_col="user", item_col="item", **columns)
    return f"{time.perf_counter() - start:.0f}"


def print_published(name: str, figures: dict[str, float]) -> None:
    print_row(f"{name}, as published", *(figures.get(column, "") for column in COLUMNS))


def figures(lists: pd.DataFrame, test: pd.DataFrame, k: int) -> list[str]:
    """Means over all the users of `test`, so one with no list counts as a miss."""
    test = test[["user", "item"]].drop_duplicates()
    lists = lists.astype({"user": test["user"].dtype, "item": test["item"].dtype})
    lists = lists.merge(test.assign(is_hit=True), how="left")
    is_hit, sizes = lists["is_hit"].notna(), test.groupby("user").size()
    hits, discounts = lists[is_hit], 1 / np.log2(np.arange(k) + 2)
    answers = sizes[hits["user"]].to_numpy()
    totals = [
        np.sum(discounts[hits["rank"] - 1] / np.cumsum(discounts)[answers.clip(max=k) - 1]),
        np.sum(1 / answers),
        hits["user"].nunique(),
        np.sum(1 / hits.groupby("user")["rank"].min()),
    ]
    top = lists["rank"] <= 10
    gap = calibration_gap(lists["probability"][top].to_numpy(), is_hit[top].to_numpy())
    return [f"{figure:.3f}" for figure in (*np.divide(totals, len(sizes)), gap)]


def read_split(name: str) -> list[pd.DataFrame]:
    folder = data_folder() / "order" / name
    return [pd.read_csv(folder / f"{part}.csv.gz") for part in ("train", "test")]


def without_last(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows before each user's last basket, and that basket. A first basket always stays."""
    positions = rows.groupby("user")["position"]
    is_last = rows["position"].eq(positions.transform("max"))
    is_last &= rows["position"].gt(positions.transform("min"))
    return rows[~is_last], rows[is_last]


def last_basket_split(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    train, test = read_split(name)
    return without_last(train) if IS_VALIDATION else (train, test)


def next_item(label: str, train, test, history=None, **columns: str) -> None:
    model = purlrec.Auto(next=True)
    seconds = fit(train, model, **(columns or {"order_col": "position"}))
    lists = model.recommend(test["user"].unique(), history=history)
    print_row(label, *figures(lists, test, 10), seconds)


def beauty() -> None:
    print_header("Amazon Beauty, at 10", "model", *COLUMNS)
    train, test = last_basket_split("beauty")
    next_item("`--next`", train, test)
    # As published models are trained. The item that is left out is still in the history.
    next_item("not trained on the last but one item", without_last(train)[0], test, history=train)
    # The test item's day is not in the files, so it stays last.
    shuffled = train.sample(frac=1, random_state=0).sort_values(["user", "time"], kind="stable")
    shuffled["position"] = shuffled.groupby("user").cumcount()
    next_item("with each day's order shuffled", shuffled, test)
    next_item("read with `--time-col` too", train, test, time_col="time", order_col="position")
    print_published("the best of 108 tuned SASRecs", {"NDCG": 0.059})
    print_published("TALE", {"NDCG": 0.055})


def diginetica() -> None:
    """Each click after a session's first is a user of its own, with the earlier ones as history."""
    train, test = read_split("diginetica")
    if IS_VALIDATION:
        is_late = train["user"] >= train["user"].quantile(0.96)
        train, test = train[~is_late], train[is_late]
        test = test[test["item"].isin(train["item"])]
    model = purlrec.Auto(next=True, repeats=True)
    seconds = fit(train, model, order_col="position")
    asked = test[test["position"] > test.groupby("user")["position"].transform("min")]
    asked = asked.assign(click=np.arange(len(asked)))
    history = test.merge(asked[["user", "position", "click"]], on="user", suffixes=("", "_asked"))
    history = history[history["position"] < history["position_asked"]]
    history = history.assign(user=history["click"])[["user", "item", "position"]]
    lists = model.recommend(k=20, history=history)
    print_header("Diginetica, at 20", "model", *COLUMNS)
    print_row("`--next --repeats`", *figures(lists, asked.assign(user=asked["click"]), 20), seconds)
    print_published("SLIST on a slightly different cut", {"hit rate": 0.529, "MRR": 0.189})


def tafeng() -> None:
    train, test = last_basket_split("tafeng")
    model = purlrec.Auto(next=True, repeats=True)
    seconds = fit(train, model, order_col="position")
    print_header("Ta-Feng, at 10", "model", *COLUMNS)
    lists = model.recommend(test["user"].unique())
    print_row("`--next --repeats`", *figures(lists, test, 10), seconds)
    print_published("DNNTSP on a share of the users", {"recall": 0.153})


def retail_split() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Purchases before the cut, and those after it of the customers who had made one."""
    rows = retail_rows()[["user", "item", "basket", "time"]]
    train = rows[rows["time"] < RETAIL_CUT]
    later = rows[rows["time"] >= RETAIL_CUT]
    later = later[later["time"] < RETAIL_TEST] if IS_VALIDATION else later
    return train, later[later["user"].isin(train["user"])]


def first_invoices(rows: pd.DataFrame) -> pd.DataFrame:
    firsts = rows.sort_values(["time", "basket"]).groupby("user")["basket"].first()
    return rows[rows["basket"].isin(firsts)].drop_duplicates(["user", "item"])


def cart_split(later: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Three products of each first invoice of the fortnight that has five, and its others."""
    rows = first_invoices(later[later["time"] < RETAIL_CUT + pd.Timedelta(days=14)])
    rows = rows[rows.groupby("user")["item"].transform("size") >= 5]
    rows = rows[["user", "item"]].sample(frac=1, random_state=0)
    is_given = rows.groupby("user").cumcount() < 3
    return rows[is_given], rows[~is_given]


def ease_on_invoices(train: pd.DataFrame, carts: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The peer's lists, alone and with the customer's own orders. Its settings are the best on
    the carts of the fortnight that ends the training rows."""
    start = RETAIL_CUT - pd.Timedelta(days=14)
    earlier, later = train[train["time"] < start], train[train["time"] >= start]
    given, rest = cart_split(later[later["user"].isin(earlier["user"])])
    ndcgs = {
        (penalty, own): float(figures(lister(given, own), rest, 10)[0])
        for penalty in (100, 300, 1000, 3000)
        for lister in [invoice_lister(earlier, penalty)]
        for own in (0, 0.03, 0.1, 0.3, 1)
    }
    alone = max((key for key in ndcgs if key[1] == 0), key=ndcgs.get)
    chosen = {
        "EASE on invoices, for a guest": alone,
        "and own orders, for a customer": max(ndcgs, key=ndcgs.get),
    }
    return {name: invoice_lister(train, p)(carts, own) for name, (p, own) in chosen.items()}


def invoice_lister(rows: pd.DataFrame, penalty: float):
    """Lists by EASE's score, plus `own` times the share of the user's invoices with the item."""
    log = purlrec.read(rows, user_col="basket", item_col="item")
    weights, items = ease_weights(binary(log), penalty), np.asarray(log.items)
    bought = rows.groupby(["user", "item"])["basket"].nunique().unstack(fill_value=0)
    shares = bought.div(rows.groupby("user")["basket"].nunique(), axis=0)

    def lists(carts: pd.DataFrame, own: float) -> pd.DataFrame:
        held = pd.crosstab(carts["user"], carts["item"]).reindex(columns=items, fill_value=0)
        scores = held.to_numpy() @ weights + own * shares.loc[held.index, items].to_numpy()
        best = np.argsort(-np.where(held, -np.inf, scores))[:, :10]
        columns = {"user": held.index.repeat(10), "item": items[best.ravel()], "probability": 0.0}
        return pd.DataFrame(columns).assign(rank=np.tile(np.arange(1, 11), len(held)))

    return lists


def carts() -> None:
    train, later = retail_split()
    model = purlrec.Auto(next=True, repeats=True)
    seconds = fit(train, model, time_col="time", basket_col="basket")
    given, rest = cart_split(later)
    print_header("Online Retail, at 10", "list", *COLUMNS)
    print_row("a guest's cart", *figures(model.recommend(history=given), rest, 10), seconds)
    print_row("a customer's cart", *figures(model.recommend(session=given), rest, 10), seconds)
    following = first_invoices(later)
    lists = model.recommend(following["user"].unique())
    print_row("the next invoice", *figures(lists, following, 10), seconds)
    for name, lists in ease_on_invoices(train, given).items():
        print_row(name, *figures(lists, rest, 10)[:-1], "", "")


def compile_kernels() -> None:
    rows = read_split("beauty")[0].head(5000)
    fit(rows, purlrec.Auto(next=True), order_col="position")


if __name__ == "__main__":
    warnings.simplefilter("ignore", purlrec.PurlrecWarning)
    compile_kernels()
    run_parts(beauty, diginetica, tafeng, carts)
