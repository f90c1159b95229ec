"""The paper's table 3: does the least transport cost mark the best fixed prior?"""

import numpy as np

from reproduce.data import Dataset
from reproduce.lab import Lab
from reproduce.output import draw_band, new_panels, save, spread, table, write_page
from reproduce.search import Row, complete, varied
from reproduce.variants import tuned_purl

_PRIORS = (0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_SHOWN = ("NDCG@3", "NDCG@5", "recall@3", "recall@5", "transport_cost", "kl", "next_prior")


def priors(lab: Lab, dataset: Dataset) -> None:
    """The prior scales the risk, so each one has its penalty chosen again."""
    base, values = tuned_purl(lab, dataset), lab.plan.some(_PRIORS)
    rows = complete(lab, dataset, [varied(base, ("penalty",), prior=prior) for prior in values])
    accuracy = np.array([row.values("NDCG@5") for row in rows])
    costs = np.array([row.values("transport_cost") + row.values("kl") for row in rows])
    best, cheapest = values[accuracy.mean(axis=1).argmax()], values[costs.mean(axis=1).argmin()]

    lines = [_line(name, row) for name, row in zip([*values, "PPT"], [*rows, base], strict=True)]
    header = ["prior", "penalty", *_SHOWN[:4], "cost", "KL", "PPT's answer", "cost + KL"]
    path = lab.folder / f"{dataset.name.lower()}-priors"
    write_page(
        path,
        f"{dataset.name}: fixed priors",
        "The transport is at w = 1/prior, between a batch's pairs when training has stopped.",
        table(header, lines),
        f"NDCG@5 is highest at the prior {best}, and cost + KL is least at {cheapest}: "
        f"the least cost {'marks' if best == cheapest else 'does not mark'} the best prior.",
    )

    figure, panels = new_panels(2)
    for axes, figures, label in zip(
        panels, (accuracy, costs), ("NDCG@5", "cost + KL"), strict=True
    ):
        draw_band(axes, values, figures, label)
        axes.set(xlabel="prior", ylabel=label, title=dataset.name)
    save(figure, path)


def _line(name: object, row: Row) -> list[object]:
    figures = [*map(row.values, _SHOWN), row.values("transport_cost") + row.values("kl")]
    return [name, row.settings["penalty"], *map(spread, figures)]
