"""`purlrec recommend`, `predict`, `similar` and `audience`: tables from a model."""

from collections.abc import Generator, Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import purlrec
from purlrec.cli import options, rule_options
from purlrec.cli.console import note, progress_bar
from purlrec.cli.files import check_table_output, write_result
from purlrec.cli.forecast import Forecast
from purlrec.cli.log_options import LogFlags, with_flags
from purlrec.cli.start import keep_pandas_from_arrow
from purlrec.errors import InputError
from purlrec.io.urls import Url, located

if TYPE_CHECKING:
    import pyarrow as pa

NamedUsers = Annotated[
    list[str] | None,
    Argument(metavar="[USER]...", help="Whom to list. Every user if none is named."),
]
UsersFile = Annotated[
    Path | None, Option("--for", metavar="FILE", help="Whom to list: a table of user ids.")
]
Allow = Annotated[
    list[Path] | None,
    Option(
        "--allow",
        metavar="FILE",
        help="List only these items, or these user,item pairs. If repeated, each must allow one.",
    ),
]
Deny = Annotated[
    list[Path] | None,
    Option(
        "--deny",
        metavar="FILE",
        help="Never list these items, or these user,item pairs. Repeatable.",
    ),
]
IncludeSeen = Annotated[
    bool | None,
    Option(
        "--include-seen/--exclude-seen",
        help="Whether a user's logged items may be listed. If not given, only after --repeats.",
    ),
]
History = Annotated[
    Path | None,
    Option("--history", metavar="LOG", help="List for this log's users, from its rows alone."),
]
Session = Annotated[
    Path | None,
    Option("--session", metavar="LOG", help="Put these rows on top of each user's stored history."),
]
Because = Annotated[
    bool, Option("--because", help="Add a column with the logged item that counts most.")
]
Together = Annotated[
    bool,
    Option("--together", help="Rank by shared baskets, and add the columns confidence and lift."),
]
PairsFile = Annotated[Path, Argument(metavar="PAIRS", help="A table of users and items.")]
Items = Annotated[list[str], Argument(metavar="ITEM...", help="The ids of one or more items.")]
SomeItems = Annotated[
    list[str] | None,
    Argument(metavar="[ITEM]...", help="The ids of some items. Every item if none is named."),
]
AllowSimilar = Annotated[
    list[Path] | None,
    Option("--allow", metavar="FILE", help="Only these items, or item,similar pairs. Repeatable."),
]
DenySimilar = Annotated[
    list[Path] | None,
    Option("--deny", metavar="FILE", help="Never these items, or item,similar pairs. Repeatable."),
]
AllowUsers = Annotated[
    list[Path] | None,
    Option("--allow", metavar="FILE", help="Only these users, or user,item pairs. Repeatable."),
]
DenyUsers = Annotated[
    list[Path] | None,
    Option("--deny", metavar="FILE", help="Never these users, or user,item pairs. Repeatable."),
]
IncludeOwners = Annotated[
    bool | None,
    Option(
        "--include-seen/--exclude-seen",
        help="Whether users who have the item may be listed. If not given, only after --repeats.",
    ),
]


