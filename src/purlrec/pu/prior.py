"""Estimates of the class prior, with intervals: from labels, from repeats, or from an assumption.

A fold trains on the log less a held-out `share` of it. If every cell at the very top of its ranking
is a true positive, the share of those cells that are held-out hits gives the label rate, and
prior = density / label_rate. This is close to best-bin estimation (Garg et al. 2021), and it is
proximal transport on ranks: that costs nothing up to the weight 1/prior, which is the hit rate of
the top over the hit rate of all.

That takes the top's label rate for everyone's (SCAR), which one 0/1 log cannot check. So it comes
with a range, over which the assumption is varied.
"""

from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import scipy
from numpy.typing import NDArray
from scipy.sparse import csr_array

from purlrec.arrays import entry_rows, row_counts
from purlrec.pu.forecast import ForecastPoint, ForecastTest
from purlrec.pu.ranks import Hits
from purlrec.pu.recapture import Recapture
from purlrec.pu.sightings import LabelRates

ASSUMPTIONS = {
    "log": (
        "The log is a uniform sample of the true positives, and its likeliest pairs are all "
        "positive. Real logs seldom are, and the prior can then be several times higher."
    ),
    "repeats": (
        "Logging a pair in one source, basket or day makes it no less likely to be logged in "
        "another. True positives that none of them could ever log are not counted."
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
    "The hit rate is still rising at the very top of the ranking, so either the likeliest pairs "
    "are not all positive or the log is no uniform sample. The uniform prior, and probabilities "
    "that rest on it, may be off either way."
)
NOT_UNIFORM = (
    "The label rate seems to differ between popular and rare items, so the log is probably not a "
    "uniform sample. The uniform prior, and probabilities that rest on it, may be far off."
)
NO_REPEATS = (
    "Too few pairs are logged in more than one source, basket or day for repeats to be evidence, "
    "as with ratings, durable goods, or sources that cover different things. So they were not used."
)
SOURCES_DIFFER = (
    "The sources find different things, so their overlap cannot tell the total. It gives only a "
    "rough floor, and rough label rates."
)
ROUGH_RATES = (
    "Repeats give only a floor here, so the label rates are rough, and so are the probabilities "
    "that rest on them: a pair that is seldom logged twice is taken for one that is seldom shown. "
    "Do not read a probability as the chance of being logged later."
)
FEW_POSITIVE_LABELS = "Too few of the labelled pairs are positive to tell the prior well."

_WIDE_INTERVAL = 1.5
# With so many hits, only a slope that must be read beyond the last of them makes an interval wide.
_MANY_HITS = 2000
_STEEP_RISE = 0.1
_LEAST_LIFT = 1.15
_UNEVEN_RATES = 1.1

# The assumptions at the ends of the range. See `with_range`.
_LEAST_PURITY = 0.5
# A purity is the top of its interval, so a top that is all rated gives a rate a little below it.
_NEARLY_ALL = 0.9
_FULLY_EXPOSED = 0.9
_LEAST_SHORTFALL, _MOST_SHORTFALL = 3.0, 6.0
_LOW_LABEL_RATE = 1 / 12

FITTED_SHARE = 0.2
FEWEST_HITS = 100

_BINS = 15
_GROWTHS = np.geomspace(0.003, 100, 60)[:, None, None]
_BENDS = np.geomspace(0.7, 6, 12)[:, None]
# The curve is trusted less where it has left the plateau, lest far bins steer the very top.
_MISFIT, _MISFIT_OFF_PLATEAU = 0.005, 0.08
_NEAR_THE_TOP = 0.1


class Plateau(NamedTuple):
    hit_rate: float
    interval: tuple[float, float]
    """Holds the fitted curve's top with a chance of 90%."""
    rise: float
    """How far the hit rate still climbs over the top 2% of the hits, as a share of its value."""


@dataclass(frozen=True)
class PriorEstimate:
    """How many true positives a log is missing."""

    prior: float
    """The share of the grid that is truly positive, logged positives included."""
    interval: tuple[float, float]
    """A 90% interval for the prior, if the assumption holds. A top of 1 is unknown."""
    density: float
    """The share of the grid that is logged."""
    users: int
    items: int
    source: Literal["log", "repeats", "labels", "given"]
    warnings: list[str] = field(default_factory=list)
    ends: tuple[float, float] | None = None
    """`range`, where it is not just the interval."""
    is_floor: bool = False
    """Whether the evidence says only that the prior is at least this."""
    uniform_prior: float | None = None
    """The prior under SCAR, where `prior` rests on evidence that training cannot use."""
    rates: LabelRates | None = None
    """Each pair's own label rate, where several sources tell it."""
    forecast: list[ForecastPoint] | None = None
    """The new pairs that more logging would bring, if the log has repeats to tell by."""
    forecast_test: ForecastTest | None = None
    """How such a forecast fared on a held-out part of the log."""
    graph: str | None = None
    """The kind of graph, if the grid is one's. An undirected link fills two cells."""

    def __post_init__(self) -> None:
        # A model file gives it back as a list.
        object.__setattr__(self, "interval", tuple(self.interval))
        object.__setattr__(self, "ends", self.ends and tuple(self.ends))

    @property
    def evidence(self) -> Literal["assumption", "repeats", "labels", "given"]:
        """What the estimate rests on."""
        return "assumption" if self.source == "log" else self.source

    @property
    def range(self) -> tuple[float, float]:
        """The prior's low and high ends, with no uniform sample assumed. A top of 1 is unknown."""
        return self.ends or ((self.density, 1.0) if self.source == "log" else self.interval)

    @property
    def is_unknown(self) -> bool:
        """Whether nothing is ruled out, so that `prior` is only a stand-in to train with."""
        return self.interval == (self.density, 1.0) and self.density < 1 and not self.is_floor

    @property
    def working_prior(self) -> float:
        """The one number that training and calibration use."""
        return self.uniform_prior or self.prior

    @property
    def working_label_rate(self) -> float:
        return self.density / self.working_prior

    @property
    def label_rate(self) -> float:
        """The share of the true positives that the log shows."""
        return self.density / self.prior

    @property
    def missing(self) -> int:
        """The number of true positives that the log does not show: expected, or else a floor."""
        cells_per_pair = 2 if self.graph == "undirected" else 1
        return round((self.prior - self.density) * self.users * self.items / cells_per_pair)

    @property
    def assumption(self) -> str:
        return ASSUMPTIONS[self.source]

    def updated(self, shape: tuple[int, int], positives: int, of_new_ids: int) -> Self:
        """For a log that has grown to so many pairs, of which some have a new user or item.

        Repeats have counted the old grid's true positives, and logging one does not add to them.
        Otherwise the label rate is taken to stay as it was.
        """
        density = positives / (shape[0] * shape[1])
        counted = self.density * self.users * self.items + of_new_ids
        share = counted / positives if self.source == "repeats" else 1.0

        def grown(prior: float, share: float = share) -> float:
            return 1.0 if prior == 1 else min(max(prior / self.density * share, 1) * density, 1.0)

        return replace(
            self,
            prior=grown(self.prior),
            interval=(grown(self.interval[0]), grown(self.interval[1])),
            ends=self.ends and (grown(self.ends[0]), grown(self.ends[1])),
            uniform_prior=self.uniform_prior and grown(self.uniform_prior, 1.0),
            density=density,
            users=shape[0],
            items=shape[1],
        )

    def summary(self) -> dict[str, Any]:
        """What `purlrec prior --json` prints."""
        names = "prior", "label_rate", "density", "missing", "users", "items", "assumption"
        plain = {name: getattr(self, name) for name in names}
        lists = {name: list(getattr(self, name)) for name in ("interval", "range", "warnings")}
        plain |= deepcopy({"forecast": self.forecast, "forecast_test": self.forecast_test})
        kind = {"evidence": self.evidence, "at_least": self.is_floor, "unknown": self.is_unknown}
        return plain | kind | lists | ({"graph": self.graph} if self.graph else {})


def from_hits(
    hits: Hits,
    popular: Hits,
    rare: Hits,
    share: float,
    density: float,
    shape: tuple[int, int],
    purity: float = 1.0,
    rated: float = 0.0,
) -> PriorEstimate:
    """`hits` are of folds that each held out `share`. The other two rank only some of the items.

    `purity` is the share of the very top that is positive, where rated pairs show it to be under 1.
    `rated` is the share of the grid that is a positive or a negative.
    """
    if len(hits) < FEWEST_HITS or not _has_structure(hits):
        doubt = TOO_FEW if len(hits) < FEWEST_HITS else NO_STRUCTURE
        return PriorEstimate(density**0.5, (density, 1.0), density, *shape, "log", [doubt])

    plateau = fit_plateau(hits)
    rates, is_uneven = _label_rates(plateau, share), _rates_differ(popular, rare, share)
    # An uneven log has nearly all of its top rated. Allowing for the purity would pass that off as
    # everyone's label rate, and leave nothing missing. There it is trusted only up to `rated`.
    most = rated if is_uneven or max(rates) >= _NEARLY_ALL * purity else 1.0
    rates = [max(rate, min(rate / purity, most)) for rate in rates]
    high, prior, low = (min(density / rate, 1.0) for rate in rates)
    is_wide = plateau.interval[1] > _WIDE_INTERVAL * plateau.interval[0]
    doubts = {
        TOO_FEW: is_wide and len(hits) < _MANY_HITS,
        NOT_UNIFORM: is_uneven,
        STILL_RISING: plateau.rise > _STEEP_RISE or is_wide,
    }
    gravest = [doubt for doubt, holds in doubts.items() if holds][:1]
    return PriorEstimate(prior, (low, high), density, *shape, "log", gravest)


def with_range(uniform: PriorEstimate, pairs: csr_array) -> PriorEstimate:
    """Vary the two assumptions of `from_hits`, given the logged `pairs`.

    At the low end, only half of the likeliest pairs are positive. At the high end, users and items
    with fewer pairs have them only for want of exposure: a pair's label rate is in proportion to
    its user's degree times its item's, up to the ninth decile. The true positives number Σ 1/rate.

    That sum is at the mercy of the rarest ids, and blind to a bias that degrees do not show. So the
    mean label rate is held to a third to a sixth of the top's, and may always fall to a twelfth.
    These are a judgement of how uneven logs are, and no bound.
    """
    if uniform.is_unknown or not pairs.nnz:
        return uniform
    step = pairs.nnz // 1_000_000 + 1
    exposures = row_counts(pairs).astype(float)[entry_rows(pairs)[::step]]
    exposures *= np.bincount(pairs.indices)[pairs.indices[::step]]
    shortfall = float(np.mean((np.quantile(exposures, _FULLY_EXPOSED) / exposures).clip(min=1)))
    (low, high), density = uniform.interval, uniform.density
    most = max(_MOST_SHORTFALL * uniform.prior, density / _LOW_LABEL_RATE, high)
    top = min(max(shortfall, _LEAST_SHORTFALL) * high, most, 1.0)
    return replace(uniform, ends=(max(_LEAST_PURITY * low, density), top))


def within_rated(estimate: PriorEstimate, rated_share: float) -> PriorEstimate:
    """Lower the top of the range to what rated pairs allow: see `pu/rated.py`.

    A share under the uniform estimate says only that negatives are logged more readily than
    positives, and so bounds nothing.
    """
    low, high = estimate.range
    least = estimate.density if estimate.is_unknown else estimate.interval[1]
    if not (estimate.prior < rated_share < high):
        return estimate
    return replace(estimate, ends=(low, max(rated_share, least)))


def from_repeats(found: Recapture, density: float, shape: tuple[int, int]) -> PriorEstimate:
    """`found` may be of a sample of the users."""
    logged = found.pairs.nnz
    prior, low, high = (min(density * (1 + count / logged), 1.0) for count in found.missing)
    warnings = [SOURCES_DIFFER] if found.sources_differ else []
    is_floor = bool(np.isinf(found.missing.high))
    return PriorEstimate(
        prior, (low, high), density, *shape, "repeats", warnings, is_floor=is_floor
    )


def from_labels(
    labels: NDArray[np.bool_],
    weights: NDArray[np.floating],
    density: float,
    shape: tuple[int, int],
    users: NDArray[np.integer] | None = None,
    negatives: int = 0,
) -> PriorEstimate:
    """From labels on unlogged cells, each standing for `weights` of them, and for no `negatives`.

    The interval is Jeffreys' for the weighted share, at the size of a plain sample that would be
    as precise (Korn and Graubard 1998). Given each label's user, it allows for labels that come
    from only a few of them.
    """
    weights = weights / weights.sum()
    share = float(weights @ labels)
    size = 1 / float(weights @ weights)
    if 0 < labels.sum() < len(labels):
        # A heavy label may well have been positive where none was, so count half of one more.
        unseen = float(np.sum(weights**3)) / 2
        size = share * (1 - share) / (float(np.sum((weights * (labels - share)) ** 2)) + unseen)
    least = size if users is None else _size_by_user(weights, labels, users, shape[0], size)
    sizes = np.array([least, size, least])
    shares = scipy.special.betaincinv(
        sizes * share + 0.5, sizes * (1 - share) + 0.5, [0.05, 0.5, 0.95]
    )
    shares[0] = shares[:2].min()
    shares[2] = shares[1:].max()
    unknown = 1 - density - negatives / (shape[0] * shape[1])
    low, prior, high = (density + unknown * shares).tolist()
    warnings = [FEW_POSITIVE_LABELS] if labels.sum() < 10 else []
    return PriorEstimate(prior, (low, high), density, *shape, "labels", warnings)


def _size_by_user(
    weights: NDArray, labels: NDArray, users: NDArray, all_users: int, size: float
) -> float:
    """The effective `size`, less what is lost because one user's labels are alike.

    That variance between users counts only as far as some users have no label. Few users tell it
    poorly, so the normal quantile gives way to Student's.
    """
    share, members = float(weights @ labels), np.unique(users, return_inverse=True)[1]
    count, errors = members.max() + 1, weights * (labels - share)
    unasked = 1 - count / all_users
    if count == 1:
        return 1.0 if unasked else size
    between = np.sum(np.bincount(members, errors) ** 2) * count / (count - 1) - errors @ errors
    inflation = 1 + unasked * max(between, 0) * size / max(share * (1 - share), 1e-300)
    student = (scipy.special.stdtrit(count - 1, 0.95) / scipy.special.ndtri(0.95)) ** 2
    return float(size / inflation / (1 + unasked * (student - 1)))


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


def held_out_chance(label_rate: float, share: float) -> float:
    """The chance that an untrained true positive is a held-out one: the hit rate of a sure top."""
    return label_rate * share / (1 - label_rate * (1 - share))


def label_rate_for(hit_rate: float, share: float) -> float:
    """The inverse of `held_out_chance`."""
    return hit_rate / (share + (1 - share) * hit_rate)


def fit_plateau(hits: Hits) -> Plateau:
    """The hit rate at the very top of a ranking. Needs `FEWEST_HITS`.

    The narrower the top, the truer and the noisier its rate. So no width is chosen: the number of
    cells from one hit to the next is fitted by

        gap(u) = least_gap · (1 + growth · u^bend),   u = the share of the fitted hits above,

    and read at u = 0, from the posterior over a grid of such curves. A large bend is a long
    plateau with a cliff, and a small one a steady slope.
    """
    fitted = int(FITTED_SHARE * len(hits))
    edges = np.unique(np.geomspace(16, fitted + 16, _BINS + 1).round().astype(int)) - 16
    counts, u = np.diff(edges), edges / fitted
    gaps = np.maximum(np.diff(hits.depths(edges)) / counts, 1)
    mean_gap = np.average(gaps, weights=counts)

    least_gaps = np.geomspace(max(1, mean_gap / 60), 1.5 * mean_gap, 300)
    excess = _GROWTHS * np.diff(u ** (_BENDS + 1)) / (_BENDS + 1) / np.diff(u)
    # The mean of n gaps is a gamma variable of shape n. Misfit lowers that shape.
    shapes = 1 / (1 / counts + _MISFIT**2 + (_MISFIT_OFF_PLATEAU * np.log1p(excess)) ** 2)
    ratios = gaps / (least_gaps[:, None, None, None] * (1 + excess))
    log_likelihood = (shapes * (np.log(ratios) - ratios + 1) + np.log(shapes) / 2).sum(axis=-1)
    posterior = np.exp(log_likelihood - log_likelihood.max())

    high, middle, low = 1 / _quantiles(least_gaps, posterior.sum(axis=(1, 2)), [0.05, 0.5, 0.95])
    rise = _quantiles(_GROWTHS * _NEAR_THE_TOP**_BENDS, posterior.sum(axis=0), [0.5])[0]
    return Plateau(float(middle), (float(low), float(high)), float(rise))


def _quantiles(values: NDArray, weights: NDArray, shares: list[float]) -> NDArray:
    order = np.argsort(values, axis=None)
    weights = weights.ravel()[order] / weights.sum()
    return np.interp(shares, np.cumsum(weights) - weights / 2, values.ravel()[order])
