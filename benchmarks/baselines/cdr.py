"""CDR: conservative doubly robust learning (Song et al. 2023). A reconstruction.

The filter is the published one. Reading the spread off the imputed label, with one set of dropout
masks for a whole batch, is ours.
"""

import torch
from torch import Tensor
from torch.nn.functional import dropout

from baselines.doubly_robust import DoublyRobust

_DRAWS = 10
_DROPOUT = 0.5


class CDR(DoublyRobust):
    """Doubly robust, but ê is 0 unless its spread / mean under dropout is below `threshold`."""

    is_reconstruction = True
    choices = DoublyRobust.choices | {"threshold": (0.3, 0.1, 1.0)}

    @torch.no_grad()
    def trust(self, users: Tensor, items: Tensor) -> Tensor:
        products = self.imputer.user_factors(users) * self.imputer.item_factors(items)
        masks = dropout(products.new_ones(products.shape[1], _DRAWS), _DROPOUT)
        guesses = (products @ masks).sigmoid()
        return guesses.std(dim=1) < self.settings["threshold"] * guesses.mean(dim=1)
