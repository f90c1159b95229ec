"""Python's workers on the executors, and how a DataFrame's rows reach them."""

import gc
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from typing import TypeAlias

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import BinaryType, StructField, StructType

Batches: TypeAlias = Iterator[pa.RecordBatch]

PACKED = StructType([StructField("block", BinaryType())])
"""Between a DataFrame and an RDD, Spark goes row by row. So a whole block goes as one row."""


def map_batches(
    frame: DataFrame, work: Callable[[Batches], Batches], schema: StructType
) -> DataFrame:
    def task(batches: Batches) -> Batches:
        yield from work(batches)
        end_task()

    with warnings.catch_warnings():
        # That is about its conversions to pandas, of which there are none here.
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        return frame.mapInArrow(task, schema)


def end_task() -> None:
    """Spark collects a worker's garbage after each task. With Numba and pandas loaded that takes
    longer than a small task does, so their objects are set aside whenever more was imported."""
    _freeze(len(sys.modules))


@cache
def _freeze(modules: int) -> None:
    gc.collect()
    gc.freeze()
