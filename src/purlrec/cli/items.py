"""`purlrec similar`, `audience` and `explain`: questions about items."""

from typing import Annotated

from typer import Argument, Option

import purlrec
from purlrec.cli import options
from purlrec.cli.files import check_table_output, write_result
from purlrec.cli.messages import note

Items = Annotated[list[str], Argument(metavar="ITEM...", help="The ids of one or more items.")]
IncludeSeen = Annotated[
    bool | None,
    Option(
        "--include-seen/--exclude-seen",
        help="Whether users who have the item may be listed. If not given, only after --repeats.",
    ),
]


def similar(
    model_file: options.ModelFile,
    items: Items,
    k: options.ListLength = 10,
    output: options.TableOutput = None,
) -> None:
    """List the items most like each given one."""
    check_table_output(output, inputs=[model_file])
    write_result([purlrec.load(model_file).similar(items, k)], output)


def audience(
    model_file: options.ModelFile,
    items: Items,
    k: options.ListLength = 10,
    include_seen: IncludeSeen = None,
    output: options.TableOutput = None,
) -> None:
    """List the users most likely to want each given item."""
    check_table_output(output, inputs=[model_file])
    write_result([purlrec.load(model_file).audience(items, k, include_seen=include_seen)], output)


def explain(
    model_file: options.ModelFile,
    user: Annotated[str, Argument(metavar="USER")],
    item: Annotated[str, Argument(metavar="ITEM")],
    output: options.TableOutput = None,
) -> None:
    """Show which of a user's logged items an item's score comes from."""
    check_table_output(output, inputs=[model_file])
    reasons = purlrec.load(model_file).explain(user, item)
    write_result([reasons], output)
    if reasons.empty:
        note("The score is 0: none of the user's items speaks for this one, or against it.")
        return
    doubt = "" if reasons["exact"].all() else " For this model they are an approximation."
    note(f"The shares add up to the score, {reasons['share'].sum():.4g}.{doubt}")
