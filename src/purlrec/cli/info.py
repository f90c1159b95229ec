"""`purlrec info`: what a model file holds."""

import purlrec
from purlrec.cli import options
from purlrec.cli.messages import say, say_json
from purlrec.models.description import labelled, summary_lines


def info(model_file: options.ModelFile, as_json: options.AsJson = False) -> None:
    """Show what a model file holds."""
    summary = purlrec.load(model_file).summary()
    if as_json:
        say_json(summary)
        return
    say("\n".join(summary_lines(summary)))
    for warning in summary["warnings"]:
        say(labelled("Warning", warning))
