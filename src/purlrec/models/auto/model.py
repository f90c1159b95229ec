"""Auto: the best that the package can do with no settings."""

from dataclasses import dataclass

from scipy.sparse import csr_array

from purlrec.data.log import Log
from purlrec.errors import InputError
from purlrec.models.auto.combining import Recipe, learn_recipe
from purlrec.models.auto.forecasting import calibrate_by_time
from purlrec.models.auto.parts import candidate_parts, search_parts
from purlrec.models.auto.views import View, plain_view
from purlrec.models.auto.windows import (
    Timeline,
    choose_time_settings,
    first_time_settings,
    on_windows,
)
from purlrec.models.budget import Budget
from purlrec.models.checks import check_flag, check_number
from purlrec.models.factor_model import FactorModel
from purlrec.models.fitted import Fitted
from purlrec.models.fitting import Fitting, Settings
from purlrec.models.folds import Fold
from purlrec.prior.calibration import Calibration
from purlrec.scoring.popular import Popular
from purlrec.scoring.scorer import Scorer

# The share of a time budget that scoring takes, for the combiner and the calibration.
_SCORING_SHARE = 0.25


@dataclass(kw_only=True, eq=False)
class Auto(FactorModel):
    """Searches neighbours, BiasMC, EASE and PURL, learns to combine them, and refits on everything.

    On a log with times it validates by time, lets old rows fade, and follows each item's trend.

    Args:
        repeats: Whether items that the user already has compete with new ones. It needs times.
        horizon: With times, `probability` is the chance that the pair is logged within so many
            days. By default, the length of the validation window.
        time_budget: Seconds after which to settle for the best model so far.
        rank: For the low-rank parts, as are `penalty` and `epochs`.
    """

    name = "auto"
    _calibration_folds = 3

    repeats: bool = False
    horizon: float | None = None
    time_budget: float | None = None

    def _check_settings(self) -> None:
        super()._check_settings()
        check_flag("repeats", self.repeats)
        for name in ("horizon", "time_budget"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 0, 1e9, ends="(]")

    def _check_log(self, log: Log) -> None:
        super()._check_log(log)
        if log.events is None and (self.repeats or self.horizon is not None):
            raise InputError(
                f"{'--repeats' if self.repeats else '--horizon'} needs times that differ. "
                "Name their column with --time-col (time_col= in `purlrec.read`)."
            )

    def _budget(self) -> Budget:
        seconds = self.time_budget
        return Budget() if seconds is None else Budget(seconds, reserved=_SCORING_SHARE * seconds)

    def _choose_settings(self, fitting: Fitting, prior: float) -> Settings:
        timeline = self._timeline(fitting)
        if timeline is None:
            folds = fitting.search_folds
            recipe = self._recipe(fitting, [plain_view(f.train) for f in folds], folds, fitting)
            return _settings(recipe, time=None)
        window = timeline.usual_window()
        windows = timeline.windows(window)
        time = first_time_settings(window) | {
            "window": window,
            "horizon": float(self.horizon or window),
            "repeats": bool(self.repeats),
        }
        time = choose_time_settings(time, windows, fitting)
        views = [window.view(time) for window in windows]
        folds = [w.fold(v, self.repeats, fitting) for w, v in zip(windows, views, strict=True)]
        recipe = self._recipe(on_windows(fitting, windows, views), views, folds, fitting)
        return _settings(recipe, time)

    def _recipe(
        self, search: Fitting, views: list[View], folds: list[Fold], fitting: Fitting
    ) -> Recipe:
        """Each part's settings are chosen on `search`'s folds, and their combination on `folds`."""
        given = {"rank": self.rank, "penalty": self.penalty, "epochs": self.epochs}
        models = candidate_parts(given, is_timed=self._timeline(fitting) is not None)
        parts = search_parts(models if search.search_folds else models[:2], search)
        usable = [(view, fold) for view, fold in zip(views, folds, strict=True) if len(fold.judges)]
        recipe = Recipe(parts, None, None)
        if usable:
            recipe = learn_recipe(parts, [v for v, _ in usable], [f for _, f in usable], fitting)
        if fitting.budget.was_short:
            fitting.warn("The time budget cut the search short. More time may give a better model.")
        fitting.budget.reserved = 0
        return recipe

    def _settings_like(self, other: Fitted, fitting: Fitting, prior: float) -> Settings:
        time = other.settings["time"]
        if (time is None) != (self._timeline(fitting) is None):
            had = "without" if time is None else "with"
            raise InputError(f"The --like model was fitted {had} --time-col. Do the same here.")
        if self.repeats and not time["repeats"]:
            raise InputError("The --like model was fitted without --repeats. Do the same here.")
        if any(setting is not None for setting in (self.rank, self.penalty, self.epochs)):
            raise InputError("--like fixes the rank, the penalty and the epochs. Leave them out.")
        if self.horizon is not None:
            time = time | {"horizon": float(self.horizon)}
        return _settings(other.settings["_recipe"], time)

    def _train(self, log: csr_array, settings: Settings, fitting: Fitting) -> Scorer:
        timeline = self._timeline(fitting)
        view = plain_view(log) if timeline is None else timeline.view(settings["time"])
        return settings["_recipe"].scorer(view, fitting)

    def _fallback(self, settings: Settings, fitting: Fitting) -> Popular:
        timeline = self._timeline(fitting)
        if timeline is None:
            return super()._fallback(settings, fitting)
        return timeline.view(settings["time"]).popular

    def _calibrate(self, fitted: Fitted, fitting: Fitting) -> Calibration | None:
        timeline, settings = self._timeline(fitting), fitted.settings
        if timeline is None:
            return super()._calibrate(fitted, fitting)
        if fitted.estimate.source != "log":
            fitting.warn(
                "With times, a probability is the chance of being logged within the horizon. "
                "--prior and --labels set the reported prior, and leave the probabilities alone."
            )
        return calibrate_by_time(
            fitted.trained,
            lambda view: settings["_recipe"].scorer(view, fitting),
            timeline,
            settings["time"],
            fitting,
        )

    def _timeline(self, fitting: Fitting) -> Timeline | None:
        return None if fitting.timed_log is None else Timeline(fitting.timed_log, self._own_weights)


def _settings(recipe: Recipe, time: Settings | None) -> Settings:
    return {"parts": recipe.parts, "combiner": recipe.combiner, "time": time, "_recipe": recipe}
