"""The models that Auto combines, and the search for each one's settings."""

from dataclasses import replace

from purlrec.kernels.memory import usable_bytes
from purlrec.models.auto.views import View
from purlrec.models.biasmc import BiasMC
from purlrec.models.ease import EASE, WEIGHTS_PER_ITEM
from purlrec.models.fitting import Fitting, Settings
from purlrec.models.neighbours import Neighbours
from purlrec.models.purl import PURL
from purlrec.models.recommender import Recommender
from purlrec.models.registry import make_model
from purlrec.scoring.scorer import Scorer
from purlrec.solvers.ease import LARGEST_INVERSE

POPULARITY = "popularity"

# PURL ranks well with this many times the density as its prior. Using that and not the estimate
# means that a given prior, or labels, change Auto's probabilities and never its ranking.
_PURL_PRIOR_PER_DENSITY = 12
_PURL_EPOCHS = 30
_LEAST_SHARE_OF_BEST = 0.7
# About how long a try takes, in tries of the cheapest parts.
_RELATIVE_COST = {"neighbours": 1, "biasmc": 1, "ease": 6, "purl": 10}


def candidate_parts(given: Settings, is_timed: bool) -> list[Recommender]:
    """Cheapest first. `given` has the user's rank, penalty and epochs, for the low-rank parts."""
    parts = [Neighbours(), BiasMC(**given), EASE(damping=0.4)]
    if is_timed:  # A trend multiplies a score, and PURL's is a logarithm.
        return parts
    given = given | {"epochs": given["epochs"] or _PURL_EPOCHS}
    return [*parts, PURL(risk="smooth", boost=1, **given)]


def search_parts(models: list[Recommender], fitting: Fitting) -> dict[str, Settings]:
    """The settings of each part that is worth its place, the best part first."""
    settings: dict[str, Settings] = {POPULARITY: {}}
    merits: dict[str, float] = {}
    cheap_try_seconds = 0.0
    for model in models:
        if reason := _reason_to_skip(model.name, bool(merits), cheap_try_seconds, fitting):
            fitting.warn(f"The {model.name} part was skipped: {reason}.")
            continue
        start, least = fitting.budget.spent, _LEAST_SHARE_OF_BEST * max(merits.values(), default=0)
        search = replace(fitting.judged_on(fitting.search_folds), part=model.name, tried=[])
        search.least_merit = least
        chosen = model._choose_settings(search, _purl_prior(fitting))
        # PURL's prior follows the log, and the settings may be reused on another one.
        settings[model.name] = {key: value for key, value in chosen.items() if key != "prior"}
        fitting.tried += [{"part": model.name} | trial for trial in search.tried]
        merits[model.name] = max((trial["ndcg"] for trial in search.tried), default=least)
        try_seconds = (fitting.budget.spent - start) / max(len(search.tried), 1)
        cheap_try_seconds = max(cheap_try_seconds, try_seconds / _RELATIVE_COST[model.name])
        # It will be trained for the combiner, on the whole log, and for the calibration.
        fitting.budget.reserved += try_seconds * (1 + 2 / max(len(fitting.search_folds), 1))
    least = _LEAST_SHARE_OF_BEST * max(merits.values())
    kept = [name for name in sorted(merits, key=lambda n: -merits[n]) if merits[name] >= least]
    return {name: settings[name] for name in [*kept, POPULARITY]}


def train_parts(parts: dict[str, Settings], view: View, fitting: Fitting) -> list[Scorer]:
    def train(name: str, settings: Settings) -> Scorer:
        if name == POPULARITY:
            return view.popular
        if name == "purl":
            settings = settings | {"prior": _purl_prior(fitting)}
        return make_model(name)._train(view.log, settings, fitting)

    return [train(name, settings) for name, settings in parts.items()]


def _purl_prior(fitting: Fitting) -> float:
    """On a dense log the multiple would pass 1, so it stops halfway there."""
    return min(_PURL_PRIOR_PER_DENSITY * fitting.density, (1 + fitting.density) / 2)


def _reason_to_skip(name: str, has_others: bool, try_seconds: float, fitting: Fitting) -> str:
    if not has_others:
        return ""
    needed = _bytes_needed(name, *fitting.log.shape) * max(len(fitting.search_folds), 2)
    if needed > usable_bytes() / 2:
        return f"it needs about {needed / 1e9:.1f} GB, over half of the memory that there is"
    if not fitting.budget.allows(4 * _RELATIVE_COST[name] * try_seconds):
        return "it would not fit in the time budget"
    return ""


def _bytes_needed(name: str, users: int, items: int) -> int:
    if name == "ease":
        return 8 * min(users, items, LARGEST_INVERSE) ** 2 + 36 * items * WEIGHTS_PER_ITEM
    copies = 6 if name == "purl" else 1
    return copies * 4 * 128 * (users + items)
