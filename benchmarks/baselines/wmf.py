"""WMF: weighted matrix factorisation (Hu, Koren and Volinsky 2008)."""

from torch import Tensor

from baselines.pointwise import Pointwise


class WMF(Pointwise):
    """(y − s)², times `blank_weight` where the cell is not logged."""

    choices = Pointwise.choices | {"blank_weight": (0.1, 0.03, 0.3)}

    def terms(self, scores: Tensor, logged: Tensor, propensities: Tensor) -> Tensor:
        weights = logged + (1 - logged) * self.settings["blank_weight"]
        return weights * (logged - scores) ** 2
