"""What a method tells the training loop: its models, and the passes that make up an epoch."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from baselines.backbones import BACKBONES, score_grid
from baselines.feedback import Batch, Feedback, Marks

Settings = dict[str, Any]


class Phase(NamedTuple):
    """One pass, in which `optimiser` takes a step down `loss` for each batch."""

    optimiser: torch.optim.Optimizer
    batches: Iterable[Any]
    loss: Callable[[Any], Tensor]


class Method:
    """A backbone under some loss. A baseline adds that loss, and any settings of its own.

    Every loss is a sum over the grid divided by the number of pairs that the method learns from,
    and so is penalty · ½‖embeddings‖². That keeps one range of penalties right for them all.
    """

    backbones: ClassVar[tuple[str, ...]] = ("mf", "ncf")
    needs_ratings: ClassVar[bool] = False
    is_reconstruction: ClassVar[bool] = False
    choices: ClassVar[dict[str, tuple]] = {
        "penalty": (3, 0.1, 0.3, 1, 10, 30, 100, 300),
        "learning_rate": (0.01, 0.005, 0.05),
        "rank": (32, 8, 16),
    }
    """The values to search, a setting at a time. The search starts from the first of each."""

    def __init__(self, feedback: Feedback, settings: Settings, seed: int) -> None:
        torch.manual_seed(seed)
        self.feedback, self.settings = feedback, settings
        self.batches = self.examples.batches(settings["batch_size"], seed)
        self.model = self.new_model()
        self.optimiser = self.new_optimiser(self.model, settings.get("penalty", 0))

    @classmethod
    def first_settings(cls) -> Settings:
        return {name: values[0] for name, values in cls.choices.items()}

    @property
    def examples(self) -> Marks:
        """The pairs that an epoch passes over."""
        return self.feedback.rated if self.needs_ratings else self.feedback.logged

    def loss(self, batch: Batch) -> Tensor:
        raise NotImplementedError

    def phases(self) -> Iterator[Phase]:
        """One epoch. The loop finishes each phase before it asks for the next."""
        yield Phase(self.optimiser, self.batches, self.loss)

    @torch.no_grad()
    def scores(self) -> Tensor:
        """Users × items."""
        return score_grid(self.model)

    def new_model(self) -> nn.Module:
        make = BACKBONES[self.settings["backbone"]]
        return make(*self.feedback.shape, self.settings["rank"]).to(self.feedback.device)

    def new_optimiser(self, model: nn.Module, penalty: float = 0) -> torch.optim.Optimizer:
        """Adam, with the penalty on the embeddings alone."""
        embeddings = [part.weight for part in model.modules() if isinstance(part, nn.Embedding)]
        others = [p for p in model.parameters() if not any(p is e for e in embeddings)]
        decay = penalty / self.examples.count
        groups = [{"params": embeddings, "weight_decay": decay}, {"params": others}]
        return torch.optim.Adam(groups, lr=self.settings["learning_rate"], fused=True)
