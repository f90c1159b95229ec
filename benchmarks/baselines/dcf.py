"""DCF: double correction of noisy positives. A reconstruction.

The PURL paper cites no source for it. We take it to be He et al. 2024, and keep that paper's idea
of damped losses averaged over epochs. The schedule and the shares below are ours.
"""

from collections import deque
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import softplus

from baselines.feedback import Batch, Feedback
from baselines.method import Method, Phase, Settings
from baselines.pointwise import cross_entropy

_EPOCHS_AVERAGED = 3
_EPOCHS_TO_FULL_RATE = 10
_RELABELLED_SHARE = 0.2


class DCF(Method):
    """Cross-entropy, with positives and blank cells weighing the same in all, less the noise.

    Noise is the `drop_rate` of positives with the highest recent mean of log(1 + ℓ + ℓ²/2). The
    worst fifth of those are not dropped, but become negatives.
    """

    backbones = ("mf",)
    is_reconstruction = True
    choices = Method.choices | {"drop_rate": (0.05, 0.01, 0.2)}

    def __init__(self, feedback: Feedback, settings: Settings, seed: int) -> None:
        super().__init__(feedback, settings, seed)
        self._recent_losses: deque[Tensor] = deque(maxlen=_EPOCHS_AVERAGED)
        self._epochs = 0
        self._labels = feedback.logged.grid.clone()
        self._is_kept = torch.ones_like(self._labels)

    def loss(self, batch: Batch) -> Tensor:
        cells = batch.users, batch.items
        terms = self._is_kept[cells] * cross_entropy(self.model(*cells), self._labels[cells])
        return terms[: batch.marked].mean() + batch.grid_mean((1 - batch.marks) * terms)

    def phases(self) -> Iterator[Phase]:
        yield from super().phases()
        self.correct()

    @torch.no_grad()
    def correct(self) -> None:
        """Decide afresh, at the end of an epoch, which positives to drop and which to relabel."""
        self._epochs += 1
        users, items = self.feedback.logged.pairs
        losses = softplus(-self.model(users, items))
        self._recent_losses.append(torch.log1p(losses + losses**2 / 2))
        worst_first = sum(self._recent_losses).argsort(descending=True)
        places = worst_first.argsort()
        rate = self.settings["drop_rate"] * min(1, self._epochs / _EPOCHS_TO_FULL_RATE)
        suspects = round(rate * len(users))
        is_relabelled = places < round(_RELABELLED_SHARE * suspects)
        self._labels[users, items] = (~is_relabelled).float()
        self._is_kept[users, items] = (is_relabelled | (places >= suspects)).float()
