"""SDR: stabilised doubly robust learning (Li et al. 2023). A reconstruction.

The three losses are the published ones. The form of the propensity model is ours.
"""

from collections.abc import Iterator

import torch
from torch import Tensor

from baselines.doubly_robust import DoublyRobust
from baselines.feedback import Batch
from baselines.method import Phase
from baselines.pointwise import cross_entropy


class SDR(DoublyRobust):
    """Σ(o·e/p) / Σ(o/p), with p learned so that the mean of (o/p)(ê − mean ê) is 0.

    ê acts only through that constraint. As a ratio, the loss is unbiased in the limit.
    """

    is_reconstruction = True
    choices = DoublyRobust.choices | {"constraint_weight": (1, 0.01, 100)}

    def propensity_phases(self) -> Iterator[Phase]:
        yield Phase(self.chances_optimiser, self.batches, self.propensity_loss)

    def propensity_loss(self, batch: Batch) -> Tensor:
        with torch.no_grad():
            _, imputed = self.errors(batch.users, batch.items)
        gap = batch.grid_mean(self.inverse_chances(batch) * (imputed - batch.grid_mean(imputed)))
        return self.chances.misfit(batch) + self.settings["constraint_weight"] * gap**2

    def loss(self, batch: Batch) -> Tensor:
        rated = batch.only_marked()
        cells = rated.users, rated.items
        errors = cross_entropy(self.model(*cells), self.feedback.logged.grid[cells])
        weights = self.inverse_chances(rated)
        return (weights * errors).sum() / weights.sum()
