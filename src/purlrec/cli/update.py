"""`purlrec update`: new rows into a model, with no refit."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import purlrec
from purlrec.cli import options
from purlrec.cli.files import check_output, read_log
from purlrec.cli.log_options import LogFlags, with_flags
from purlrec.cli.messages import note, say, say_json
from purlrec.cli.settings import given
from purlrec.models.description import labelled

NewRows = Annotated[
    list[Path] | None,
    Argument(metavar="[LOG]...", help="The new rows. None are needed with --users or --items."),
]
NewModel = Annotated[
    Path, Option("-o", metavar="MODEL", help="The model file to write. It may be the old one.")
]


@with_flags
def update(
    model_file: options.ModelFile,
    log_files: NewRows = None,
    *,
    output: NewModel,
    flags: LogFlags,
    users: options.MoreUsers = None,
    items: options.MoreItems = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    as_json: options.AsJson = False,
) -> None:
    """Add new rows, users and items to a model."""
    check_output(output, inputs=[*(log_files or ()), users, items])
    model = purlrec.load(model_file).set_params(**given(seed=seed, threads=threads))
    before, log = model.summary(), read_log(log_files, flags) if log_files else None
    after = model.update(log, users=users, items=items).summary()
    model.save(output)
    note(f"Wrote {output}.")

    added = {name: after[name] - before[name] for name in ("positives", "users", "items")}
    if as_json:
        say_json(after | {"added": added, "read": log and log.account.to_json()})
        return
    for name, count in added.items():
        say(labelled(name.capitalize(), f"{after[name]:,} ({count:,} new)"))
    if after["clock"]:
        say(labelled("Clock", f"{after['clock']} UTC"))
