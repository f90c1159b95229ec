"""Writing the tables and the plots."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats


def short(value: float) -> str:
    """.589, as the tables print a metric. A figure that is missing is left blank."""
    return "" if np.isnan(value) else re.sub(r"^(-?)0", r"\1", f"{value:.3f}")


def spread(values: Sequence[float]) -> str:
    """The mean ± the standard deviation over seeds."""
    return f"{short(np.mean(values))} ± {short(np.std(values, ddof=1))}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, cells)) + " |" for cells in lines)


def write_page(path: Path, title: str, *parts: str) -> None:
    page = "\n\n".join([title, *parts]) + "\n"
    path.with_suffix(".md").write_text(f"# {page}", encoding="utf-8")
    print(page, flush=True)


def new_panels(count: int, **options: object) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(max(5, 3.2 * count), 3), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False, **options)[0])


def draw_band(axes: Axes, places: Sequence[float], values: np.ndarray, label: str) -> None:
    """The mean of places × seeds, in its 90% confidence interval, over a logarithmic axis."""
    mean = values.mean(axis=1)
    margin = stats.t.ppf(0.95, values.shape[1] - 1) * stats.sem(values, axis=1)
    axes.plot(places, mean, marker="o", markersize=3, label=label)
    axes.fill_between(places, mean - margin, mean + margin, alpha=0.2)
    axes.set_xscale("log")
    axes.set_xticks(places, [f"{place:g}" for place in places], fontsize=8)
    axes.minorticks_off()
    axes.grid(alpha=0.3)


def save(figure: Figure, path: Path) -> None:
    figure.savefig(path.with_suffix(".png"), dpi=90)
