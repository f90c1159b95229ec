"""The paper's tables 1, 2, 4 and 5: every method on both backbones."""

from pathlib import Path

import numpy as np
import pandas as pd
from baselines import BASELINES
from scipy.stats import ttest_rel

from reproduce.data import Dataset
from reproduce.judging import METRICS
from reproduce.lab import Job, Lab
from reproduce.output import short, spread, table, write_page
from reproduce.runs import METHODS, fit_package, rank_untrained
from reproduce.search import Row, complete, searched

_PAPERS_FIGURES = Path(__file__).with_name("paper.csv")
_PACKAGE_ROWS = {
    "mf": {"`preset=paper`": {"preset": "paper"}, "`--model purl`": {}},
    "ncf": {"`backbone=ncf`": {"backbone": "ncf"}},
}


def mf(lab: Lab, dataset: Dataset) -> None:
    _compare(lab, dataset, "mf")


def ncf(lab: Lab, dataset: Dataset) -> None:
    _compare(lab, dataset, "ncf")


def package(lab: Lab, dataset: Dataset) -> None:
    """The rows of `mf` that need no search of the baselines, which on a CPU can take hours."""
    rows = [*_untrained_rows(lab, dataset), *_package_rows(lab, dataset, "mf")]
    path, title = lab.folder / f"{dataset.name.lower()}-package", f"{dataset.name}: the package"
    write_page(path, title, _accuracy_table(rows, dataset, "mf"))


def paired_p(ours: np.ndarray, theirs: np.ndarray) -> float:
    """The two-sided paired t-test. It cannot judge differences that do not vary."""
    return float(ttest_rel(ours, theirs).pvalue) if np.ptp(ours - theirs) > 1e-12 else np.nan


def _compare(lab: Lab, dataset: Dataset, backbone: str) -> None:
    rows = [
        searched(dataset, name, backbone=backbone)
        for name, kind in METHODS.items()
        if backbone in kind.backbones and (dataset.has_ratings or not kind.needs_ratings)
    ]
    complete(lab, dataset, rows)
    shown = [*_untrained_rows(lab, dataset), *rows, *_package_rows(lab, dataset, backbone)]
    devices = " and ".join(sorted({test["device"] for row in rows for test in row.tests}))
    write_page(
        lab.folder / f"{dataset.name.lower()}-{backbone}",
        f"{dataset.name}, {backbone.upper()}",
        f"The mean ± the standard deviation of {len(lab.plan.seeds)} seeds, and in brackets the "
        "paper's figure. † marks a reconstruction.",
        _accuracy_table(shown, dataset, backbone),
        "PURL against the best baseline, by paired t-tests:",
        _test_table(rows[-1], rows[:-1]),
        "What validation chose:",
        _search_table(rows),
        f"The searched rows trained on: {devices}.",
    )


def _untrained_rows(lab: Lab, dataset: Dataset) -> list[Row]:
    names = "random", "popularity"
    jobs = (
        [Job(rank_untrained, dataset, {"method": name, "seed": seed}) for seed in lab.plan.seeds]
        for name in names
    )
    return [Row(name, tests=tests) for name, tests in zip(names, lab.run(jobs), strict=True)]


def _package_rows(lab: Lab, dataset: Dataset, backbone: str) -> list[Row]:
    brief = {"epochs": lab.plan.most_epochs, "penalty": 1} if lab.plan.is_quick else {}
    models = _PACKAGE_ROWS[backbone]
    jobs = (
        [Job(fit_package, dataset, {"settings": given | brief, "seed": s}) for s in lab.plan.seeds]
        for given in models.values()
    )
    return [Row(name, tests=tests) for name, tests in zip(models, lab.run(jobs), strict=True)]


def _accuracy_table(rows: list[Row], dataset: Dataset, backbone: str) -> str:
    published = pd.read_csv(_PAPERS_FIGURES, index_col=["data", "backbone", "method"])

    def cell(row: Row, metric: str) -> str:
        theirs = short(published[metric].get((dataset.name, backbone, row.method), np.nan))
        return spread(row.values(metric)) + (f" ({theirs})" if theirs else "")

    last = "NDCG@5, our protocol" if dataset.has_ratings else "NDCG@20"
    lines = (
        [_label(row), *(cell(row, metric) for metric in METRICS), spread(row.values("ours"))]
        for row in rows
    )
    return table(["method", *METRICS, last], lines)


def _test_table(purl: Row, baselines: list[Row]) -> str:
    """Seeds differ only by the luck of training. Users also differ by the luck of the test set."""
    lines = []
    for metric in METRICS:
        best = max(baselines, key=lambda row: row.values(metric).mean())
        ours, theirs = purl.values(metric), best.values(metric)
        by_user = np.nan
        if metric == "NDCG@5":
            by_user = paired_p(*(row.values("by_user").mean(axis=0) for row in (purl, best)))
        chances = ("<.001" if p < 0.001 else short(p) for p in (paired_p(ours, theirs), by_user))
        lines.append([metric, _label(best), short((ours - theirs).mean()), *chances])
    return table(["metric", "best baseline", "PURL's lead", "p over seeds", "p over users"], lines)


def _search_table(rows: list[Row]) -> str:
    lines = (
        [
            _label(row),
            len(row.tried),
            ", ".join(f"{name} {row.settings[name]}" for name in row.open_choices),
            row.epochs,
            short(row.merit(row.settings)),
        ]
        for row in rows
    )
    return table(["method", "tried", "settings", "epochs", "validation"], lines)


def _label(row: Row) -> str:
    is_reconstruction = row.method in BASELINES and BASELINES[row.method].is_reconstruction
    return row.method + "†" * is_reconstruction
