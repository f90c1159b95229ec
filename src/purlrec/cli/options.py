"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

LogFile = Annotated[
    Path, Argument(metavar="LOG", help="A row for each positive: CSV, TSV or Parquet.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file that `fit` wrote.")]

UserColumn = Annotated[
    str | None,
    Option("--user-col", metavar="NAME", help="The column of user ids. Guessed if not given."),
]
ItemColumn = Annotated[
    str | None,
    Option("--item-col", metavar="NAME", help="The column of item ids. Guessed if not given."),
]
WeightColumn = Annotated[
    str | None,
    Option("--weight-col", metavar="NAME", help="A column of weights. 0 or less is no positive."),
]
TimeColumn = Annotated[
    str | None,
    Option("--time-col", metavar="NAME", help="A column of ISO dates, or of Unix times."),
]
Where = Annotated[
    str | None,
    Option("--where", metavar="SQL", help='Keep only these rows, as in "rating >= 4".'),
]
MoreUsers = Annotated[
    Path | None,
    Option("--users", metavar="FILE", help="More users for the grid: ids in the first column."),
]
MoreItems = Annotated[
    Path | None,
    Option("--items", metavar="FILE", help="More items for the grid: ids in the first column."),
]
Prior = Annotated[
    float | None,
    Option(
        "--prior",
        metavar="P",
        help="The share of all pairs that are true positives. Estimated if not given.",
    ),
]
LabelsFile = Annotated[
    Path | None,
    Option("--labels", metavar="FILE", help="True answers for random pairs: user, item, label."),
]

Seed = Annotated[
    int | None,
    Option("--seed", metavar="N", min=0, help="The seed of all random choices. 0 if not given."),
]
Threads = Annotated[
    int | None,
    Option("--threads", metavar="N", min=1, help="How many cores to use. All if not given."),
]

ListLength = Annotated[int, Option("-k", metavar="N", min=1, help="The length of each list.")]
MinProbability = Annotated[
    float | None,
    Option("--min-probability", metavar="P", help="Leave out the rows that are less likely."),
]
TableOutput = Annotated[
    Path | None,
    Option(
        "-o",
        metavar="FILE",
        help="Write to a .csv, .tsv, .parquet or .jsonl file, not to standard output.",
    ),
]
AsJson = Annotated[bool, Option("--json", help="Print a summary as one JSON object.")]
