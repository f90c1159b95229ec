"""The one training loop, and stopping it by validation."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor

from baselines.method import Method

_EPOCHS_PER_CHECK = 3
_PATIENCE = 5


class Best(NamedTuple):
    merit: float
    epochs: int
    scores: Tensor


def train(method: Method, epochs: int) -> Method:
    for _ in range(epochs):
        for optimiser, batches, loss in method.phases():
            stepped = [weight for group in optimiser.param_groups for weight in group["params"]]
            for batch in batches:
                optimiser.zero_grad()
                loss(batch).backward(inputs=stepped)
                optimiser.step()
    return method


def train_while_gaining(method: Method, judge: Callable[[Tensor], float], most_epochs: int) -> Best:
    """The scores at the check that `judge` thought best."""
    best = None
    for epochs in range(_EPOCHS_PER_CHECK, most_epochs + 1, _EPOCHS_PER_CHECK):
        scores = train(method, _EPOCHS_PER_CHECK).scores()
        merit = judge(scores)
        if best is None or merit > best.merit:
            best = Best(merit, epochs, scores)
        elif epochs - best.epochs >= _PATIENCE * _EPOCHS_PER_CHECK:
            break
    return best
