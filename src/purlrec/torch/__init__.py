"""The PURL risk for any PyTorch model: a loss, a sampler of pairs, and an estimate of the prior."""

from importlib.util import find_spec

from purlrec.errors import missing_extra

if find_spec("torch") is None:
    raise missing_extra("purlrec.torch", "torch")

from purlrec.torch.loss import PULoss

__all__ = ["PULoss"]
