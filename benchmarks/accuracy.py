"""Accuracy and time on the public splits and on timed logs, beside tuned peers.

PURLREC_DATA=FOLDER python benchmarks/accuracy.py [ours] [peers] [timed] [commands]
"""

import time
import warnings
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
)
from trend_blend import TrendBlend

import purlrec
from purlrec.data.splits import cut_for_share, time_split
from purlrec.evaluation.holdout import make_holdout
from purlrec.evaluation.protocols import measure

LIST_LENGTHS = {"coat": 5, "ml-latest-small": 20, "kuairec": 20, "citeulike": 20, "gowalla": 20}
COLUMNS = "split", "model", "NDCG", "recall", "seconds"
FIRST_OF_NOVEMBER = (pd.Timestamp("2011-11-01") - pd.Timestamp(0)).days


def splits():
    for name, k in LIST_LENGTHS.items():
        folder = data_folder() / "splits" / name
        train = purlrec.read(folder / "train.csv.gz")
        yield name, make_holdout(train, folder / "test.csv.gz"), k


def fit_and_print(name, model, holdout, k):
    start = time.perf_counter()
    model.fit(holdout.train)
    seconds = time.perf_counter() - start
    means = measure(model, holdout, k).means()
    print_row(name, model.name, f"{means['ndcg']:.4f}", f"{means['recall']:.4f}", f"{seconds:.0f}")
    return model


def ours():
    print_header("Our models, with no settings", *COLUMNS)
    for name, holdout, k in splits():
        baseline = purlrec.Popularity(prior=1, probabilities=False)
        for model in (purlrec.Auto(), purlrec.PURL(), purlrec.BiasMC(), baseline):
            fit_and_print(name, model, holdout, k)


def peers():
    print_header("Peers, tuned on the same held-out positives", *COLUMNS)
    for name, holdout, k in splits():
        for peer in tuned_peers(holdout.train):
            fit_and_print(name, peer, holdout, k)


def timed():
    retail = read_retail(time_col="InvoiceDate")
    news = purlrec.read(news_log(), time_col="time")
    tasks = {
        "retail, new products": (retail, FIRST_OF_NOVEMBER, False),
        "retail, repeats": (retail, FIRST_OF_NOVEMBER, True),
        "generated news": (news, cut_for_share(news, 0.1), False),
    }
    print_header("Timed logs, at 10", *COLUMNS)
    gaps = {}
    for name, (log, cut, repeats) in tasks.items():
        holdout = make_holdout(*time_split(log, cut), repeats)
        horizon = log.events.days.max() - cut
        model = fit_and_print(name, purlrec.Auto(repeats=repeats, horizon=horizon), holdout, 10)
        fit_and_print(name, TrendBlend(repeats), holdout, 10)
        gaps[name] = forecast_gaps(model, holdout)
    print_header("Calibration of those lists", "log", "all users", "only users who came back")
    for name, pair in gaps.items():
        print_row(name, *pair)


def forecast_gaps(model, holdout):
    lists, train = model.recommend(k=10), holdout.train
    rows = train.users.find(lists["user"])
    came_true = holdout.is_positive(rows, train.items.find(lists["item"]))
    chances, came_back = lists["probability"].to_numpy(), holdout.truth_sizes()[rows] > 0
    return [calibration_gap(chances[w], came_true[w]) for w in (np.s_[:], came_back)]


def commands():
    """Whole processes, once the kernels are compiled."""
    train = {name: data_folder() / "splits" / name / "train.csv.gz" for name in LIST_LENGTHS}
    print_header("Whole commands", "command", "seconds", "peak GB")
    with TemporaryDirectory() as folder:
        fit = "fit", "-o", f"{folder}/model.purl"
        run_command("demo")
        for name, arguments in {
            "`--help`": ["--help"],
            "`demo`": ["demo"],
            "`fit`, ml-latest-small": [*fit, train["ml-latest-small"]],
            "`fit --model purl`, Gowalla": [*fit, train["gowalla"], "--model", "purl"],
            "`fit --time-budget 60`, Gowalla": [*fit, train["gowalla"], "--time-budget", "60"],
            "`fit`, Gowalla": [*fit, train["gowalla"]],
        }.items():
            seconds, peak = run_command(*arguments)
            print_row(name, f"{seconds:.1f}", f"{peak / 1e9:.1f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", purlrec.PurlrecWarning)
    run_parts(ours, peers, timed, commands)
