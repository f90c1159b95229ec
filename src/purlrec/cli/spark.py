"""`purlrec fit --spark`: Spark reads the log and trains, and the driver writes the model file."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from purlrec.cli.console import note, progress_bar
from purlrec.cli.log_options import LogFlags
from purlrec.errors import InputError, warn
from purlrec.io.urls import Url, located

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from purlrec.data.report import ReadReport
    from purlrec.models.builtin import CompletionModel
    from purlrec.models.recommender import Recommender
    from purlrec.spark.indexing import IndexedLog

SPARK_MODELS = ("biasmc", "shiftmc")

_DATABASES = ("postgresql", "postgres", "sqlite", "duckdb", "mysql", "mariadb", "mssql", "oracle")
_UNREAD_FLAGS = (
    "time_col",
    "time_format",
    "order_col",
    "basket_col",
    "source_col",
    "event_col",
    "positive",
    "negative",
    "title_col",
    "encoding",
    "sheet",
    "decimal",
    "query",
    "table",
)


def check_spark_flags(model_name: str, flags: LogFlags, others: dict[str, Any]) -> None:
    """Refuse a model or a flag that Spark cannot honour. `others` has `fit`'s own such flags."""
    if model_name not in SPARK_MODELS:
        raise InputError(
            f"--spark trains biasmc and shiftmc, not {model_name}. ShiftMC is PURL's unbiased "
            "risk under the squared loss. Choose one with --model, or leave out --spark."
        )
    if flags.layout not in (None, "pairs"):
        raise InputError(
            f"--layout {flags.layout} does not work with --spark, which reads a row for each pair. "
            "Leave out one of the two."
        )
    for name, value in ({name: getattr(flags, name) for name in _UNREAD_FLAGS} | others).items():
        if value is not None:
            flag = "--" + name.replace("_", "-")
            raise InputError(f"{flag} does not work with --spark. Leave out one of the two.")


def fit_on_spark(
    master: str,
    paths: Sequence[str],
    flags: LogFlags,
    unfitted: "Recommender",
    like: "Recommender | None",
    gate: bool,
) -> "tuple[Recommender, ReadReport]":
    """The fitted model, and how its log was read."""
    from purlrec.data.reading import as_flags
    from purlrec.io.reading_record import reading_of
    from purlrec.io.remembered import options_for
    from purlrec.models.gate import compared, raise_or_warn
    from purlrec.models.log_alarms import log_alarms
    from purlrec.spark import session, training
    from purlrec.spark.tables import to_local_model

    model = cast("CompletionModel", unfitted)
    earlier = None if like is None else model.state_to_reuse(like)
    training.check_solver(model, earlier)
    if gate and not model.probabilities:
        raise InputError("With --spark, --gate needs the calibration's folds. Keep probabilities.")
    if "-" in paths:
        raise InputError("Spark cannot read standard input. Name a file, or leave out --spark.")
    _refuse_databases(paths)
    if kinds := earlier and earlier.reading and earlier.reading.of_kinds():
        raise InputError(
            f"The --like model was read with {as_flags(kinds.options)}, which does not work with "
            "--spark. Leave out one of the two."
        )
    remembered = {}
    if earlier is not None and earlier.reading is not None:
        remembered = options_for(paths, earlier.reading, flags.given(), (*_UNREAD_FLAGS, "layout"))
    if remembered:
        note(f"Options that the model remembers: {as_flags(remembered)}")
        flags = replace(flags, **remembered)
    with session.spark_session(master) as spark:
        indexed = read_on_spark(spark, paths, flags)
        with progress_bar() as report:
            tables = training.train(model, indexed, None, earlier, report, for_export=True)
        try:
            fitted = to_local_model(tables)
        finally:
            tables.release()
    shape = len(fitted.users_), len(fitted.items_)
    account = indexed.account.sized(shape, fitted.state_.interactions.nnz)
    note(account.lines()[-1])
    state = replace(fitted.state_, reading=reading_of(flags.given()))
    if earlier is not None:
        raise_or_warn(alarms := log_alarms(log := state.log(), earlier), gate)
        if not model.probabilities:  # Nothing was measured, which is no fault of the log's.
            earlier = replace(earlier, fits=[])
        state = compared(state, log, earlier, alarms, gate)
    return fitted.with_state(state), replace(account, remembered=remembered)


def _refuse_databases(paths: Sequence[str]) -> None:
    """Any other URL is Hadoop's to open, and its messages would quote a password."""
    from purlrec.io.databases.connecting import is_database

    for path in map(located, paths):
        if path.kind in _DATABASES if isinstance(path, Url) else is_database(path):
            raise InputError(
                f"{path} is a database, which does not work with --spark. Export the table as "
                "Parquet, or leave out --spark."
            )
        if isinstance(path, Url) and path.secrets:
            raise InputError(f"{path}: --spark takes no keys in a URL. Give them to Spark itself.")


def read_on_spark(spark: "SparkSession", paths: Sequence[str], flags: LogFlags) -> "IndexedLog":
    from purlrec.io.columns import choose_columns
    from purlrec.io.options import Hints, ReadOptions
    from purlrec.io.sql import explain_failures
    from purlrec.spark.files import LogFiles
    from purlrec.spark.indexing import index_log
    from purlrec.spark.selection import select_rows

    names = flags.user_col, flags.item_col, flags.weight_col
    overrides = ReadOptions(
        sep=flags.sep, header=flags.header, skip_bad_rows=flags.skip_bad_rows, layout=flags.layout
    )
    hints = Hints.of_log(overrides, *names)
    files = LogFiles(spark, list(map(os.path.expanduser, paths)), hints)
    with closing(files.table.engine), explain_failures(files.table.name):
        columns = choose_columns(files.table, *names)
        indexed = index_log(select_rows(files, columns, flags.where or []))
    for message in indexed.account.warnings:
        warn(message)
    for line in indexed.account.lines():
        note(line)
    return indexed
