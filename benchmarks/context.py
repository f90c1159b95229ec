"""Learning from rows that are not positives: python benchmarks/context.py [PART ...]

Times are of a whole fit, after a small fit has compiled the kernels.
"""

import time
import warnings

import numpy as np
import pandas as pd
from report import data_folder, print_header, print_row, run_parts
from scipy.special import expit

import purlrec

PAIR = ["user", "item"]
HIGH, LOW = "rating >= 4", "rating < 4"
BOUGHT = "event = 'buy'"


def fit(rows, **options):
    """The model, and its seconds."""
    log = purlrec.read(rows, user_col="user", item_col="item", **options)
    start = time.perf_counter()
    model = purlrec.Auto().fit(log)
    return model, time.perf_counter() - start


def ndcg(lists, test, k) -> float:
    """Over every user who has a test pair, whether or not the model knows them or the item."""
    discounts = 1 / np.log2(np.arange(k) + 2)
    hits, sizes = lists.merge(test[PAIR]), test.groupby("user").size()
    gains = pd.Series(discounts[hits["rank"] - 1]).groupby(hits["user"].to_numpy()).sum()
    ideal = np.cumsum(discounts)[np.minimum(sizes, k) - 1]
    return float((gains.reindex(sizes.index, fill_value=0) / ideal).mean())


def without(rows, pairs):
    """The rows whose pair is not among these."""
    marked = rows.merge(pairs[PAIR].drop_duplicates(), how="left", indicator=True)
    return rows[(marked["_merge"] == "left_only").to_numpy()]


def among_new(model, train, test, k) -> float:
    """Items of which the user has any row are taken out of both the lists and the test."""
    test = without(test, train)
    return ndcg(model.recommend(test["user"].unique(), k=k, deny=train[PAIR]), test, k)


def split_ratings(seed):
    rows = pd.read_csv(data_folder() / "ml-latest-small" / "ratings.csv")
    rows = rows.rename(columns={"userId": "user", "movieId": "item"})[[*PAIR, "rating"]]
    is_test = np.random.default_rng(seed).random(len(rows)) < 0.2
    return rows[~is_test], rows[is_test].query(HIGH)


def ratings():
    ways = {
        "--where": {"where": HIGH},
        "all rows as positives": {},
        "--positive": {"positive": HIGH},
        "--positive, --negative": {"positive": HIGH, "negative": LOW},
        "and --event-col": {"positive": HIGH, "negative": LOW, "event_col": "rating"},
    }
    found = {name: [] for name in ways}
    for seed in range(3):
        train, test = split_ratings(seed)
        for name, options in ways.items():
            model, seconds = fit(train, **options)
            lists = model.recommend(test["user"].unique(), k=20)
            found[name].append([ndcg(lists, test, 20), len(lists.merge(train)), seconds])
    title = "Means of three splits, with the lowest and the highest ratio"
    print_header(title, "read with", "NDCG@20", "times --where", "rated", "seconds")
    for name, figures in found.items():
        accuracy, rated, seconds = np.mean(figures, axis=0)
        ratios = np.array(figures)[:, 0] / np.array(found["--where"])[:, 0]
        spread = f"{ratios.mean():.3f} ({ratios.min():.3f} to {ratios.max():.3f})"
        print_row(name, accuracy, spread, f"{rated:.0f}", f"{seconds:.1f}")


def noise():
    print_header("Ten times the rows of noise", "noise", "NDCG@20", "the noise is used")
    train, test = split_ratings(0)
    train, random = train.assign(event="rating"), np.random.default_rng(0)
    draws = {"none": None, "uniform": pd.Series.unique, "by popularity": pd.Series.to_numpy}
    for name, pool in draws.items():
        rows = train
        if pool is not None:
            drawn = {side: random.choice(pool(train[side]), 10 * len(train)) for side in PAIR}
            rows = pd.concat([train, pd.DataFrame(drawn).assign(event="noise", rating=0)])
        model, _ = fit(rows, positive=HIGH, event_col="event")
        is_used = model.settings_["kinds"].get("noise", {}).get("is_used", "")
        accuracy = ndcg(model.recommend(test["user"].unique(), k=20), test, 20)
        print_row(name, accuracy, is_used)


def plain_rule(train, k):
    """A user's own views and carts, times the item's purchases per view."""
    bought, views = train.query("event == 'buy'"), train.query("event == 'view'")
    rates = bought["item"].value_counts() / (views["item"].value_counts() + 10)
    own = without(train, bought).groupby(PAIR).size().rename("score").reset_index()
    own["score"] = own["score"] * own["item"].map(rates).fillna(0)
    own["rank"] = own.groupby("user")["score"].rank(ascending=False, method="first").astype(int)
    return own[own["rank"] <= k]


def tmall():
    folder = data_folder() / "events" / "tmall"
    train, test = (pd.read_csv(folder / f"{part}.csv.gz") for part in ("train", "test"))
    print_header("Tmall", "read with", "NDCG@10", "among new items", "seconds")
    print_row("a plain rule", ndcg(plain_rule(train, 10), test, 10), "", "")
    ways = {
        "--positive, --event-col": {"positive": BOUGHT, "event_col": "event"},
        "--where": {"where": BOUGHT},
        "all rows as positives": {},
    }
    for name, options in ways.items():
        model, seconds = fit(train, **options)
        accuracy, new = ndcg(model.recommend(k=10), test, 10), among_new(model, train, test, 10)
        print_row(name, accuracy, new, f"{seconds:.0f}")


def browsing(seed, views_per_user, like_share, users=3000, items=1500):
    """Views follow popularity and taste. Likes are views, chosen by taste and quality."""
    random = np.random.default_rng(seed)
    tastes = random.normal(size=(users, 8)) @ random.normal(size=(8, items)) / 8**0.5
    rates = np.exp(1.2 * tastes + random.normal(size=items))
    activity = views_per_user * random.lognormal(-0.25, 0.7, (users, 1))
    is_viewed = random.poisson(activity * rates / rates.sum(axis=1, keepdims=True)) > 0
    rows = pd.DataFrame(np.argwhere(is_viewed), columns=PAIR)
    appeal = (tastes + 0.7 * random.normal(size=items))[is_viewed]
    chances = expit(appeal - np.quantile(appeal, 1 - like_share / 2))
    likes = rows[random.random(len(rows)) < chances * like_share / chances.mean()]
    return pd.concat([rows.assign(event="view"), likes.assign(event="like")], ignore_index=True)


def likes():
    """A fifth of the pairs are held out, each with all its rows."""
    columns = "views a user", "liked", "--where", "--positive", "times"
    print_header("Generated views and likes: NDCG@20 among new items", *columns)
    for seed, (views, share) in enumerate([(40, 0.1), (40, 0.3), (120, 0.03)]):
        rows = browsing(seed, views, share)
        train = without(rows, rows[PAIR].drop_duplicates().sample(frac=0.2, random_state=seed))
        test = rows.query("event == 'like'")
        plain, full = (
            among_new(fit(train, **{flag: "event = 'like'"})[0], train, test, 20)
            for flag in ("where", "positive")
        )
        print_row(views, f"{share:.0%}", plain, full, f"{full / plain:.2f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", purlrec.PurlrecWarning)
    fit(browsing(0, 20, 0.3, users=200, items=100), positive="event = 'like'")
    run_parts(ratings, noise, tmall, likes)
