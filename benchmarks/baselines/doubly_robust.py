"""What CDR, SDR and UIDR share: a model that imputes the loss of the pairs that nobody rated.

o marks a rated pair, p is the chance of that, e is the pair's cross-entropy and ê its imputed one.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from baselines.feedback import Batch, Feedback
from baselines.method import Method, Phase, Settings
from baselines.pointwise import cross_entropy


class RatingChances(nn.Module):
    """p = σ(the user's term + the item's term). It starts as the PURL paper's heuristic.

    That is in proportion to the root of the item's number of ratings, and is scaled here so that
    the rated pairs, each counted 1/p times, are as many as the grid's cells.
    """

    def __init__(self, rated: Tensor) -> None:
        super().__init__()
        roots = rated.sum(dim=0).clamp(min=1).sqrt()
        chances = roots * (rated / roots).mean()
        self.user_terms = nn.Parameter(rated.new_zeros(len(rated)))
        self.item_terms = nn.Parameter(chances.logit(eps=1e-4))

    def logits(self, users: Tensor, items: Tensor) -> Tensor:
        return self.user_terms[users] + self.item_terms[items]

    def forward(self, users: Tensor, items: Tensor) -> Tensor:
        return self.logits(users, items).sigmoid()

    def misfit(self, batch: Batch) -> Tensor:
        """The mean over the grid of the cross-entropy between p and o."""
        return batch.grid_mean(cross_entropy(self.logits(batch.users, batch.items), batch.marks))


class DoublyRobust(Method):
    """The mean over all cells of ê + o(e − ê)/p. It is unbiased if either p or ê is right."""

    backbones = ("mf",)
    needs_ratings = True
    choices = Method.choices | {"imputer_penalty": (1, 0.1, 10)}

    def __init__(self, feedback: Feedback, settings: Settings, seed: int) -> None:
        super().__init__(feedback, settings, seed)
        self.imputer = self.new_model()
        self.imputer_optimiser = self.new_optimiser(self.imputer, settings["imputer_penalty"])
        self.chances = RatingChances(feedback.rated.grid)
        self.chances_optimiser = self.new_optimiser(self.chances)

    def phases(self) -> Iterator[Phase]:
        yield Phase(self.imputer_optimiser, self.batches, self.imputation_loss)
        yield from self.propensity_phases()
        yield from super().phases()

    def propensity_phases(self) -> Iterator[Phase]:
        yield from ()

    def loss(self, batch: Batch) -> Tensor:
        errors, imputed = self.errors(batch.users, batch.items)
        imputed = imputed * self.trust(batch.users, batch.items)
        return batch.grid_mean(imputed + self.inverse_chances(batch) * (errors - imputed))

    def trust(self, users: Tensor, items: Tensor) -> Tensor | float:
        """Which imputed losses to use."""
        return 1.0

    def imputation_loss(self, batch: Batch) -> Tensor:
        """The mean over all cells of o(e − ê)²/p."""
        rated = batch.only_marked()
        errors, imputed = self.errors(rated.users, rated.items)
        return rated.grid_mean(self.inverse_chances(rated) * (errors - imputed) ** 2)

    def errors(self, users: Tensor, items: Tensor) -> tuple[Tensor, Tensor]:
        """e, which means nothing where o is 0, and ê: the loss against the imputer's label."""
        scores = self.model(users, items)
        labels, guesses = self.feedback.logged.grid[users, items], self.imputer(users, items)
        return cross_entropy(scores, labels), cross_entropy(scores, torch.sigmoid(guesses))

    def inverse_chances(self, batch: Batch) -> Tensor:
        """o/p."""
        return batch.marks / self.chances(batch.users, batch.items)
