"""`purlrec predict`: the scores of given pairs."""

from pathlib import Path
from typing import Annotated

from typer import Argument

import purlrec
from purlrec.cli import options
from purlrec.cli.files import check_table_output, write_result

PairsFile = Annotated[Path, Argument(metavar="PAIRS", help="A table of users and items.")]


def predict(
    model_file: options.ModelFile,
    pairs: PairsFile,
    users: options.MoreUsers = None,
    items: options.MoreItems = None,
    output: options.TableOutput = None,
) -> None:
    """Score given pairs, in the order given."""
    check_table_output(output, inputs=[model_file, pairs, users, items])
    model = purlrec.load(model_file)
    write_result([model.predict(pairs, new_users=users, new_items=items)], output)
