"""The gate and updates, on Online Retail: python benchmarks/nightly.py [PART...]

PURLREC_FROM moves the first day, for other weeks than those that are published.
"""

import os
import warnings
from copy import copy
from functools import cache, partial

import numpy as np
import pandas as pd
from report import print_header, print_row, retail_rows, run_parts, timed

import purlrec

FIRST_DAY = pd.Timestamp(os.environ.get("PURLREC_FROM", "2011-10-07"))
WEEK = pd.Timedelta(days=7)
NIGHTS, UPDATES = 20, 8
# Timed lists and probabilities do not rest on the prior. Giving one spares each fit its pilot.
QUICK = {"prior": 0.1}


@cache
def orders() -> pd.DataFrame:
    return retail_rows()[["user", "item", "time"]]


def before(day: pd.Timestamp) -> pd.DataFrame:
    return orders()[orders()["time"] < day]


def between(start: pd.Timestamp, end: pd.Timestamp) -> pd.DataFrame:
    return before(end)[lambda rows: rows["time"] >= start]


@cache
def first_model() -> purlrec.Auto:
    return purlrec.Auto(horizon=7, **QUICK).fit(before(FIRST_DAY), time_col="time")


def gated(rows: pd.DataFrame, earlier: purlrec.Auto) -> tuple[purlrec.Auto, str]:
    """The model that is live afterwards, and the gate's reasons if it stopped the new one."""
    try:
        return purlrec.Auto(**QUICK).fit(rows, like=earlier, gate=True), ""
    except purlrec.GateError as error:
        reasons = [line[2:] for line in str(error).splitlines() if line.startswith("- ")]
        return earlier, " ".join(reason.split(". ")[0] + "." for reason in reasons)


def ordinary_nights() -> None:
    """Each night that has new orders refits like the live model."""
    days = orders()["time"].dt.normalize().drop_duplicates()
    model, nights = first_model(), []
    for day in days[days >= FIRST_DAY].sort_values()[:NIGHTS]:
        model, reasons = gated(before(day + pd.Timedelta(days=1)), model)
        nights.append(model.summary()["held_out"] | {"stopped": bool(reasons)})
    nights = pd.DataFrame(nights)
    ranges = (f"{nights[n].min():.3f} to {nights[n].max():.3f}" for n in ("ndcg", "popularity"))
    print_header("Ordinary nights", "nights", "stopped", "held-out NDCG@20", "popularity's")
    print_row(len(nights), nights["stopped"].sum(), *ranges)


def bad_nights() -> None:
    rows, random = before(FIRST_DAY + pd.Timedelta(days=1)), np.random.default_rng(0)
    shuffled = random.permutation(rows["item"])
    logs = {
        "a shuffled item column": rows.assign(item=shuffled),
        "swapped columns": rows.assign(user=rows["item"], item=rows["user"]),
        "ids in a new format": rows.assign(item="SKU-" + rows["item"]),
        "a tenth of the rows": rows.sample(frac=0.1, random_state=0),
        "half of the items shuffled": rows.assign(
            item=rows["item"].where(random.random(len(rows)) < 0.5, shuffled)
        ),
        "a shuffled time column": rows.assign(time=random.permutation(rows["time"])),
    }
    print_header("Bad nights", "log", "the gate's reasons")
    for name, log in logs.items():
        print_row(name, gated(log, first_model())[1] or "NOT STOPPED")


def cost() -> None:
    """With the prior estimated, as by default."""
    rows, earlier, seconds = before(FIRST_DAY + WEEK), first_model(), {}
    for name, gate in (("`like=`", False), ("with the gate", True)):
        seconds[name], _ = timed(partial(purlrec.Auto().fit, like=earlier, gate=gate), rows)
    week = between(FIRST_DAY, FIRST_DAY + WEEK)
    seconds["a week's `update`"], _ = timed(copy(earlier).update, week)
    print_header("Seconds of one run, from a frame", *seconds)
    print_row(*(f"{took:.1f}" for took in seconds.values()))


def promised(model: purlrec.Auto, start: pd.Timestamp) -> np.ndarray:
    """Expected and real hits in the next week: in all top-5 rows, and in their likeliest tenth."""
    bought = between(start, start + WEEK)[["user", "item"]].drop_duplicates()
    lists = model.recommend(k=5).merge(bought.assign(hit=1), how="left")
    top = lists.sort_values(["probability", "score"]).tail(len(lists) // 10)
    return np.concatenate([rows[["probability", "hit"]].sum() for rows in (lists, top)])


def after_updates(step: pd.Timedelta) -> None:
    title = f"Expected / real hits, with an update every {step.days} days"
    print_header(title, "week from", "all top-5 rows", "their likeliest tenth")
    model, weeks = copy(first_model()), {}
    for end in pd.date_range(FIRST_DAY + step, FIRST_DAY + UPDATES * WEEK, freq=step):
        if len(rows := between(end - step, end)):
            model.update(rows)
        if not (end - FIRST_DAY) % WEEK:
            weeks[end.date()] = promised(model, end)
    for name, hits in (weeks | {"all": sum(weeks.values())}).items():
        print_row(name, *(f"{e:.0f} / {h:.0f} = {e / h:.2f}" for e, h in hits.reshape(2, 2)))


def weekly_updates() -> None:
    after_updates(WEEK)


def daily_updates() -> None:
    after_updates(pd.Timedelta(days=1))


if __name__ == "__main__":
    warnings.simplefilter("ignore", purlrec.PurlrecWarning)
    run_parts(ordinary_nights, bad_nights, cost, weekly_updates, daily_updates)