@with_flags
def recommend(
    model_file: options.ModelFile,
    named_users: NamedUsers = None,
    k: options.ListLength = 10,
    users_file: UsersFile = None,
    allow: Allow = None,
    deny: Deny = None,
    include_seen: IncludeSeen = None,
    min_probability: options.MinProbability = None,
    users_table: options.MoreUsers = None,
    items_table: options.MoreItems = None,
    output: options.TableOutput = None,
    history_file: History = None,
    session_file: Session = None,
    because: Because = False,
    catalog: rule_options.Catalog = None,
    only: rule_options.Only = None,
    max_per: rule_options.MaxPer = None,
    diversity: rule_options.Diversity = None,
    value: rule_options.Value = None,
    capacity: rule_options.Capacity = None,
    *,
    flags: LogFlags,
) -> None:
    """List the best items for each user."""
    if named_users and users_file is not None:
        raise InputError("Users are named both as arguments and by --for. Use one or the other.")
    if history_file is None and session_file is None and flags.given():
        flag = "--" + next(iter(flags.given())).replace("_", "-")
        raise InputError(
            f"{flag} says how to read --history or --session, and neither is given. Leave it out."
            + " To name another table, add ?table=NAME to its URL." * (flag == "--table")
        )
    logs = history_file, session_file
    tables = users_file, *(allow or ()), *(deny or ()), users_table, items_table, catalog, *logs
    check_table_output(output, inputs=[model_file, *tables])
    model = purlrec.load(model_file)
    _refuse_passwords(named_users or [], model)
    model = model.with_state(model.state_, frame_kind="pyarrow")
    if not any([*tables, only, max_per, value, capacity]):
        keep_pandas_from_arrow()
    users: Any = named_users or None
    if users_file is not None:
        from purlrec.io.side_tables import read_ids

        users = read_ids(users_file)
    history = None if history_file is None else _read_history(history_file, flags, model, False)
    session = None if session_file is None else _read_history(session_file, flags, model, True)
    blocks = model.recommend_blocks(
        users,
        k,
        allow=allow or None,
        deny=deny or None,
        include_seen=include_seen,
        min_probability=min_probability,
        history=history,
        session=session,
        new_users=users_table,
        new_items=items_table,
        because=because,
        catalog=catalog,
        only=only,
        max_per=max_per,
        diversity=diversity,
        value=value,
        capacity=capacity,
    )
    forecast = None if value is None and capacity is None else Forecast(model.state_)
    if forecast is not None:
        blocks = forecast.adding_up(blocks)
    if output is None:
        # No bar: it would be drawn through the rows on the same screen.
        write_result(blocks, output)
    else:
        given = history or session
        everyone = model.users_ if given is None else given.users
        total = len(everyone if users is None else users)
        with closing(_with_progress(blocks, total)) as counted_blocks:
            write_result(counted_blocks, output)
    if forecast is not None:
        forecast.print()


def _refuse_passwords(users: list[str], model: "purlrec.Recommender") -> None:
    """An unknown user gets a list too, so the password would be in each of its rows."""
    for url in map(located, users):
        if not isinstance(url, Url) or model.state_.users.find([url.text])[0] >= 0:
            continue
        # A web address may well be an id, with an option such as `author` that only seems secret.
        secrets = url.parts.password if url.kind in ("http", "https") else url.secrets
        if secrets or not url.is_well_formed:
            raise InputError(
                f"{url} may hold a password, and stands where a user's id belongs. To read "
                "ids from it, put --for before it; to write to it, -o. If it is an id, give it in "
                "a --for file."
            )


def _read_history(
    path: Path, flags: LogFlags, model: "purlrec.Recommender", is_session: bool
) -> "purlrec.Log":
    from purlrec.io.history import read_history

    log = read_history(path, model.state_.reading, is_session, **flags.given())
    for line in log.account.lines() if log.account.columns or not log.is_basket else []:
        note(line)
    return log


def _with_progress(blocks: Iterable["pa.Table"], users: int) -> Generator["pa.Table", None, None]:
    with progress_bar() as progress:
        done = 0
        for block in blocks:
            yield block
            done += int((block["rank"].to_numpy() == 1).sum())
            progress("Listing", min(done, users), users)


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


def similar(
    model_file: options.ModelFile,
    items: SomeItems = None,
    k: options.ListLength = 10,
    allow: AllowSimilar = None,
    deny: DenySimilar = None,
    catalog: rule_options.Catalog = None,
    only: rule_options.Only = None,
    max_per: rule_options.MaxPer = None,
    diversity: rule_options.Diversity = None,
    together: Together = False,
    output: options.TableOutput = None,
) -> None:
    """List the items most like each given one."""
    check_table_output(output, inputs=[model_file, *(allow or ()), *(deny or ()), catalog])
    lists = purlrec.load(model_file).similar(
        items or None,
        k,
        allow=allow or None,
        deny=deny or None,
        catalog=catalog,
        only=only,
        max_per=max_per,
        diversity=diversity,
        together=together,
    )
    write_result([lists], output)


def audience(
    model_file: options.ModelFile,
    items: Items,
    k: options.ListLength = 10,
    allow: AllowUsers = None,
    deny: DenyUsers = None,
    include_seen: IncludeOwners = None,
    output: options.TableOutput = None,
) -> None:
    """List the users most likely to want each given item."""
    check_table_output(output, inputs=[model_file, *(allow or ()), *(deny or ())])
    lists = purlrec.load(model_file).audience(
        items, k, include_seen=include_seen, allow=allow or None, deny=deny or None
    )
    write_result([lists], output)
