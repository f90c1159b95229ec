"""Auto against both baselines on Online Retail. The figures are in docs/results/evaluation.md."""

import warnings

import pandas as pd
from report import print_header, print_row, read_retail, run_parts

import purlrec
from purlrec.evaluation.baselines import recent_popularity
from purlrec.evaluation.evaluate import compare
from purlrec.evaluation.metrics import measure

COLUMNS = ["model", "users", "ndcg", "gap_low", "gap_high", "hit_rate", "expected_hits", "hits"]


def show(title, table, columns):
    print_header(title, *columns)
    counts = table[["users", "expected_hits", "hits"]].round().astype("Int64")
    for row in table.assign(**counts)[columns].itertuples(index=False):
        print_row(*("" if pd.isna(cell) else cell for cell in row))


def last_fifth():
    show("The last fifth", purlrec.evaluate(read_retail(time_col="InvoiceDate")), COLUMNS)


def windows():
    """What other windows would have scored on the last fifth. Nothing is chosen by this."""
    comparison = compare(read_retail(time_col="InvoiceDate"), [])
    holdout = comparison.holdout
    print_header(f"Windows in hindsight; {comparison.window:g} days were chosen", "days", "ndcg")
    for days in (1, 3, 7, 14, 28):
        model = recent_popularity(comparison.models[0], holdout.train, days)
        print_row(days, measure(model, holdout, 10).ndcg.mean())


def weeks():
    """The settings are chosen once, on the rows before the first week."""
    log = read_retail(time_col="InvoiceDate")
    start = log.events.days.max() // 1 + 1 - 28
    like = purlrec.Auto().fit(log.until(start - 1e-6).trimmed())
    table = purlrec.evaluate(log, like=like, folds=4, horizon=7)
    table["start"] = table["start"].astype("string").str[:10]
    show("The last four weeks", table, ["fold", "start", *COLUMNS, "ndcg_sd"])


if __name__ == "__main__":
    warnings.simplefilter("ignore", purlrec.PurlrecWarning)
    run_parts(last_fifth, windows, weeks)
