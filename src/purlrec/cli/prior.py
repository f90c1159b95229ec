"""`purlrec prior`: how many true positives a log is missing."""

import purlrec
from purlrec.cli import options
from purlrec.cli.files import read_log
from purlrec.cli.log_options import LogFiles, LogFlags, with_flags
from purlrec.cli.messages import say, say_json
from purlrec.cli.progress import progress_bar
from purlrec.cli.settings import given
from purlrec.models.description import describe_prior, percent


@with_flags
def prior(
    log_files: LogFiles,
    flags: LogFlags,
    labels: options.LabelsFile = None,
    users: options.MoreUsers = None,
    items: options.MoreItems = None,
    seed: options.Seed = None,
    threads: options.Threads = None,
    as_json: options.AsJson = False,
) -> None:
    """Estimate how many true positives a log is missing."""
    log = read_log(log_files, flags, users=users, items=items)
    with progress_bar() as report:
        estimate = purlrec.estimate_prior(
            log, labels=labels, progress=report, **given(seed=seed, threads=threads)
        )
    summary = estimate.summary()
    if as_json:
        warnings = [*log.account.warnings, *estimate.warnings]
        say_json(summary | {"warnings": warnings, "read": log.account.to_json()})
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
