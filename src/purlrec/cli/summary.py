"""A model's summary in plain lines."""

from collections.abc import Mapping
from typing import Any


def summary_lines(summary: Mapping[str, Any]) -> list[str]:
    """What `fit` and `info` print without `--json`."""
    low, high = summary["interval"]
    interval = "" if low == high else f" (90% interval: {percent(low)} to {percent(high)})"
    rows = [
        ("Model", summary["model"]),
        ("Settings", _assignments(summary["settings"])),
        (
            "Positives",
            f"{summary['positives']:,} logged, {percent(summary['density'])} of the grid",
        ),
        ("Prior", describe_prior(summary) + interval),
        ("Missing", f"about {summary['missing']:,} true positives"),
        ("Assumed", summary["assumption"]),
        ("Probability", summary["probability"] or "not calibrated"),
        *(("Tried", _trial(trial, summary["tried"])) for trial in summary["tried"]),
    ]
    return [labelled(label, text) for label, text in rows]


def labelled(label: str, text: str) -> str:
    return f"{label:<13}{text}"


def _trial(trial: Mapping[str, Any], trials: list[Mapping[str, Any]]) -> str:
    """One try of the search, without the settings that all tries share."""
    varied = {
        key: value
        for key, value in trial["settings"].items()
        if any(other["settings"].get(key, value) != value for other in trials)
    }
    explained = f", explains {percent(trial['explained'])}" if "explained" in trial else ""
    settings = _assignments(varied or trial["settings"])
    return f"held-out NDCG {trial['ndcg']:.3f}{explained}: {settings}"


def describe_prior(summary: Mapping[str, Any]) -> str:
    """The prior is a share of the grid, so it means nothing without the grid's size."""
    grid = f"{summary['users']:,} users x {summary['items']:,} items"
    return f"{percent(summary['prior'])} of the grid of {grid}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _assignments(settings: Mapping[str, Any]) -> str:
    """Settings as `--set` takes them."""
    return " ".join(
        f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value}"
        for key, value in settings.items()
        if value is not None
    )
