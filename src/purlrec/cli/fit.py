"""`purlrec fit`: from a log to a model file."""

from pathlib import Path
from typing import Annotated

from typer import Option

from purlrec.cli import options
from purlrec.cli.files import check_output, read_log
from purlrec.cli.messages import note, say, say_json
from purlrec.cli.progress import progress_bar
from purlrec.cli.settings import given, parse_settings
from purlrec.cli.summary import summary_lines
from purlrec.errors import InputError
from purlrec.models.registry import DEFAULT_MODEL, MODEL_NAMES, make_model

ModelOutput = Annotated[Path, Option("-o", metavar="MODEL", help="The model file to write.")]
ModelName = Annotated[
    str | None,
    Option(
        "--model",
        metavar="NAME",
        help=f"One of {', '.join(MODEL_NAMES)}. If not given, {DEFAULT_MODEL}.",
    ),
]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting of the --model. Repeatable."),
]


def fit(
    log_file: options.LogFile,
    output: ModelOutput,
    user_col: options.UserColumn = None,
    item_col: options.ItemColumn = None,
    weight_col: options.WeightColumn = None,
    where: options.Where = None,
    users: options.MoreUsers = None,
    items: options.MoreItems = None,
    model_name: ModelName = None,
    assignments: Assignments = None,
    prior: options.Prior = None,
    labels: options.LabelsFile = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    as_json: options.AsJson = False,
) -> None:
    """Learn a model from a log, and save it."""
    if assignments and model_name is None:
        raise InputError(
            f"--set needs --model, as each model has its own settings. Add --model {DEFAULT_MODEL}."
        )
    check_output(output, inputs=[log_file, users, items, labels])
    settings = parse_settings(assignments or []) | given(prior=prior, seed=seed, threads=threads)
    model = make_model(DEFAULT_MODEL if model_name is None else model_name, **settings)
    log = read_log(
        log_file,
        user_col=user_col,
        item_col=item_col,
        weight_col=weight_col,
        where=where,
        users=users,
        items=items,
    )
    with progress_bar() as report:
        model.fit(log, labels=labels, progress=report)
    model.save(output)
    note(f"Wrote {output}.")

    if as_json:
        say_json(model.summary())
    else:
        say("\n".join(summary_lines(model.summary())))
