"""BiasMC and ShiftMC as Spark ML estimators, for logs that one machine cannot hold."""

from purlrec.errors import missing_extra

try:
    import pyspark  # noqa: F401
except ImportError:
    raise missing_extra("Training on Spark", "spark") from None

from purlrec.spark.estimators import BiasMC, ShiftMC
from purlrec.spark.model import CompletionModel

__all__ = ["BiasMC", "CompletionModel", "ShiftMC"]
