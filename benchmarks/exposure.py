"""Lists and probabilities under uneven exposure, corrected by sources or by labels.

PURLREC_DATA=FOLDER python benchmarks/exposure.py [generated] [kuairec_truth] [labels] [shop]
"""

import warnings

import numpy as np
from planted import drawn, from_sources, logged, thresholded
from prior import kuairec, uniform_labels
from report import calibration_gap, print_header, print_row, retail_rows, run_parts

import purlrec

MODELS = purlrec.Auto, purlrec.PURL, purlrec.ShiftMC
SEEDS = 2
LABEL_RATE = 0.3
COLUMNS = "model", "precision without", "with", "ratio", "gap without", "with", "gap in the top 10"


def measured(model, truth):
    """Precision@10 on the hidden positives, and the calibration gaps of the top 50 and top 10."""
    lists = model.recommend(k=50)
    chances, is_true = lists["probability"].to_numpy(), truth[lists["user"], lists["item"]]
    top = lists["rank"].to_numpy() <= 10
    gaps = calibration_gap(chances, is_true), calibration_gap(chances[top], is_true[top])
    return is_true[top].mean(), *gaps


def print_means(name, model, pairs):
    """Each pair has the figures of a fit without the evidence, and of one with it."""
    (before, gap_before, _), (after, gap, top_gap) = np.mean(pairs, axis=0)
    ratio = f"{after / before:.2f}"
    print_row(name, model.__name__, before, after, ratio, gap_before, gap, top_gap)


def compare_sources(name, make_truth, seeds=SEEDS, **unevenness):
    for model in MODELS:
        pairs = []
        for seed in range(seeds):
            random = np.random.default_rng(seed)
            truth, _, rows = from_sources(random, make_truth(random), LABEL_RATE, **unevenness)
            grid = {"users": np.arange(truth.shape[0]), "items": np.arange(truth.shape[1])}
            fits = (model().fit(rows, source_col=column, **grid) for column in (None, "source"))
            pairs.append([measured(fit, truth) for fit in fits])
        print_means(name, model, pairs)


def generated():
    print_header("Six sources, on generated truth", "log", *COLUMNS)

    def soft(random):
        return drawn(random, 0.1, shape=(700, 700))

    def sharp(random):
        return thresholded(random, 0.1, shape=(700, 700))

    compare_sources("drawn, items vary", soft, items=1)
    compare_sources("drawn, even", soft)
    compare_sources("thresholded, items vary", sharp, items=1)


def kuairec_truth():
    print_header("Six sources, on KuaiRec's truth", "log", *COLUMNS)
    _, truth = kuairec()
    compare_sources("items vary", lambda _: truth, seeds=1, items=1)
    compare_sources("even", lambda _: truth, seeds=1)


def labels():
    print_header("5,000 labels, and popular items logged more", "labels", *COLUMNS)
    for model in MODELS:
        uniform, sampled = [], []
        for seed in range(SEEDS):
            random = np.random.default_rng(seed)
            truth, log = logged(random, drawn(random, 0.1), LABEL_RATE, popularity_bias=0.5)
            plain = model().fit(log)
            asked = plain.sample(5000, seed=seed)
            answers = asked.assign(label=truth[asked["user"], asked["item"]])
            for pairs, given in ((uniform, uniform_labels(truth, 5000, seed)), (sampled, answers)):
                pairs.append(
                    [measured(fit, truth) for fit in (plain, model().fit(log, labels=given))]
                )
        print_means("uniform", model, uniform)
        print_means("from `sample`", model, sampled)


def shop():
    """Nobody knows this truth, and the later orders show only a part of it."""
    rows = retail_rows().query("user % 2 == 0")
    is_early = rows["time"] < "2011-04-01"
    later = rows.loc[~is_early, ["user", "item"]].drop_duplicates()
    print_header("Auto's top 10", "invoices as sources", "mean probability", "bought later")
    for name, column in (("with", "basket"), ("without", None)):
        columns = {"user_col": "user", "item_col": "item", "source_col": column}
        lists = purlrec.Auto().fit(rows[is_early], **columns).recommend(k=10)
        print_row(name, lists["probability"].mean(), len(lists.merge(later)) / len(lists))


if __name__ == "__main__":
    warnings.simplefilter("ignore", purlrec.PurlrecWarning)
    run_parts(generated, kuairec_truth, labels, shop)
