"""PURL: matrix factorisation under a positive-unlabeled risk (Wang et al. 2025)."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from purlrec.errors import InputError
from purlrec.models.checks import check_choice, check_number
from purlrec.models.factor_model import FactorModel
from purlrec.models.fitting import Fitting, Settings
from purlrec.models.search import Search, can_judge, is_gain, scaled
from purlrec.prior.transport import ppt_prior
from purlrec.scoring.low_rank import LowRank
from purlrec.scoring.scorer import Scorer
from purlrec.solvers.descent import Descent
from purlrec.solvers.losses import LOSSES
from purlrec.solvers.risks import RISKS

_BOOST = 8.0
_SEARCH_EPOCHS = 20
_STOPPING_POINTS = (10, 20, 30, 45, 70, 100)

_PPT_START = 0.05
_PPT_INTERVAL = 5
_PPT_POSITIVES, _PPT_UNLABELED = 60, 540


@dataclass(kw_only=True, eq=False)
class PURL(FactorModel):
    """Minimises  users · items · risk + penalty · ½(‖W‖² + ‖H‖²).

    What is not given is chosen on held-out positives, and the model then trains on the whole log.

    Args:
        risk: "purl", "smooth", "upu", "nnpu" or "distpu". By default, the better of the first two.
        loss: "logistic", "squared" or "sigmoid".
        boost: Multiplies the prior in the `smooth` risk, which often ranks better for it.
            1 if the prior is given, and otherwise the better of 1 and 8.
        prior: As for any model, or "ppt" to train with the paper's progressive estimate.
        rank: The number of factors: 128, or the grid's shorter side if that is less.
        penalty: λ above.
        epochs: The number of passes over the log.
    """

    name = "purl"

    risk: str | None = None
    loss: str = "logistic"
    boost: float | None = None

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice("loss", self.loss, LOSSES)
        if self.risk is not None:
            check_choice("risk", self.risk, RISKS)
        if self.risk == "distpu" and self.loss != "logistic":
            raise InputError("The distpu risk takes no loss. Leave out the loss.")
        if self.boost is not None:
            check_number("boost", self.boost, 1, 1000)
            if self.boost != 1 and self.risk not in (None, "smooth"):
                raise InputError(f"boost belongs to the smooth risk, not to {self.risk}.")

    def _check_prior(self) -> None:
        if self.prior != "ppt":
            super()._check_prior()

    def _choose_settings(self, fitting: Fitting, prior: float) -> Settings:
        search = Search(fitting, self._train)
        moves = [scaled("penalty", 1.5)] if self.penalty is None else []
        first, *others = self._first_guesses(fitting, prior)
        start = first
        if moves and self.loss == "sigmoid":
            # Its slope is tiny where scores start. Too high a penalty then leaves only the biases,
            # and no small step shows the way out.
            start = search.best_of([first | {"penalty": first["penalty"] / 4**n} for n in range(5)])
        best = search.climb(start, moves)
        # How far the first guess at the penalty was off says how far the others are.
        correction = best["penalty"] / first["penalty"] if moves else 1
        rivals = [guess | {"penalty": guess["penalty"] * correction} for guess in others]
        best = search.climb(search.best_of([best, *rivals]), moves)
        if self.epochs is None and can_judge(fitting):
            best = best | {"epochs": self._stopping_point(best, fitting)}
        return best

    def _first_guesses(self, fitting: Fitting, prior: float) -> list[Settings]:
        """One for each risk and boost that is still open, the likeliest winner first."""
        boosts = [self.boost] if self.boost else [_BOOST, 1.0] if self.prior is None else [1.0]
        variants = [("smooth", boost) for boost in boosts] if self.risk in (None, "smooth") else []
        if self.risk != "smooth" and self.boost in (None, 1):
            variants.append((self.risk or "purl", 1.0))
        is_progressive = self.prior == "ppt"
        positive_weight = (_PPT_START if is_progressive else prior) / fitting.density
        return [
            {
                "risk": risk,
                "loss": self.loss,
                "boost": float(boost),
                "prior": "ppt" if is_progressive else prior,
                "rank": self._rank(fitting),
                "penalty": self._penalty(
                    0.5 * fitting.noise_level * (boost * positive_weight) ** 0.75
                ),
                "epochs": int(self.epochs or _SEARCH_EPOCHS),
            }
            for risk, boost in variants
        ]

    def _stopping_point(self, settings: Settings, fitting: Fitting) -> int:
        """Train on the search folds for as long as held-out accuracy rises."""
        fitting.stage = "Choosing when to stop"
        runs = [_Run(fold.train, settings, fitting) for fold in fitting.search_folds]
        best_epochs, best_ndcg = _STOPPING_POINTS[0], 0.0
        for epochs in _STOPPING_POINTS:
            ndcg = fitting.judge([run.train_until(epochs) for run in runs])
            trial = {"settings": settings | {"epochs": epochs}, "ndcg": ndcg}
            if trial not in fitting.tried:
                fitting.tried.append(trial)
            if is_gain(best_ndcg, ndcg):
                best_epochs, best_ndcg = epochs, ndcg
            elif epochs > _SEARCH_EPOCHS:
                break
        return best_epochs

    def _train(self, log: csr_array, settings: Settings, fitting: Fitting) -> Scorer:
        return _Run(log, settings, fitting).train_until(settings["epochs"])


class _Run:
    """One training run, which can be looked at and then continued."""

    def __init__(self, log: csr_array, settings: Settings, fitting: Fitting) -> None:
        self._log, self._settings, self._fitting = log, settings, fitting
        self._random = np.random.default_rng(fitting.seed)
        self._is_progressive = settings["prior"] == "ppt"
        self._descent = Descent(
            log,
            settings["rank"],
            RISKS[settings["risk"]],
            LOSSES[settings["loss"]],
            settings["boost"] * (_PPT_START if self._is_progressive else settings["prior"]),
            fitting.seed,
            fitting.pool,
        )

    def train_until(self, epochs: int) -> Scorer:
        descent = self._descent
        while descent.epochs < epochs:
            if self._is_progressive and descent.epochs and descent.epochs % _PPT_INTERVAL == 0:
                descent.prior = self._settings["boost"] * self._transported_prior()
            descent.epoch(self._settings["penalty"])
            self._fitting.report(descent.epochs, epochs)
        if self._is_progressive:
            self._fitting.training_prior = descent.prior / self._settings["boost"]
        return LowRank(*descent.factors())

    def _transported_prior(self) -> float:
        """PPT on a batch of cells, each the user's factors followed by the item's."""
        log, random = self._log, self._random
        users, items = (factors[:, :-2] for factors in self._descent.factors())
        entries = random.integers(log.nnz, size=_PPT_POSITIVES)
        rows = np.searchsorted(log.indptr, entries, side="right") - 1
        positives = np.hstack([users[rows], items[log.indices[entries]]])
        unlabeled = np.hstack([random.choice(side, _PPT_UNLABELED) for side in (users, items)])
        return ppt_prior(positives, unlabeled)
