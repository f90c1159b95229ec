"""PURL on matrix factorisation with one thing changed: the paper's figures 2, 3, 5, 7 and 8."""

import numpy as np

from reproduce.data import Dataset
from reproduce.judging import CUTOFFS, METRICS
from reproduce.lab import Lab
from reproduce.output import draw_band, new_panels, save, spread, table, write_page
from reproduce.search import Row, complete, searched, varied

_RISKS = ("purl", "upu", "nnpu", "distpu", "smooth")
_LOSSES = ("logistic", "squared", "sigmoid")
_UNLABELED_SHARES = (0.01, 0.05, 0.1, 0.25, 0.5, 1.0)
_BATCH_FACTORS = (1 / 8, 1 / 4, 1 / 2, 1, 2)
_LEARNING_RATES = (0.001, 0.005, 0.01, 0.05, 0.1)
_RANKS = (2, 4, 8, 16, 32, 64)


def risks(lab: Lab, dataset: Dataset) -> None:
    _rivals(lab, dataset, "risks", "risk", _RISKS)


def losses(lab: Lab, dataset: Dataset) -> None:
    _rivals(lab, dataset, "losses", "loss", _LOSSES)


def unlabeled(lab: Lab, dataset: Dataset) -> None:
    _sweep(lab, dataset, "unlabeled", {"unlabeled_share": _UNLABELED_SHARES})


def sensitivity(lab: Lab, dataset: Dataset) -> None:
    usual = searched(dataset, "PURL").settings["batch_size"]
    sizes = tuple(round(usual * factor) for factor in _BATCH_FACTORS)
    sweeps = {"batch_size": sizes, "learning_rate": _LEARNING_RATES, "rank": _RANKS}
    _sweep(lab, dataset, "sensitivity", sweeps)


def tuned_purl(lab: Lab, dataset: Dataset) -> Row:
    """The PURL row of the main table."""
    return complete(lab, dataset, [searched(dataset, "PURL")])[0]


def _rivals(lab: Lab, dataset: Dataset, experiment: str, name: str, values: tuple) -> None:
    """Each value has a whole search of its own. The first is PURL as the main table has it."""
    values = lab.plan.some(values)
    others = (searched(dataset, "PURL", **{name: value}) for value in values[1:])
    rows = complete(lab, dataset, [searched(dataset, "PURL"), *others])
    path = lab.folder / f"{dataset.name.lower()}-{experiment}"
    write_page(path, f"{dataset.name}: the {experiment}", _table(name, values, rows))

    figure, panels = new_panels(2)
    for axes, metric in zip(panels, ("NDCG@5", "recall@5"), strict=True):
        figures = np.array([row.values(metric) for row in rows])
        axes.errorbar(values, figures.mean(axis=1), figures.std(axis=1, ddof=1), fmt="o", capsize=4)
        axes.set(xlabel=name, ylabel=metric, title=dataset.name)
    save(figure, path)


def _sweep(lab: Lab, dataset: Dataset, experiment: str, sweeps: dict[str, tuple]) -> None:
    """Each value keeps the main table's other settings."""
    base = tuned_purl(lab, dataset)
    sweeps = {name: lab.plan.some(values) for name, values in sweeps.items()}
    rows = {name: [varied(base, **{name: v}) for v in values] for name, values in sweeps.items()}
    complete(lab, dataset, [row for group in rows.values() for row in group])
    path = lab.folder / f"{dataset.name.lower()}-{experiment}"
    tables = (_table(name, values, rows[name]) for name, values in sweeps.items())
    write_page(path, f"{dataset.name}: {experiment}", *tables)

    figure, panels = new_panels(len(sweeps), sharey=True)
    for axes, (name, values) in zip(panels, sweeps.items(), strict=True):
        for metric in (f"NDCG@{k}" for k in CUTOFFS):
            draw_band(axes, values, np.array([row.values(metric) for row in rows[name]]), metric)
        axes.set(xlabel=name.replace("_", " "), title=dataset.name)
    panels[0].legend()
    save(figure, path)


def _table(name: str, values: tuple, rows: list[Row]) -> str:
    lines = (
        [value, *(spread(row.values(metric)) for metric in METRICS), row.epochs]
        for value, row in zip(values, rows, strict=True)
    )
    return table([name, *METRICS, "epochs"], lines)
