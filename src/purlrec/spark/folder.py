"""A saved model: Spark ML's `metadata`, and the Parquet folders `users`, `items` and `rest`."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, cast

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.ml.param import Params
from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter, MLReader, MLWriter
from pyspark.sql.types import StructType

from purlrec.errors import InputError
from purlrec.models.completion_model import CompletionModel
from purlrec.models.loading import load
from purlrec.spark.tables import Tables


class FolderWriter(MLWriter):
    def __init__(self, model: Params, tables: Tables) -> None:
        super().__init__()
        self._model, self._tables = model, tables

    def save(self, path: str) -> None:
        path = str(path)
        if self.shouldOverwrite and self._reads_from(path):
            raise InputError(f"{path}: the model is read from this folder. Save it to another.")
        super().save(path)

    def saveImpl(self, path: str) -> None:
        spark, tables = self.sparkSession, self._tables
        tables.users.write.parquet(f"{path}/users")
        tables.items.write.parquet(f"{path}/items")
        # The rest is an ordinary model file, with its format version and its checksum.
        with TemporaryDirectory() as scratch:
            tables.shell.save(file := Path(scratch, "rest.purl"))
            rest = pa.table({"model_file": [file.read_bytes()]})
        spark.createDataFrame(rest).coalesce(1).write.parquet(f"{path}/rest")
        # Written last, so that a folder which is cut short does not load.
        types = {"idTypes": tables.id_types.jsonValue()}
        DefaultParamsWriter.saveMetadata(self._model, path, spark, types)

    def _reads_from(self, path: str) -> bool:
        """Spark empties a folder before it writes there, which would lose a loaded model."""
        if self._tables.kept:
            return False
        try:
            there = self.sparkSession.read.parquet(f"{path}/users").inputFiles()
        except AnalysisException:
            return False
        return not set(there).isdisjoint(self._tables.users.inputFiles())


class FolderReader(MLReader):
    def __init__(self, make_model: Callable[[Tables], Any]) -> None:
        super().__init__()
        self._make_model = make_model

    def load(self, path: str) -> Any:
        spark = self.sparkSession
        try:
            metadata = DefaultParamsReader.loadMetadata(str(path), spark)
            id_types = StructType.fromJson(metadata["idTypes"])
            users, items, rest = (
                spark.read.parquet(f"{path}/{name}") for name in ("users", "items", "rest")
            )
        except (AnalysisException, KeyError):
            raise InputError(
                f"{path} is not a folder that a purlrec.spark model was saved to. Check the path. "
                "A model file opens with purlrec.load."
            ) from None
        with TemporaryDirectory() as scratch:
            (file := Path(scratch, "rest.purl")).write_bytes(rest.collect()[0].model_file)
            shell = cast(CompletionModel, load(file))
        model = self._make_model(Tables(shell, users, items, id_types))
        model._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(model, metadata)
        return model
