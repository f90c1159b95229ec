"""What BiasMC and ShiftMC share as models."""

from dataclasses import dataclass
from typing import ClassVar

from purlrec.data.log import Log
from purlrec.errors import InputError
from purlrec.models.checks import check_choice
from purlrec.models.factor_model import FactorModel
from purlrec.models.fitting import Settings
from purlrec.solvers.convex import MOST_CELLS

_SWEEPS = 15


@dataclass(kw_only=True, eq=False)
class CompletionModel(FactorModel):
    _solvers: ClassVar[tuple[str, ...]]

    solver: str = "factored"

    def _check_settings(self) -> None:
        super()._check_settings()
        check_choice("solver", self.solver, self._solvers)

    def _check_log(self, log: Log) -> None:
        super()._check_log(log)
        users, items = log.shape
        if self.solver == "convex" and users * items > MOST_CELLS:
            raise InputError(
                f"The convex solver takes grids of up to {MOST_CELLS:,} cells, and this one has "
                f"{users:,} × {items:,}. Use solver=factored, which has no such limit."
            )

    def _final(self, searched: Settings) -> Settings:
        """The search runs a few factored sweeps, whichever solver has the last word."""
        return searched | {"epochs": int(self.epochs or _SWEEPS), "solver": self.solver}
