"""The prior and the probabilities, on generated grids and on logs whose truth is known.

PURLREC_DATA=FOLDER python benchmarks/prior.py [designs] [rivals] [biased] [real] [calibration]
[cost]
"""

import time
import warnings

import numpy as np
import pandas as pd
from planted import drawn, logged, thresholded
from prior_rivals import rival_priors
from report import calibration_gap, data_folder, print_header, print_row, read_retail, run_parts

import purlrec
from purlrec.pu import prior as doubts

DOUBTS = {
    "too few": (doubts.TOO_FEW, doubts.NO_STRUCTURE),
    "still rising": (doubts.STILL_RISING,),
    "not uniform": (doubts.NOT_UNIFORM,),
}
# (prior, label rate). A sparse truth that is also thinly logged has a row of its own.
THRESHOLDED = [(0.03, 0.7), (0.03, 0.5), (0.1, 0.2), (0.1, 0.5), (0.2, 0.3), (0.4, 0.1), (0.4, 0.7)]
DRAWN = [(0.02, 0.7), (0.05, 0.3), (0.05, 0.6), (0.1, 0.2), (0.1, 0.5), (0.15, 0.1), (0.15, 0.7)]
THIN = [(0.03, 0.1), (0.03, 0.2), (0.02, 0.3)]


def grids(make_truth, settings, seeds=3, bias=0.0):
    for number, (prior, label_rate) in enumerate(settings * seeds):
        random = np.random.default_rng(number)
        yield logged(random, make_truth(random, prior), label_rate, bias)


def noise(random, prior):
    return random.random((1000, 1000)) < prior


def fired(estimate):
    return [any(w.startswith(texts) for w in estimate.warnings) for texts in DOUBTS.values()]


def errors(priors, truths):
    relative = np.abs(np.array(priors) / truths - 1)
    return f"{np.median(relative):.1%} ({relative.max():.0%})"


def print_estimates(name, estimates, truths):
    lows, highs = np.transpose([estimate.interval for estimate in estimates])
    held = f"{np.sum((lows <= truths) & (truths <= highs))} of {len(truths)}"
    counts = np.sum([fired(estimate) for estimate in estimates], axis=0)
    priors = [estimate.prior for estimate in estimates]
    print_row(name, errors(priors, truths), held, f"{(highs / lows).max():.2f}", *counts)


def print_estimates_header(title):
    columns = "error: median (worst)", "interval holds", "widest top/bottom"
    print_header(title, "logs", *columns, *DOUBTS)


def uniform_labels(truth, n, seed=0):
    cells = np.random.default_rng(seed).choice(truth.size, n, replace=False)
    users, items = np.unravel_index(cells, truth.shape)
    return pd.DataFrame({"user": users, "item": items, "label": truth[users, items]})


def designs():
    families = {
        "thresholded": list(grids(thresholded, THRESHOLDED)),
        "drawn": list(grids(drawn, DRAWN)),
        "thresholded, under 7 positives a user": list(grids(thresholded, THIN)),
        "drawn, under 7 positives a user": list(grids(drawn, THIN)),
        "pure noise": list(grids(noise, [(0.1, 0.3), (0.05, 0.1)], seeds=2)),
    }
    truths = {name: np.array([g.prior for g in family]) for name, family in families.items()}
    print_estimates_header("The default")
    for name, family in families.items():
        print_estimates(name, [purlrec.estimate_prior(grid.log) for grid in family], truths[name])


def rivals():
    families = {
        "thresholded": list(grids(thresholded, THRESHOLDED)),
        "drawn": list(grids(drawn, DRAWN)),
    }
    truths = {name: np.array([g.prior for g in family]) for name, family in families.items()}
    found = {
        name: pd.DataFrame([rival_priors(grid.log) for grid in family])
        for name, family in families.items()
    }
    print_header("Other designs, with the same pilot", "design", *found)
    for design in found["drawn"]:
        print_row(design, *(errors(table[design], truths[name]) for name, table in found.items()))


