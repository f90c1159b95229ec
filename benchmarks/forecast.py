"""The forecast of new pairs, against what the rest of each log then brought.

PURLREC_DATA=FOLDER python benchmarks/forecast.py [generated] [baskets] [periods] [screens] [cost]
"""

import time
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from report import data_folder, print_header, print_row, retail_rows, run_parts

from purlrec.pu.forecast import forecast_new_pairs
from purlrec.pu.sightings import Sightings

CUTS = (0.1, 0.15, 0.2, 0.25, 0.33, 0.4, 0.5)
SEEDS = range(20)
COLUMNS = (
    "log",
    "more",
    "cases",
    "error: median (worst)",
    "smoothed Good-Toulmin",
    "interval holds",
    "its half-width",
)


class Case(NamedTuple):
    more: float
    new: int
    low: int
    high: int
    rival: float
    found: float


def good_toulmin(counts, more):
    """With the binomial smoothing of Orlitsky et al. (2016), which starts above more = 1."""
    times = np.arange(1, counts.max() + 1)
    weights = 1
    if more > 1:
        trials = np.ceil(np.log(counts.sum() * more**2 / (more - 1)) / np.log(3) / 2)
        weights = scipy.stats.binom.sf(times - 1, trials, 2 / (more + 2))
    return -np.sum((-more) ** np.minimum(times, 100) * weights * np.bincount(counts)[1:])


def sightings_of(rows, unit):
    rows = rows.sort_values(["user", "item", "occasion"])
    users, items = (pd.factorize(rows[name], sort=True)[0] for name in ("user", "item"))
    pairs = scipy.sparse.csr_array((np.ones(len(rows)), (users, items)))
    entries = np.repeat(np.arange(pairs.nnz), pairs.data.astype(int))
    return Sightings(pairs, entries, rows.occasion.to_numpy(), unit)


def cases(past, future, unit):
    """Forecast from `past`. The truth is in as many of the first rows of `future` as it names."""
    sightings = sightings_of(past, unit)
    is_new = ~pd.concat([past, future]).duplicated(["user", "item"]).to_numpy()[len(past) :]
    for point in forecast_new_pairs(sightings).points:
        more = point["more"]
        added = round(more * len(past))
        if added <= 1.01 * len(future):
            found = is_new[:added].mean() * added
            rival = good_toulmin(sightings.counts, more)
            yield Case(more, point["new"], *point["interval"], rival, found)


def cut_at(rows, share, unit):
    """`rows` are in the order of their occasions. No occasion is on both sides."""
    is_past = rows.occasion < rows.occasion.iloc[round(share * len(rows))]
    return cases(rows[is_past], rows[~is_past], unit)


def tidy(users, items, occasions):
    """A row for each sighting, in the order of the occasions and at random within one."""
    codes = [pd.factorize(np.asarray(ids), sort=True)[0] for ids in (users, items, occasions)]
    rows = pd.DataFrame(dict(zip(("user", "item", "occasion"), codes, strict=True)))
    rows = rows.drop_duplicates().sample(frac=1, random_state=0)
    return rows.sort_values("occasion", kind="stable")


def shuffled(rows, seed):
    order = np.random.default_rng(seed).permutation(rows.occasion.max() + 1)
    return rows.assign(occasion=order[rows.occasion]).sort_values("occasion", kind="stable")


def print_cases(name, found_cases):
    def errors(figures, truth):
        relative = (figures / truth - 1).abs()
        return f"{relative.median():.1%} ({relative.max():.1%})"

    for more, some in pd.DataFrame(found_cases).groupby("more"):
        held = f"{some.found.between(some.low, some.high).sum()} of {len(some)}"
        width = f"{((some.high - some.low) / 2 / some.new).median():.1%}"
        both = errors(some.new, some.found), errors(some.rival, some.found)
        print_row(name, f"{more:g}", len(some), *both, held, width)


