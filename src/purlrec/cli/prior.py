"""`purlrec prior`: how many true positives a log is missing."""

import purlrec
from purlrec.cli import options
from purlrec.cli.files import read_log
from purlrec.cli.messages import say, say_json
from purlrec.cli.progress import progress_bar
from purlrec.cli.settings import given
from purlrec.cli.summary import describe_prior, percent


def prior(
    log_file: options.LogFile,
    labels: options.LabelsFile = None,
    user_col: options.UserColumn = None,
    item_col: options.ItemColumn = None,
    weight_col: options.WeightColumn = None,
    where: options.Where = None,
    users: options.MoreUsers = None,
    items: options.MoreItems = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    as_json: options.AsJson = False,
) -> None:
    """Estimate how many true positives a log is missing."""
    columns = given(user_col=user_col, item_col=item_col, weight_col=weight_col)
    log = read_log(log_file, where=where, users=users, items=items, **columns)
    with progress_bar() as report:
        estimate = purlrec.estimate_prior(
            log, labels=labels, progress=report, **given(seed=seed, threads=threads)
        )
    summary = estimate.summary()
    if as_json:
        say_json(summary | {"warnings": [*log.account.warnings, *estimate.warnings]})
        return
    low, high = (percent(end) for end in estimate.interval)
    fewest, most = (round((end / log.density - 1) * log.positives) for end in estimate.interval)
    say(f"The prior: about {describe_prior(summary)} is truly positive.")
    say(f"Its 90% interval is {low} to {high}. The log itself fills {percent(log.density)}.")
    say(
        f"The label rate: the log shows about {percent(estimate.label_rate)} of the true positives."
    )
    verb = "is" if estimate.missing == 1 else "are"
    say(f"About {estimate.missing:,} {verb} missing ({fewest:,} to {most:,}).")
    say(f"Assumed: {estimate.assumption}")
