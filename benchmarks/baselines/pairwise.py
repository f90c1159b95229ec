"""Methods that rank a user's logged item i above another item j."""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from baselines.feedback import Batch
from baselines.method import Method


class Pairwise(Method):
    """The mean of weight · softplus(s_j − s_i), over the logged (user, i) and every item j."""

    def weights(self, users: Tensor, items: Tensor, rivals: Tensor) -> Tensor:
        """The three broadcast against each other."""
        raise NotImplementedError

    def loss(self, batch: Batch) -> Tensor:
        # As many rivals as the batch has blank cells, so that every method scores as many pairs.
        shape = batch.marked, max(1, len(batch.users) // batch.marked - 1)
        rivals = torch.randint(self.feedback.shape[1], shape, device=self.feedback.device)
        return self.ranking_loss(batch.users[: batch.marked], batch.items[: batch.marked], rivals)

    def ranking_loss(self, users: Tensor, items: Tensor, rivals: Tensor) -> Tensor:
        """`rivals` has a row of items for each logged pair."""
        users, items = users[:, None], items[:, None]
        scores = self.model(users, torch.hstack([items, rivals]))
        losses = softplus(scores[:, 1:] - scores[:, :1])
        return (self.weights(users, items, rivals) * losses).mean()
