"""The settings that all low-rank models share."""

from dataclasses import dataclass

from purlrec.models.checks import check_number, check_whole
from purlrec.models.fitting import Fitting
from purlrec.models.recommender import Recommender

_DEFAULT_RANK = 128


@dataclass(kw_only=True, eq=False)
class FactorModel(Recommender):
    """
    Args:
        rank: The number of factors: 128, or the grid's shorter side if that is less.
        penalty: λ, the weight of ½(‖W‖² + ‖H‖²). Chosen on held-out positives if not given.
        epochs: The number of passes over the log.
    """

    rank: int | None = None
    penalty: float | None = None
    epochs: int | None = None

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.rank is not None:
            check_whole("rank", self.rank, least=1, most=4096)
        if self.penalty is not None:
            check_number("penalty", self.penalty, 0, 1e12)
        if self.epochs is not None:
            check_whole("epochs", self.epochs, least=1)

    def _rank(self, fitting: Fitting) -> int:
        return int(self.rank or min(_DEFAULT_RANK, *fitting.log.shape))

    def _penalty(self, guess: float) -> float:
        return guess if self.penalty is None else float(self.penalty)
