"""UIDR: user- and item-balanced doubly robust learning (Li et al. 2024). A reconstruction.

It is written from that paper's abstract alone, so every formula here is our reading of it.
"""

from collections.abc import Iterator

from torch import Tensor

from baselines.doubly_robust import DoublyRobust
from baselines.feedback import Batch
from baselines.method import Phase


class UIDR(DoublyRobust):
    """Doubly robust, with p learned so that o/p averages 1 in each row and in each column.

    An imputed loss that is off by one constant for each user and each item then adds no bias.
    """

    is_reconstruction = True
    choices = DoublyRobust.choices | {"constraint_weight": (1, 0.01, 100)}

    def propensity_phases(self) -> Iterator[Phase]:
        yield Phase(self.chances_optimiser, self.batches, self.propensity_loss)

    def propensity_loss(self, batch: Batch) -> Tensor:
        # From every rated pair: a batch holds too few of each user's to judge the balance by.
        users, items = self.feedback.rated.pairs
        inverses = 1 / self.chances(users, items)
        height, width = self.feedback.shape
        row_means = inverses.new_zeros(height).index_add(0, users, inverses) / width
        column_means = inverses.new_zeros(width).index_add(0, items, inverses) / height
        imbalance = ((row_means - 1) ** 2).mean() + ((column_means - 1) ** 2).mean()
        return self.chances.misfit(batch) + self.settings["constraint_weight"] * imbalance
