"""What is missing, against what was found later and against known truths.

PURLREC_DATA=FOLDER python benchmarks/missing.py [future] [screens] [ranges] [totals] [no_repeats]
"""

import warnings
from itertools import combinations, product

import numpy as np
import pandas as pd
from planted import drawn, from_sources, thresholded
from prior import kuairec
from report import data_folder, print_header, print_row, retail_rows, run_parts
from scipy.sparse import csr_array

import purlrec
from purlrec.pu.prior import SOURCES_DIFFER

SHAPE = 700, 500
# The σ of log-normal factors of the label rate, and the power of the item's popularity in it.
BIASES = {
    "popular items, power ½": {"popularity_bias": 0.5},
    "popular items, power 1": {"popularity_bias": 1.0},
    "items, σ = 1": {"items": 1.0},
    "users and items, σ = ½": {"users": 0.5, "items": 0.5},
    "users and items, σ = 1": {"users": 1.0, "items": 1.0},
}
OF_SOURCES = {
    "even": {},
    **BIASES,
    "the same, sources of sizes 1 to 8": {"users": 1, "items": 1, "sources": [1, 1, 2, 3, 5, 8]},
    "users, items and pairs, σ = ½": {"users": 0.5, "items": 0.5, "pairs": 0.5},
    "pairs, σ = 1.2": {"pairs": 1.2},
}


def table(path, **columns):
    """A public file's columns, under new names."""
    rows = pd.read_csv(data_folder() / path)
    return rows.rename(columns={old: new for new, old in columns.items()})


def cuts():
    """Each log's name, its rows, those before the cut, and the column that shows repeats."""
    shop = retail_rows()
    for day in ("2010-12-15", "2011-02-01", "2011-04-01", "2011-08-01"):
        yield f"Retail before {day}", shop, shop["time"] < day, {"time_col": "time"}
    yield (
        "the April cut, by invoice",
        shop,
        shop["time"] < "2011-04-01",
        {"source_col": "basket"},
    )
    huri = table("huri/screens.csv.gz", user="source", item="target")
    for chosen in ("12", "23", "123", "456", "789", "147", "123456"):
        is_early = huri["screen"].isin([int(screen) for screen in chosen])
        yield f"HuRI, screens {' '.join(chosen)}", huri, is_early, {"source_col": "screen"}
    grocer = table("order/tafeng/train.csv.gz")
    grocer["basket"] = grocer.groupby(["user", "position"]).ngroup()
    yield "Ta-Feng, two baskets each", grocer, grocer["position"] < 2, {"source_col": "basket"}


def missing_at(estimate, prior):
    return f"{(prior - estimate.density) * estimate.users * estimate.items:,.0f}"


def differ(estimate):
    return any(warning.startswith(SOURCES_DIFFER) for warning in estimate.warnings)


def in_words(estimate):
    if estimate.evidence != "repeats":
        return "no evidence"
    note = ", sources differ" * differ(estimate)
    return f"{'at least' if estimate.is_floor else 'about'} {estimate.missing:,}{note}"


def found_later(rows, is_early):
    pairs, seen = (part[["user", "item"]].drop_duplicates() for part in (rows, rows[is_early]))
    return np.sum(pairs["user"].isin(seen["user"]) & pairs["item"].isin(seen["item"])) - len(seen)


