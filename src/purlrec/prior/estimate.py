"""The prior with its interval and its doubts: from held-out hits, or from labels."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import scipy
from numpy.typing import NDArray

from purlrec.prior.hits import Hits
from purlrec.prior.plateau import FEWEST_HITS, FITTED_SHARE, Plateau, fit_plateau
from purlrec.prior.rates import label_rate_for

ASSUMPTIONS = {
    "log": (
        "The log is a uniform sample of the true positives, and its likeliest pairs are all "
        "positive. A log alone can only bound the prior from above."
    ),
    "labels": "The labelled pairs were chosen at random, with the weights given if any.",
    "given": "The given prior is right, and the log is a uniform sample of the true positives.",
}

TOO_FEW = "There are too few positives at the top of the ranking to tell the prior well."
NO_STRUCTURE = (
    "The best-ranked pairs are hardly likelier to be logged than any others, so the log cannot "
    "tell the prior, and the figure is only the middle of a wide interval."
)
STILL_RISING = (
    "The hit rate is still rising at the very top of the ranking, so the prior is probably too "
    "high, and so is any probability that rests on it."
)
NOT_UNIFORM = (
    "The label rate seems to differ between popular and rare items, so the log is probably not a "
    "uniform sample, and the prior may be too low."
)
FEW_POSITIVE_LABELS = "Too few of the labelled pairs are positive to tell the prior well."

_WIDE_INTERVAL = 1.5
_STEEP_RISE = 0.1
_LEAST_LIFT = 1.15
_UNEVEN_RATES = 1.1


@dataclass(frozen=True)
class PriorEstimate:
    """How many true positives a log is missing."""

    prior: float
    """The share of the grid that is truly positive, logged positives included."""
    interval: tuple[float, float]
    """A 90% interval for the prior, if the assumption holds."""
    density: float
    """The share of the grid that is logged."""
    users: int
    items: int
    source: Literal["log", "labels", "given"]
    warnings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        # A model file gives it back as a list.
        object.__setattr__(self, "interval", tuple(self.interval))

    @property
    def label_rate(self) -> float:
        """The share of the true positives that the log shows."""
        return self.density / self.prior

    @property
    def missing(self) -> int:
        """The expected number of true positives that the log does not show."""
        return round((self.prior - self.density) * self.users * self.items)

    @property
    def assumption(self) -> str:
        return ASSUMPTIONS[self.source]

    def summary(self) -> dict[str, Any]:
        """What `purlrec prior --json` prints."""
        names = "prior", "label_rate", "density", "missing", "users", "items", "assumption"
        plain = {name: getattr(self, name) for name in names}
        return plain | {"interval": list(self.interval), "warnings": list(self.warnings)}


def from_hits(
    hits: Hits, popular: Hits, rare: Hits, share: float, density: float, shape: tuple[int, int]
) -> PriorEstimate:
    """`hits` are of folds that each held out `share`. The other two rank only some of the items."""
    if len(hits) < FEWEST_HITS or not _has_structure(hits):
        doubt = TOO_FEW if len(hits) < FEWEST_HITS else NO_STRUCTURE
        return PriorEstimate(density**0.5, (density, 1.0), density, *shape, "log", [doubt])

    plateau = fit_plateau(hits)
    high, prior, low = (min(density / rate, 1.0) for rate in _label_rates(plateau, share))
    doubts = {
        TOO_FEW: plateau.interval[1] > _WIDE_INTERVAL * plateau.interval[0],
        STILL_RISING: plateau.rise > _STEEP_RISE,
        NOT_UNIFORM: _rates_differ(popular, rare, share),
    }
    warnings = [doubt for doubt, holds in doubts.items() if holds]
    return PriorEstimate(prior, (low, high), density, *shape, "log", warnings)


def from_labels(
    labels: NDArray[np.bool_], weights: NDArray[np.floating], density: float, shape: tuple[int, int]
) -> PriorEstimate:
    """From labels on unlogged cells, each standing for `weights` of them.

    The interval is Jeffreys' for the weighted share, at the size of a plain sample that would be
    as precise (Korn and Graubard 1998).
    """
    weights = weights / weights.sum()
    share = float(weights @ labels)
    size = 1 / float(weights @ weights)
    if 0 < labels.sum() < len(labels):
        # A heavy label may well have been positive where none was, so count half of one more.
        unseen = float(np.sum(weights**3)) / 2
        size = share * (1 - share) / (float(np.sum((weights * (labels - share)) ** 2)) + unseen)
    shares = scipy.special.betaincinv(
        size * share + 0.5, size * (1 - share) + 0.5, [0.05, 0.5, 0.95]
    )
    low, prior, high = (density + (1 - density) * shares).tolist()
    warnings = [FEW_POSITIVE_LABELS] if labels.sum() < 10 else []
    return PriorEstimate(prior, (low, high), density, *shape, "labels", warnings)


def _label_rates(plateau: Plateau, share: float) -> list[float]:
    """The label rate between the two ends of its interval."""
    hit_rate, (low, high), rise = plateau
    # A hit rate that climbs up to the last hit may well climb further than the curve says.
    rates = low, hit_rate, high * (1 + rise)
    return [label_rate_for(min(rate, 1.0), share) for rate in rates]


def _has_structure(hits: Hits) -> bool:
    """Whether the top's hit rate is clearly above that of a random ranking."""
    top = int(FITTED_SHARE * len(hits))
    lift = top / hits.depths(np.array([top]))[0] / (len(hits) / hits.cells)
    return bool(lift > _LEAST_LIFT * (1 + 2 / top**0.5))


def _rates_differ(popular: Hits, rare: Hits, share: float) -> bool:
    if min(len(popular), len(rare)) < FEWEST_HITS:
        return False
    intervals = [_label_rates(fit_plateau(group), share) for group in (popular, rare)]
    return max(low for low, _, _ in intervals) > _UNEVEN_RATES * min(top for _, _, top in intervals)
