"""`purlrec sample`: pairs worth labelling."""

from typing import Annotated

from typer import Option

import purlrec
from purlrec.cli import options
from purlrec.cli.files import check_table_output, write_result
from purlrec.cli.messages import note
from purlrec.cli.settings import given


def sample(
    model_file: options.ModelFile,
    n: Annotated[int, Option("-n", metavar="N", min=1, help="How many pairs.")] = 2000,
    seed: options.Seed = None,
    output: options.TableOutput = None,
) -> None:
    """Choose unlogged pairs to label, which correct the prior and the probabilities."""
    check_table_output(output, inputs=[model_file])
    write_result([purlrec.load(model_file).sample(n, **given(seed=seed))], output)
    note("Add a column `label` of 1 or 0, keep the weights, and pass the file as --labels.")
