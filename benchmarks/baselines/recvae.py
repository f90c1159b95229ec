"""RecVAE: a variational autoencoder of each user's row (Shenbin et al. 2020)."""

import math
from collections.abc import Iterator
from copy import deepcopy
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from baselines.feedback import Feedback
from baselines.method import Method, Phase, Settings

_LAYERS = 5
_WIDTH_PER_RANK = 3
_USERS_PER_BATCH = 256
_ENCODER_PASSES = 3
# The prior mixes N(0, 1), the previous encoder's posterior and a very wide Gaussian.
_PRIOR_SHARES = (3 / 20, 3 / 4, 1 / 10)
_WIDE_LOG_VARIANCE = 10.0


class Encoder(nn.Module):
    """Each layer also adds the outputs of all the layers before it."""

    def __init__(self, items: int, rank: int) -> None:
        super().__init__()
        width = _WIDTH_PER_RANK * rank
        inputs = [items] + [width] * (_LAYERS - 1)
        self.layers = nn.ModuleList(nn.Linear(size, width) for size in inputs)
        self.norms = nn.ModuleList(nn.LayerNorm(width, eps=0.1) for _ in inputs)
        self.head = nn.Linear(width, 2 * rank)

    def forward(self, rows: Tensor, dropout: float = 0.0) -> tuple[Tensor, ...]:
        """The mean and the log variance of each row's code."""
        hidden, earlier = functional.dropout(functional.normalize(rows), dropout), 0
        for layer, norm in zip(self.layers, self.norms, strict=True):
            hidden = norm(functional.silu(layer(hidden) + earlier))
            earlier = earlier + hidden
        return self.head(hidden).chunk(2, dim=1)


class RecVAE(Method):
    """−Σ_i y_i log softmax(decoder(z))_i + kl_weight · Σ_i y_i · (log q(z | y) − log prior(z)).

    The encoder takes three passes with dropout for each of the decoder's, which has none.
    """

    backbones = ("mf",)
    choices: ClassVar[dict[str, tuple]] = {
        "kl_weight": (0.005, 0.002, 0.015, 0.05, 0.15, 0.5),
        "learning_rate": (0.002, 0.0005, 0.005),
        "rank": (32, 8, 64),
        "dropout": (0.5, 0.25, 0.75),
    }

    def __init__(self, feedback: Feedback, settings: Settings, seed: int) -> None:
        super().__init__(feedback, settings, seed)
        self.previous = deepcopy(self.model).requires_grad_(False)
        self.decoder = nn.Linear(settings["rank"], feedback.shape[1]).to(feedback.device)
        self.decoder_optimiser = self.new_optimiser(self.decoder)

    def new_model(self) -> nn.Module:
        return Encoder(self.feedback.shape[1], self.settings["rank"]).to(self.feedback.device)

    def phases(self) -> Iterator[Phase]:
        noisy_loss = partial(self.loss, dropout=self.settings["dropout"])
        for _ in range(_ENCODER_PASSES):
            yield Phase(self.optimiser, self._shuffled_rows(), noisy_loss)
        self.previous.load_state_dict(self.model.state_dict())
        yield Phase(self.decoder_optimiser, self._shuffled_rows(), self.loss)

    def loss(self, rows: Tensor, dropout: float = 0.0) -> Tensor:
        mean, log_variance = self.model(rows, dropout)
        codes = mean + torch.randn_like(mean) * (log_variance / 2).exp()
        likelihood = (rows * self.decoder(codes).log_softmax(dim=1)).sum(dim=1)
        divergence = _log_normal(codes, mean, log_variance) - self._log_prior(codes, rows)
        weights = self.settings["kl_weight"] * rows.sum(dim=1)
        return (weights * divergence.sum(dim=1) - likelihood).mean()

    @torch.no_grad()
    def scores(self) -> Tensor:
        return self.decoder(self.model(self.feedback.logged.grid)[0])

    def _log_prior(self, codes: Tensor, rows: Tensor) -> Tensor:
        zero = codes.new_zeros(())
        parts = (zero, zero), self.previous(rows), (zero, zero + _WIDE_LOG_VARIANCE)
        shares = zip(_PRIOR_SHARES, parts, strict=True)
        return torch.stack([math.log(s) + _log_normal(codes, *p) for s, p in shares]).logsumexp(0)

    def _shuffled_rows(self) -> Iterator[Tensor]:
        order = torch.randperm(self.feedback.shape[0], device=self.feedback.device)
        return (self.feedback.logged.grid[users] for users in order.split(_USERS_PER_BATCH))


def _log_normal(values: Tensor, mean: Tensor, log_variance: Tensor) -> Tensor:
    return -(log_variance + math.log(2 * math.pi) + (values - mean) ** 2 / log_variance.exp()) / 2