def screens():
    columns = "cuts", "`missing` holds", "least `missing` / found later", "said to differ"
    print_header("Every cut of HuRI into two or three screens", "screens", *columns)
    huri, cases = table("huri/screens.csv.gz", user="source", item="target"), []
    for chosen in [*combinations(range(1, 10), 2), *combinations(range(1, 10), 3)]:
        is_early = huri["screen"].isin(chosen)
        found = purlrec.estimate_prior(purlrec.read(huri[is_early], source_col="screen"))
        assays = "one assay" if len({(screen - 1) // 3 for screen in chosen}) == 1 else "several"
        ratio = found.missing / found_later(huri, is_early)
        cases.append((f"{len(chosen)}, of {assays}", ratio, differ(found)))
    for name, group in pd.DataFrame(cases, columns=["name", "ratio", "differ"]).groupby("name"):
        ratios = group["ratio"]
        print_row(name, len(group), sum(ratios >= 1), f"{ratios.min():.2f}", group["differ"].sum())


def future():
    columns = "found later", "`missing`, with repeats", "top of `range`, without", "uniform case"
    print_header("Pairs found later, of the same users and items", "log", *columns)
    for name, rows, is_early, repeats in cuts():
        early = rows.loc[is_early, ["user", "item", *repeats.values()]]
        found = purlrec.estimate_prior(purlrec.read(early, **repeats))
        assumed = purlrec.estimate_prior(early[["user", "item"]])
        later, top = f"{found_later(rows, is_early):,}", missing_at(assumed, assumed.range[1])
        print_row(name, later, in_words(found), top, f"{assumed.missing:,}")


def generated(settings, label_rates, seeds):
    cases = product((thresholded, drawn), label_rates, range(seeds))
    for number, (make_truth, label_rate, _) in enumerate(cases, start=1000):
        random = np.random.default_rng(number)
        truth = make_truth(random, random.uniform(0.05, 0.15), shape=SHAPE)
        yield from_sources(random, truth, label_rate, **settings)


def read(planted, **options):
    users, items = map(np.arange, planted.truth.shape)
    rows = planted.rows[["user", "item", *options.values()]]
    return purlrec.read(rows, users=users, items=items, **options)


def held(ends, truths):
    lows, highs = np.transpose(ends)
    return f"{np.sum((lows <= truths) & (truths <= highs))} of {len(truths)}"


def ranges():
    columns = "truth", "`range`", "uniform case", "top / truth"
    print_header("The range, on real logs", "log", *columns)
    chosen, shown = (np.loadtxt(data_folder() / "coat" / f"{n}.ascii") for n in ("train", "test"))
    videos, watched = kuairec()
    for name, log, truth in [
        ("Coat", csr_array(chosen >= 4), np.mean(shown[shown > 0] >= 4)),
        ("KuaiRec", videos, watched.mean()),
    ]:
        found = purlrec.estimate_prior(log)
        ends = " to ".join(f"{end:.3f}" for end in found.range)
        print_row(name, truth, ends, found.prior, f"{found.range[1] / truth:.1f}")

    columns = "`range` holds", "top / truth: median (most)", "uniform interval holds"
    print_header("The range, on generated logs", "label rates vary by", *columns)
    for name, settings in BIASES.items():
        logs = list(generated(settings, (0.1, 0.25, 0.5), seeds=1))
        found, truths = [purlrec.estimate_prior(read(x)) for x in logs], [x.prior for x in logs]
        ends = np.array([one.range for one in found])
        tops = f"{np.median(ends[:, 1] / truths):.1f} ({np.max(ends[:, 1] / truths):.1f})"
        print_row(name, held(ends, truths), tops, held([one.interval for one in found], truths))


def totals():
    columns = "error: median (worst)", "Chao's", "interval holds", "top / bottom", "floors, true"
    print_header("The total from six sources", "label rates vary by", *columns)
    families = {name: generated(how, (0.2, 0.35, 0.6), 3) for name, how in OF_SOURCES.items()}
    watched = kuairec()[1]
    families["KuaiRec's truth: users and items, σ = 1"] = (
        from_sources(np.random.default_rng(seed), watched, rate, users=1.0, items=1.0)
        for seed, rate in enumerate((0.2, 0.35, 0.6) * 2)
    )
    for name, family in families.items():
        rows = []
        for planted in family:
            log = read(planted, source_col="source")
            found, (_, once, twice) = (
                purlrec.estimate_prior(log),
                np.bincount(log.sightings().counts)[:3],
            )
            chao = (log.positives + 5 / 6 * once**2 / (2 * twice)) / planted.truth.size
            rows.append(np.array([found.prior, chao, *found.interval]) / planted.prior)
            rows[-1] = np.append(rows[-1], found.is_floor)
        priors, chaos, lows, highs, is_floor = np.transpose(rows)
        errors, floors = abs(priors - 1), priors[is_floor > 0]
        print_row(
            name,
            f"{np.median(errors):.1%} ({errors.max():.0%})",
            f"{np.median(abs(chaos - 1)):.1%}",
            held(np.column_stack([lows, highs]), np.ones(len(lows))),
            f"{np.median(highs / lows):.2f}",
            f"{len(floors)}, {np.sum(floors <= 1)}",
        )


def no_repeats():
    shares = 0, 0.01, 0.05
    columns = (f"{share:.0%} of rows again" for share in shares)
    print_header("Ratings, with stray duplicates a month later", "log", *columns)
    for name, rows in [
        (
            "MovieLens",
            table("ml-latest-small/ratings.csv", user="userId", item="movieId", time="timestamp"),
        ),
        ("Beauty", table("order/beauty/train.csv.gz")),
    ]:
        rows, answers = rows[["user", "item", "time"]], []
        for share in shares:
            strays = rows.sample(frac=share, random_state=0)
            with_strays = pd.concat([rows, strays.assign(time=strays["time"] + 30 * 86400)])
            answers.append(
                in_words(purlrec.estimate_prior(purlrec.read(with_strays, time_col="time")))
            )
        print_row(name, *answers)


if __name__ == "__main__":
    warnings.simplefilter("ignore", purlrec.PurlrecWarning)
    run_parts(future, screens, ranges, totals, no_repeats)
