"""Oracle: ordinary supervised learning, with the negatives that only ratings reveal."""

from torch import Tensor

from baselines.feedback import Batch
from baselines.method import Method
from baselines.pointwise import cross_entropy


class Oracle(Method):
    """The mean cross-entropy of the rated pairs. Users chose what to rate, so it is biased."""

    needs_ratings = True

    def loss(self, batch: Batch) -> Tensor:
        rated = batch.users[: batch.marked], batch.items[: batch.marked]
        return cross_entropy(self.model(*rated), self.feedback.logged.grid[rated]).mean()
