"""Accuracy and time on the public splits and on timed logs, beside tuned peers.

PURLREC_DATA=FOLDER python benchmarks/accuracy.py [PART...]
"""

import warnings
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from news import news_log
from peers import tuned_peers
from report import (
    calibration_gap,
    data_folder,
    print_header,
    print_row,
    read_retail,
    run_command,
    run_parts,
    timed,
)
from trend_blend import TrendBlend

import purlrec
from purlrec.data.splits import cut_for_share, time_split
from purlrec.evaluation.holdout import make_holdout
from purlrec.evaluation.intervals import paired_means
from purlrec.evaluation.metrics import measure

LIST_LENGTHS = {"coat": 5, "ml-latest-small": 20, "kuairec": 20, "citeulike": 20, "gowalla": 20}
FIRST_OF_NOVEMBER = (pd.Timestamp("2011-11-01") - pd.Timestamp(0)).days
# NDCG@20 and Recall@20 on the same split, as their authors report them.
PUBLISHED = {"gowalla": {"LightGCN": (0.155, 0.182), "ChebyCF": (0.1616, 0.1941)}}


def split(name):
    folder = data_folder() / "splits" / name
    return make_holdout(purlrec.read(folder / "train.csv.gz"), folder / "test.csv.gz")


def fit_by_command(name, *flags):
    """The model, and the seconds, peak bytes and file's bytes of a whole `purlrec fit` process."""
    with TemporaryDirectory() as folder:
        train, path = data_folder() / "splits" / name / "train.csv.gz", Path(folder, "model.purl")
        seconds, peak = run_command("fit", train, "-o", path, *flags)
        return purlrec.load(path), seconds, peak, path.stat().st_size


def lead(ours, theirs):
    """Of the mean of each user's NDCG, with a 90% interval from the users' paired differences."""
    found, _ = paired_means(np.array([ours, theirs]) / theirs.mean(), baseline=1, seed=0)
    return "{:+.1%} ({:+.1%} to {:+.1%})".format(*found.lead)


def compare(name, seeds):
    """A seed also moves the held-out positives on which Auto and the peers choose settings."""
    holdout, k, runs = split(name), LIST_LENGTHS[name], defaultdict(list)
    fit_by_command("coat")  # Compiles the kernels.
    for seed in range(seeds):
        model, seconds, *used = fit_by_command(name, "--seed", seed)
        if seed == 0:  # A later process's peak would count the peers' memory in this one.
            peak, size = used
        runs["Auto"].append((measure(model, holdout, k), seconds))
        for peer in tuned_peers(holdout.train, seed):
            runs[peer.name].append((measure(peer.fit(holdout.train), holdout, k), peer.seconds_))
    popular = purlrec.Popularity(prior=1, probabilities=False).fit(holdout.train)
    runs["popularity"].append((measure(popular, holdout, k), 0))

    ndcgs = {model: np.array([found.ndcg for found, _ in own]) for model, own in runs.items()}
    title = f"{name}, " + (
        f"as the mean ± the deviation of {seeds} seeds" if seeds > 1 else "one seed"
    )
    columns = f"NDCG@{k}", f"Recall@{k}", "seconds", "Auto's lead in NDCG (90% interval)"
    print_header(title, name, *columns)
    for model, own in runs.items():
        means = ndcgs[model].mean(axis=1)
        spread = f" ± {means.std(ddof=1):.3f}" if len(own) > 1 else ""
        recall, seconds = np.mean([(found.recall.mean(), took) for found, took in own], axis=0)
        by_user = (ndcgs[side].mean(axis=0) for side in ("Auto", model))
        behind = lead(*by_user) if model != "Auto" else ""
        print_row(model, f"{means.mean():.3f}{spread}", recall, f"{seconds:.0f}", behind)
    for model, (ndcg, recall) in PUBLISHED.get(name, {}).items():
        print_row(
            f"{model}, as published", ndcg, recall, "", f"{ndcgs['Auto'].mean() / ndcg - 1:+.1%}"
        )
    print(f"\nAuto's fit peaks at {peak / 1e9:.1f} GB, and its file has {size / 1e6:.1f} MB.")


def coat():
    compare("coat", seeds=5)


def movielens():
    compare("ml-latest-small", seeds=3)


def kuairec():
    compare("kuairec", seeds=3)


def citeulike():
    compare("citeulike", seeds=1)


def gowalla():
    compare("gowalla", seeds=1)


def single_models():
    print_header("NDCG of one seed, and in brackets the seconds", "--model", *LIST_LENGTHS)
    holdouts = {name: split(name) for name in LIST_LENGTHS}
    for model in ("purl", "biasmc"):
        fit_by_command("coat", "--model", model)  # Compiles the kernels.
        cells = []
        for name, k in LIST_LENGTHS.items():
            fitted, seconds, *_ = fit_by_command(name, "--model", model)
            cells.append(f"{measure(fitted, holdouts[name], k).ndcg.mean():.3f} ({seconds:.0f})")
        print_row(model, *cells)


def timed_logs():
    retail = read_retail(time_col="InvoiceDate")
    news = purlrec.read(news_log(), time_col="time")
    tasks = {
        "retail, new products": (retail, FIRST_OF_NOVEMBER, False),
        "retail, repeats": (retail, FIRST_OF_NOVEMBER, True),
        "generated news": (news, cut_for_share(news, 0.1), False),
    }
    columns = "Auto", "trend blend", "Auto's lead (90% interval)"
    print_header("NDCG@10 of one seed, and in brackets the seconds", "log", *columns)
    gaps = {}
    for name, (log, cut, repeats) in tasks.items():
        holdout = make_holdout(*time_split(log, cut), repeats)
        ours = purlrec.Auto(repeats=repeats, horizon=log.events.days.max() - cut)
        cells, ndcgs = [], []
        for model in (ours, TrendBlend(repeats)):
            seconds, _ = timed(model.fit, holdout.train)
            ndcgs.append(measure(model, holdout, 10).ndcg)
            cells.append(f"{ndcgs[-1].mean():.3f} ({seconds:.0f})")
        print_row(name, *cells, lead(*ndcgs))
        gaps[name] = forecast_gaps(ours, holdout)
    title = "The calibration gap of Auto's lists, with the test period as the horizon"
    print_header(title, "lists of", *gaps)
    for name, *figures in zip(
        ("every user", "only those who came back"), *gaps.values(), strict=True
    ):
        print_row(name, *figures)


def forecast_gaps(model, holdout):
    lists, train = model.recommend(k=10), holdout.train
    rows = train.users.find(lists["user"])
    came_true = holdout.is_positive(rows, train.items.find(lists["item"]))
    chances, came_back = lists["probability"].to_numpy(), holdout.truth_sizes()[rows] > 0
    return [calibration_gap(chances[w], came_true[w]) for w in (np.s_[:], came_back)]


if __name__ == "__main__":
    warnings.simplefilter("ignore", purlrec.PurlrecWarning)
    run_parts(coat, movielens, kuairec, citeulike, gowalla, single_models, timed_logs)
