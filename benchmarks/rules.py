"""Business rules: python benchmarks/rules.py [capacities overlaps revenue diversity speed]"""

import tempfile
import warnings
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from linear_program import best_total
from report import (
    gowalla_model,
    print_header,
    print_row,
    retail_rows,
    run_command,
    run_parts,
)

import purlrec

CUT, DAYS, K = pd.Timestamp("2011-11-01"), 30, 5
SAMPLED_USERS = 300
MANY_USERS = {"_PAIRS": 0, "_MOST_RELAXED_PLACES": 0}


@cache
def retail() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Online Retail's order lines before the cut, and those of the month after it."""
    rows = retail_rows().query("UnitPrice > 0").copy()
    rows["revenue"] = rows["Quantity"] * rows["UnitPrice"]
    days = (rows["time"] - CUT).dt.days
    return rows[days < 0], rows[days.between(0, DAYS - 1)]


@cache
def retail_model() -> purlrec.Recommender:
    return purlrec.Auto(horizon=DAYS).fit(retail()[0][["user", "item", "time"]], time_col="time")


@cache
def retail_catalog() -> pd.DataFrame:
    """From the earlier rows alone, without codes such as POST that are not products."""
    lines = retail()[0].groupby("item")
    catalog = lines.agg(
        price=("UnitPrice", "median"), line=("revenue", "median"), title=("Description", "last")
    ).reset_index()
    words = catalog["title"].str.findall("[A-Z]{4,}")
    common = set(words.explode().value_counts().index[:40])
    return catalog.assign(
        kind=words.str[-1].fillna("OTHER"),
        series=catalog["item"].str[:3],
        tags=["|".join(sorted(common.intersection(own))) or "OTHER" for own in words],
    )[catalog["item"].str.match(r"\d{5}")]


