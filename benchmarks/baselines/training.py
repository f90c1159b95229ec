"""The one training loop, and stopping it by validation."""

from collections.abc import Callable

from torch import Tensor

from baselines.method import Method

_EPOCHS_PER_CHECK = 3
_PATIENCE = 5


def train(method: Method, epochs: int) -> Method:
    for _ in range(epochs):
        for optimiser, batches, loss in method.phases():
            stepped = [weight for group in optimiser.param_groups for weight in group["params"]]
            for batch in batches:
                optimiser.zero_grad()
                loss(batch).backward(inputs=stepped)
                optimiser.step()
    return method


def train_while_gaining(
    method: Method, judge: Callable[[Tensor], float], most_epochs: int
) -> tuple[float, int]:
    """The best that `judge` thought of the scores, and after how many epochs."""
    best, best_epochs = -1.0, 0
    for epochs in range(_EPOCHS_PER_CHECK, most_epochs + 1, _EPOCHS_PER_CHECK):
        merit = judge(train(method, _EPOCHS_PER_CHECK).scores())
        if merit > best:
            best, best_epochs = merit, epochs
        elif epochs - best_epochs >= _PATIENCE * _EPOCHS_PER_CHECK:
            break
    return best, best_epochs
