"""Neural collaborative filtering."""

import torch
from torch import Tensor, nn


class NeuMF(nn.Module):
    """s = h · [p ⊙ q, MLP([p′, q′])] + b  (He et al. 2017).

    A user has the factors p and p′, and an item q and q′, each of `rank` numbers. The MLP has two
    layers with ReLU, which halve its width from 2·rank to rank and to rank/2.
    """

    def __init__(self, users: int, items: int, rank: int, start_spread: float = 0.01) -> None:
        super().__init__()
        self.rank, narrow = rank, (rank + 1) // 2
        self.user_factors = nn.Embedding(users, 2 * rank)
        self.item_factors = nn.Embedding(items, 2 * rank)
        self.first = nn.Linear(2 * rank, rank)
        self.second = nn.Linear(rank, narrow)
        self.output = nn.Linear(rank + narrow, 1)
        for table in (self.user_factors, self.item_factors):
            nn.init.normal_(table.weight, std=start_spread)

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        """The score of each pair of a row number and a column number."""
        users, items = torch.broadcast_tensors(users, items)
        user, user_input = self.user_factors(users).split(self.rank, dim=-1)
        item, item_input = self.item_factors(items).split(self.rank, dim=-1)
        hidden = self.first(torch.cat([user_input, item_input], dim=-1)).relu()
        hidden = self.second(hidden).relu()
        return self.output(torch.cat([user * item, hidden], dim=-1)).squeeze(-1)
