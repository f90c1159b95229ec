"""What the Spark benchmarks share."""

import os
import sys
import warnings
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from purlrec.kernels.pool import even_blocks

HOST = "127.0.0.1"
_FILES = 4


@contextmanager
def session(master="local[2]", settings=None):
    os.environ.update(SPARK_LOCAL_IP=HOST, PYSPARK_PYTHON=sys.executable)
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    usual = {
        "spark.driver.host": HOST,
        "spark.driver.bindAddress": HOST,
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
    }
    spark = SparkSession.builder.master(master).config(map=usual | (settings or {})).getOrCreate()
    try:
        yield spark
    finally:
        spark.stop()


def write_log(matrix, folder):
    """A folder of Parquet files, with row and column numbers as 32-bit ids, which ALS needs."""
    folder.mkdir()
    cells = matrix.tocoo()
    table = pa.table({"user": cells.row.astype("int32"), "item": cells.col.astype("int32")})
    for number, rows in enumerate(even_blocks(len(table), -(-len(table) // _FILES))):
        pq.write_table(table[rows], folder / f"part-{number}.parquet")
