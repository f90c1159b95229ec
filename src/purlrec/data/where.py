"""A user's filter, as SQL that is safe to run and that compares numbers as numbers.

Cells from a text file are all text, and DuckDB compares text with a number badly: `rating >= 4`
is an error, and `rating = 4` rounds "3.5" up and keeps it. So we parse the filter, decide for each
mention of a column whether it means text, a number or a date, and put a cast in its place.
"""

import json
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import duckdb
import pyarrow.compute as pc

from purlrec.data.table import FLOAT_TYPES, Table, column_sql, explain_failures, first_line
from purlrec.data.text import listed, quoted
from purlrec.errors import InputError

Node = dict[str, Any]

_FORBIDDEN = ("SUBQUERY", "WINDOW", "STAR", "PARAMETER", "POSITIONAL_REFERENCE")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?")
_EXAMPLE = """Give one SQL condition on a row, such as: rating >= 4 AND "ship to" = 'France'"""


def condition_sql(table: Table, where: str | None) -> str:
    """SQL that is true for the rows that `where` keeps, and false for all others."""
    if where is None:
        return "true"
    if not isinstance(where, str):
        raise _refusal(table, where, "it is not text")
    try:
        statement = _parse(table, str(duckdb.SQLExpression(where)))
        _replace_columns(table, statement, where)
        condition = _unparse(table, statement)
        # Binding it as a WHERE clause finds unknown names and aggregates, and reads no row.
        table.connection.sql(f"SELECT 1 FROM source WHERE {condition}")
    except duckdb.Error as error:
        raise _refusal(table, where, first_line(error)) from None
    return f"coalesce(CAST(({condition}) AS BOOLEAN), false)"


def _parse(table: Table, expression: str) -> Node:
    query = table.connection.execute("SELECT json_serialize_sql(?)", [f"SELECT {expression}"])
    return json.loads(query.fetchall()[0][0])


def _unparse(table: Table, statement: Node) -> str:
    query = table.connection.execute("SELECT json_deserialize_sql(?)", [json.dumps(statement)])
    return query.fetchall()[0][0].removeprefix("SELECT ")


def _replace_columns(table: Table, statement: Node, where: str) -> None:
    number_type = cache(partial(_number_type, table))
    replacements = []
    for node, parent in _walk(statement):
        if node["class"] in _FORBIDDEN:
            raise _refusal(table, where, "it may look only at the cells of one row")
        if node["class"] != "COLUMN_REF" or not table.positions_of(node["column_names"][-1]):
            continue
        position = table.position_of(node["column_names"][-1])
        replacements.append((node, _mention_sql(table, position, parent, number_type)))
    for node, sql in replacements:
        node.clear()
        node.update(next(_expressions_in(_parse(table, sql))))


def _mention_sql(
    table: Table, position: int, parent: Node, number_type: Callable[[int], str | None]
) -> str:
    """One mention of a column, in the type that the expression around it calls for."""
    column = column_sql(position)
    if table.types[position] in FLOAT_TYPES:
        # To DuckDB NaN is larger than every number. To a user it is a gap.
        return f"nullif({column}, 'nan')"
    if table.types[position] != "VARCHAR" or parent.get("class") == "CAST":
        return column
    literals = [node["literal"] for node in _expressions_in(parent) if node["class"] == "CONSTANT"]
    texts = [literal["text"] for literal in literals if literal["kind"] == "STRING"]
    compared = parent.get("type", "").startswith("COMPARE_")
    if texts:
        is_date = compared and all(map(_ISO_DATE.fullmatch, texts))
        return f"CAST({column} AS TIMESTAMP)" if is_date else column
    if kind := number_type(position):
        number = f"CAST({column} AS {kind})"
        return f"nullif({number}, 'nan')" if kind == "DOUBLE" else number
    if compared and any(literal.get("text", "")[-1:].isdigit() for literal in literals):
        raise _not_a_number(table, position)
    return column


def _number_type(table: Table, position: int) -> str | None:
    """The narrowest type that holds every cell of a text column, judged from all its rows."""
    column = column_sql(position)
    tests = {
        "BIGINT": f"regexp_full_match({column}, '[-+]?[0-9]{{1,18}}')",
        "HUGEINT": f"regexp_full_match({column}, '[-+]?[0-9]{{1,38}}')",
        "DOUBLE": f"NOT ({_is_not_number_sql(column)})",
    }
    with explain_failures(table.name):
        summary = ", ".join(f"bool_and({test})" for test in tests.values())
        passed = table.connection.sql(f"SELECT {summary} FROM source").fetchall()[0]
    return next((kind for kind, fits in zip(tests, passed, strict=True) if fits is not False), None)


def _is_not_number_sql(column: str) -> str:
    return f"{column} IS NOT NULL AND TRY_CAST({column} AS DOUBLE) IS NULL"


def _walk(parent: Node) -> Iterator[tuple[Node, Node]]:
    """Every expression under `parent`, each with the expression that holds it."""
    for node in _expressions_in(parent):
        yield node, parent
        yield from _walk(node)


def _expressions_in(value: Any) -> Iterator[Node]:
    """The expressions directly inside a part of DuckDB's syntax tree."""
    for child in value.values() if isinstance(value, dict) else value:
        if isinstance(child, dict) and "class" in child:
            yield child
        elif isinstance(child, dict | list):
            yield from _expressions_in(child)


def _not_a_number(table: Table, position: int) -> InputError:
    column, name = column_sql(position), table.columns[position]
    cells = table.fetch({"text": f"CASE WHEN {_is_not_number_sql(column)} THEN {column} END"})
    index = pc.index(cells["text"].is_valid(), True).as_py()
    return InputError(
        f"{table.name}, row {index + 1:,}: the filter compares {quoted(name)} with a number, but "
        f"it holds {quoted(cells['text'][index].as_py())}. Put the number in single quotes to "
        "compare text, or wrap the column in TRY_CAST(… AS DOUBLE) to leave such rows out."
    )


def _refusal(table: Table, where: str, cause: str) -> InputError:
    return InputError(
        f"{table.name}: the filter {quoted(str(where))} cannot be used: {cause}. {_EXAMPLE}. "
        f"The columns are {listed(table.columns)}."
    )