def drawn_log(seed, occasions, rate, spread, pairs=5000, lifetime=None):
    """Over three times `occasions`. In that many, a true pair is seen `rate` times on average."""
    random = np.random.default_rng(seed)
    rates = random.lognormal(-(spread**2) / 2, spread, (pairs, 1)) * rate / occasions
    rates = rates * random.lognormal(0, 0.2, 3 * occasions)
    if lifetime:
        age = np.arange(3 * occasions) / occasions - random.uniform(-lifetime, 3, (pairs, 1))
        rates *= (age > 0) & (age < lifetime)
    cells, seen_on = np.nonzero(random.random(rates.shape) < -np.expm1(-rates))
    return tidy(cells // 50, cells, seen_on)


def generated():
    print_header("Generated logs, 20 seeds each", *COLUMNS)
    designs = {
        "3 sources, even rates": ("source", 3, 1, 0.3),
        "3 sources, uneven rates": ("source", 3, 1, 1.2),
        "6 sources": ("source", 6, 1, 1.2),
        "6 sources, nearly all found": ("source", 6, 4, 0.5),
        "300 sources": ("source", 300, 1, 1.2),
        "30 sources, 200 true pairs": ("source", 30, 1, 1.2, 200),
        "60 days, steady": ("day", 60, 1, 1.2),
        "60 days, pairs last 30": ("day", 60, 3, 1.2, 20_000, 0.5),
        "60 days, pairs last 120": ("day", 60, 1, 1.2, 20_000, 2),
    }
    for name, (unit, occasions, *settings) in designs.items():
        found = []
        for seed in SEEDS:
            rows = drawn_log(seed, occasions, *settings)
            is_past = rows.occasion < occasions
            found += cases(rows[is_past], rows[~is_past], unit)
        print_cases(name, found)


def tafeng():
    return pd.read_csv(data_folder() / "order" / "tafeng" / "train.csv.gz")


def rocket():
    events = pd.read_csv(data_folder() / "events" / "retailrocket.csv.gz")
    return events.assign(day=events.time // 86400)


def baskets():
    print_header("Random baskets: 5 shuffles, each cut at 20%, 33% and 50%", *COLUMNS)
    shop, grocer, site = retail_rows(), tafeng(), rocket()
    logs = {
        "Online Retail": tidy(shop["user"], shop["item"], shop["basket"]),
        "Ta-Feng": tidy(grocer.user, grocer.item, grocer.groupby(["user", "position"]).ngroup()),
        "Retailrocket": tidy(site.user, site.item, site.groupby(["user", "day"]).ngroup()),
    }
    for name, rows in logs.items():
        orders = [shuffled(rows, seed) for seed in range(5)]
        cuts = [cut_at(order, share, "source") for order in orders for share in (0.2, 1 / 3, 0.5)]
        print_cases(name, [case for cut in cuts for case in cut])


def periods():
    print_header(f"The next period, cut at these shares of the log: {CUTS}", *COLUMNS)
    shop, grocer, site = retail_rows(), tafeng(), rocket()
    days = shop["time"].dt.strftime("%Y-%m-%d")
    # Ta-Feng's copy has no dates, so each shopper's baskets are spread evenly over 120 days.
    phases = np.random.default_rng(0).random(grocer.user.max() + 1)[grocer.user]
    visits = grocer.groupby("user").position.transform("max") + 1
    logs = {
        "Online Retail": tidy(shop["user"], shop["item"], days),
        "Online Retail, countries as users": tidy(shop["Country"], shop["item"], days),
        "Ta-Feng": tidy(grocer.user, grocer.item, 120 * (grocer.position + phases) // visits),
        "Retailrocket": tidy(site.user, site.item, site.day),
    }
    for name, rows in logs.items():
        print_cases(name, [case for share in CUTS for case in cut_at(rows, share, "day")])
    rows = logs["Online Retail"]
    later = [rows[rows.occasion >= rows.occasion.quantile(start)] for start in (0.2, 0.4)]
    cuts = [cut_at(some, share, "day") for some in later for share in (0.2, 1 / 3, 0.5)]
    print_cases("Online Retail, less its first 20% or 40%", [case for cut in cuts for case in cut])


def screens():
    print_header("HuRI. Screens 1-3, 4-6 and 7-9 each share an assay", *COLUMNS)
    table = pd.read_csv(data_folder() / "huri" / "screens.csv.gz")
    rows = tidy(table.source, table.target, table.screen)

    def run(name, splits):
        found = []
        for past, future in splits:
            later = pd.concat(rows[rows.occasion == screen] for screen in future)
            found += cases(rows[rows.occasion.isin(past)], later, "source")
        print_cases(name, found)

    assays = np.arange(9).reshape(3, 3)
    other_assays = [(assays[a], np.roll(assays, -a, axis=0)[1:].ravel()) for a in range(3)]
    run("one assay, then the others", other_assays)
    run(
        "a screen of each assay, then more",
        [(assays[:, a], np.delete(assays, a, 1).T.ravel()) for a in range(3)],
    )
    run(
        "two assays, then the third",
        [(np.delete(assays, a, 0).ravel(), assays[a]) for a in range(3)],
    )
    orders = [np.random.default_rng(seed).permutation(9) for seed in SEEDS]
    run("4 random screens, then the others", [(order[:4], order[4:]) for order in orders])

    print_header("HuRI within an assay: two screens forecast the third", "screens", "worst error")
    for assay in assays:
        test = forecast_new_pairs(sightings_of(rows[rows.occasion.isin(assay)], "source")).test
        print_row(
            f"{assay[0] + 1}-{assay[-1] + 1}", f"{test['predicted'] / test['found'] - 1:+.0%}"
        )


def cost():
    print_header("Cost, with the counting of each pair's sightings", "sightings", "CPU seconds")
    random = np.random.default_rng(0)
    for size in (10**5, 10**6, 10**8):
        counts = random.geometric(0.5, size // 2).astype(np.int8)
        entries = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
        days = np.resize(np.arange(365, dtype=np.int32), len(entries))
        columns = np.arange(len(counts), dtype=np.int32)
        pairs = scipy.sparse.csr_array((counts, columns, [0, len(counts)]), (1, 10 * size))
        start = time.process_time()
        forecast_new_pairs(Sightings(pairs, entries, days, "day"))
        print_row(f"{size:,}", f"{time.process_time() - start:.2f}")


if __name__ == "__main__":
    run_parts(generated, baskets, periods, screens, cost)
