"""The table of commands."""

from typing import Annotated

import typer

from purlrec.cli.cluster import cluster
from purlrec.cli.demo import demo
from purlrec.cli.evaluate import evaluate
from purlrec.cli.fit import fit
from purlrec.cli.info import info
from purlrec.cli.items import audience, explain, similar
from purlrec.cli.links import links
from purlrec.cli.predict import predict
from purlrec.cli.prior import prior
from purlrec.cli.recommend import recommend
from purlrec.cli.sample import sample
from purlrec.cli.serve import serve
from purlrec.cli.update import update

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    # Plain help and errors: Rich would read square brackets in the user's text as markup.
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
_COMMANDS = (
    *(demo, fit, recommend, predict, prior, sample, evaluate),
    *(similar, audience, explain, update, links, cluster, info, serve),
)
for command in _COMMANDS:
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"purlrec {version('purlrec')}")
        raise typer.Exit


@app.callback()
def _purlrec(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Recommendations from a log that holds only positives: purchases, plays, friendships."""