def capacities() -> None:
    """The stock is drawn at random. Shortlists are as long as for all of the shop's customers, and
    then as short as they are for very many users."""
    model, random = retail_model(), np.random.default_rng(0)
    users = random.choice(np.asarray(model.users_), SAMPLED_USERS, replace=False)
    whole = model.recommend(users, len(model.items_))[["user", "item", "probability"]]
    columns = "stock of an item", "--value", "--max-per", "share of the best", "shortest shortlists"
    print_header(f"Expected value under capacities: {len(users)} customers, k = {K}", *columns)
    for most, value, caps in [
        (10, "price", {"kind": 1}),
        (2, "price", {"kind": 1}),
        (2, None, {"series": 2}),
        (10, "price", {"kind": 1, "series": 2}),
        (10, "price", {"tags": 1}),
    ]:
        catalog = retail_catalog()
        catalog = catalog.assign(stock=random.integers(most + 1, size=len(catalog)))
        pairs = whole.merge(catalog.query("stock > 0")[["item", "stock", "price", *caps]])
        pairs["value"] = pairs["probability"] * (pairs[value] if value else 1)
        best, shares = best_total(pairs, K, "stock", caps), []
        for limits in ({"_PAIRS": 2_000_000 * len(users) // len(model.users_)}, MANY_USERS):
            with patch.multiple("purlrec.scoring.capacity", **limits):
                lists = model.recommend(
                    users, K, catalog=catalog, value=value, max_per=caps, capacity="stock"
                )
            shares.append(f"{lists['value' if value else 'probability'].sum() / best:.1%}")
        shown = ", ".join(f"{column}={limit}" for column, limit in caps.items())
        print_row(f"0 to {most}", value or "", shown, *shares)


def overlaps() -> None:
    """Few products of like prices, with a random aisle of 6, brand of 4, and 1 to 3 tags of 8."""
    model, columns = retail_model(), ["products", "stock of an item", "--max-per"]
    title = f"Overlapping caps: 40 customers, k = {K}, the worst of 5 draws"
    print_header(title, *columns, "share of the best", "as for very many users")
    for size, most, caps in [
        (40, 8, {"aisle": 1, "brand": 2}),
        (40, 8, {"tags": 1}),
        (120, 4, {"tags": 1}),
        (240, 30, {"tags": 1}),
        (60, 6, {"tags": 2}),
        (80, 10, {"tags": 1, "aisle": 1}),
    ]:
        shares = np.zeros((5, 2))
        for seed, row in enumerate(shares):
            random = np.random.default_rng(seed)
            users = random.choice(np.asarray(model.users_), 40, replace=False)
            tags = [random.choice([*"abcdefgh"], n, False) for n in random.integers(1, 4, size)]
            catalog = pd.DataFrame({"item": random.choice(retail_catalog()["item"], size, False)})
            catalog = catalog.assign(
                price=random.lognormal(1, 0.3, size),
                stock=random.integers(1, most + 1, size),
                aisle=random.integers(6, size=size),
                brand=random.integers(4, size=size),
                tags=list(map("|".join, tags)),
            )
            rules = {"catalog": catalog, "value": "price"}
            best = best_total(
                model.recommend(users, size, **rules).merge(catalog), K, "stock", caps
            )
            rules |= {"max_per": caps, "capacity": "stock"}
            row[0] = model.recommend(users, K, **rules)["value"].sum() / best
            with patch.multiple("purlrec.scoring.capacity", **MANY_USERS):
                row[1] = model.recommend(users, K, **rules)["value"].sum() / best
        shown = ", ".join(f"{column}={limit}" for column, limit in caps.items())
        print_row(str(size), f"1 to {most}", shown, *(f"{least:.1%}" for least in shares.min(0)))


def mailing(**rules) -> pd.DataFrame:
    """Everyone's list, with the `revenue` of each row in the next month, or NaN for a miss."""
    catalog = retail_catalog().assign(places=100)
    bought = retail()[1].groupby(["user", "item"], as_index=False)["revenue"].sum()
    lists = retail_model().recommend(k=K, catalog=catalog, **rules)
    return lists.merge(catalog, on="item").merge(bought, how="left", on=["user", "item"])


def revenue() -> None:
    columns = ["hits", "at one unit each", "at a usual order line each"]
    title = f"The next {DAYS} days of Online Retail, k = {K}: predicted / came true"
    print_header(title, "rules", *columns, "invoiced", "most lists of one item")
    for rules in [
        {},
        {"value": "price"},
        {"value": "price", "only": "price < 20"},
        {"value": "line"},
        {"value": "line", "min_probability": 0.01},
        {"value": "price", "max_per": "kind=1", "capacity": "places"},
    ]:
        rows = mailing(**rules)
        worths = np.ones(len(rows)), rows["price"], rows["line"]
        totals = [
            f"{rows['probability'] @ worth:,.0f} / {rows['revenue'].notna() @ worth:,.0f}"
            for worth in worths
        ]
        flags = " ".join(f"--{name.replace('_', '-')} {rule}" for name, rule in rules.items())
        most = rows["item"].value_counts().max()
        print_row(flags or "none", *totals, f"{rows['revenue'].sum():,.0f}", f"{most:,}")


def diversity() -> None:
    model = retail_model()
    print_header(f"Diversity, k = {K}", "X", "hits", "mean cosine in a list", "kinds in a list")
    for weight in (0, 0.1, 0.3, 0.5, 0.7, 1):
        rows = mailing(diversity=weight)
        items = model.items_.find(rows["item"]).reshape(-1, K)
        first, second = (
            model.state_.item_directions[items[:, n].ravel()] for n in np.triu_indices(K, 1)
        )
        kinds = rows.groupby("user")["kind"].nunique().mean()
        cosine = first.multiply(second).sum() / first.shape[0]
        print_row(str(weight), rows["revenue"].count(), cosine, f"{kinds:.2f}")


def speed() -> None:
    """Whole processes, from the model's file to Parquet. The catalogue is drawn at random."""
    with tempfile.TemporaryDirectory() as scratch:
        model, catalog = gowalla_model(scratch), Path(scratch, "catalog.csv")
        items, random = np.asarray(purlrec.load(model).items_), np.random.default_rng(0)
        columns = {
            "item": items,
            "price": random.lognormal(2, 1, len(items)).round(2),
            "category": random.integers(20, size=len(items)),
            "stock": random.integers(50, size=len(items)) * (random.random(len(items)) < 0.8),
        }
        pd.DataFrame(columns).to_csv(catalog, index=False)
        rules = ["--catalog", catalog, "--only", "stock > 0", "--max-per", "category=2"]
        rules += ["--value", "price"]
        runs = {
            "plain": [],
            "a filter, a cap and --value": rules,
            "those and --capacity": [*rules, "--capacity", "stock"],
        }
        output, found = Path(scratch, "lists.parquet"), {name: [] for name in runs}
        for flags in runs.values():  # So that no run pays for compiling a kernel.
            run_command("recommend", model, 0, 1, *flags, "-o", output)
        for name in [*runs] * 2:
            found[name].append(run_command("recommend", model, *runs[name], "-o", output))
    title = "Top 10 for all Gowalla users, the better of two runs"
    print_header(title, "lists", "seconds", "ratio", "peak MB")
    for name, (seconds, peak) in ((name, min(tries)) for name, tries in found.items()):
        print_row(name, f"{seconds:.1f}", f"{seconds / min(found['plain'])[0]:.2f}", peak // 10**6)


if __name__ == "__main__":
    warnings.simplefilter("ignore", purlrec.PurlrecWarning)
    run_parts(capacities, overlaps, revenue, diversity, speed)