def biased():
    print_estimates_header("Popular items are logged more often")
    family = list(grids(drawn, [(p, min(rate, 0.4)) for p, rate in DRAWN], bias=0.5))
    truths = np.array([grid.prior for grid in family])
    print_estimates("no labels", [purlrec.estimate_prior(grid.log) for grid in family], truths)
    uniform, sampled = [], []
    for seed, (truth, log) in enumerate(family):
        uniform.append(purlrec.estimate_prior(log, labels=uniform_labels(truth, 2000, seed)))
        pairs = purlrec.BiasMC(rank=32).fit(log).sample(2000, seed=seed)
        labels = pairs.assign(label=truth[pairs["user"], pairs["item"]])
        sampled.append(purlrec.estimate_prior(log, labels=labels))
    print_estimates("2,000 uniform labels", uniform, truths)
    print_estimates("2,000 labels from `sample`", sampled, truths)


def real():
    splits = data_folder() / "splits"
    logs = {
        name: purlrec.read(splits / name / "train.csv.gz")
        for name in ("ml-latest-small", "citeulike", "gowalla", "coat")
    }
    logs["kuairec"], truth = kuairec()
    logs["online-retail"] = read_retail()
    shown = pd.read_csv(splits / "coat" / "test.csv.gz")["label"]
    truths = f"{truth.mean():.3g} on KuaiRec, and {shown.mean():.3g} of Coat's randomly shown pairs"
    columns = "prior", "interval", "a random half's prior", "warnings"
    print_header(f"Real logs. The truth is {truths}", "log", *columns)
    for name, log in logs.items():
        half = log.select(np.random.default_rng(0).random(log.positives) < 0.5)
        whole, halved = purlrec.estimate_prior(log), purlrec.estimate_prior(half)
        names = [name for name, on in zip(DOUBTS, fired(whole), strict=True) if on]
        interval = " to ".join(f"{end:.3g}" for end in whole.interval)
        change = f"{halved.prior / whole.prior - 1:+.0%}"
        print_row(name, f"{whole.prior:.3g}", interval, change, ", ".join(names) or "none")


def kuairec():
    """The log on row and column numbers, and the whole truth."""
    folder = data_folder() / "splits" / "kuairec"
    log = purlrec.read(folder / "train.csv.gz", items=folder / "items.csv.gz")
    test = pd.read_csv(folder / "test.csv.gz")
    rows, columns = log.users.find(test["user"]), log.items.find(test["item"])
    truth = log.counts.toarray() > 0
    truth[rows[rows >= 0], columns[rows >= 0]] = True
    return purlrec.read(log.counts), truth


def top_gap(model, truth):
    lists = model.recommend(k=50)
    return calibration_gap(lists["probability"].to_numpy(), truth[lists["user"], lists["item"]])


def calibration():
    random = np.random.default_rng(0)
    sharp = logged(random, thresholded(random, 0.1), 0.3)
    soft = logged(random, drawn(random, 0.1), 0.3)
    skewed = logged(random, soft.truth, 0.3, popularity_bias=0.5)
    videos, watched = kuairec()
    cases = {
        "thresholded": (*sharp, {}),
        "drawn": (*soft, {}),
        "drawn, popular items logged more": (*skewed, {}),
        "KuaiRec": (watched, videos, {}),
        "KuaiRec, true prior": (watched, videos, {"prior": watched.mean()}),
        "KuaiRec, 5,000 labels": (watched, videos, {"labels": uniform_labels(watched, 5000)}),
    }
    models = purlrec.Auto, purlrec.PURL, purlrec.BiasMC, purlrec.Popularity
    print_header("Calibration of top-50 lists", "log", *(model.__name__ for model in models))
    for name, (truth, log, known) in cases.items():
        fits = (m(prior=known.get("prior")).fit(log, labels=known.get("labels")) for m in models)
        print_row(name, *(top_gap(fit, truth) for fit in fits))


def cost():
    print_header("The default fit", "log", "seconds", "times as long as without probabilities")
    for name in ("coat", "ml-latest-small", "kuairec"):
        log, seconds = purlrec.read(data_folder() / "splits" / name / "train.csv.gz"), {}
        for probabilities in (True, False):
            start = time.perf_counter()
            purlrec.Auto(probabilities=probabilities).fit(log)
            seconds[probabilities] = time.perf_counter() - start
        print_row(name, f"{seconds[True]:.0f}", f"{seconds[True] / seconds[False]:.2f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", purlrec.PurlrecWarning)
    run_parts(designs, rivals, biased, real, calibration, cost)
