"""The PURL risk for any PyTorch model: a loss, a sampler of pairs, and an estimate of the prior."""

from purlrec.errors import missing_extra

try:
    import torch  # noqa: F401
except ImportError:
    raise missing_extra("Training with PyTorch", "torch") from None

from purlrec.torch.loss import PULoss
from purlrec.torch.progressive import ProgressivePrior
from purlrec.torch.sampler import PairSampler

__all__ = ["PULoss", "PairSampler", "ProgressivePrior"]
