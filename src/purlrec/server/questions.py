"""What a request may hold, and its limits.

Ids reach the model only in lists: its verbs would take a bare string for the path of a file.
"""

import math
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, WithJsonSchema, model_validator

MOST_BODY_BYTES = 1_048_576
MOST_K = 1_000
MOST_BATCH = 1_000
MOST_ROWS = 100_000
MOST_HISTORY = 10_000
MOST_FILTERED = 100_000


def _checked_id(value: Any) -> str | int | float:
    is_number = type(value) is int or (type(value) is float and math.isfinite(value))
    if not is_number and not (isinstance(value, str) and value):
        raise ValueError("An id should be a number, or text that is not empty")
    return value


Id = Annotated[
    str | int | float,
    PlainValidator(_checked_id),
    WithJsonSchema({"anyOf": [{"type": "string", "minLength": 1}, {"type": "number"}]}),
]
TextId = Annotated[str, Field(min_length=1)]


def _many(most: int, description: str, least: int = 0) -> Any:
    return Field(min_length=least, max_length=most, fail_fast=True, description=description)


def _check_rows(lists: int, k: int) -> None:
    if lists * k > MOST_ROWS:
        raise ValueError(
            f"{lists} lists of {k} are over the limit of {MOST_ROWS} rows. Ask for fewer at a time"
        )


class _Question(BaseModel):
    # A misspelt filter must not be passed over in silence.
    model_config = ConfigDict(extra="forbid")


class _ListQuestion(_Question):
    k: int = Field(10, ge=1, le=MOST_K, description="The length of each list.")


class ListOptions(_ListQuestion):
    include_seen: bool | None = Field(
        None,
        description="Whether a user's own items may be listed. By default, only after `--repeats`.",
    )
    min_probability: float | None = Field(
        None, ge=0, le=1, description="Leave out the rows that are less likely."
    )


class RecommendQuery(ListOptions):
    user: Annotated[list[TextId], _many(MOST_BATCH, "Whom to list. Repeatable.", least=1)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_rows(len(self.user), self.k)
        return self


class RecommendBody(ListOptions):
    """Give either `users` or `history`."""

    model_config = ConfigDict(
        strict=True, json_schema_extra={"examples": [{"history": ["a", "b"], "k": 5}]}
    )

    users: Annotated[list[Id], _many(MOST_BATCH, "Whom to list.", least=1)] | None = None
    history: Annotated[list[Id], _many(MOST_HISTORY, "One visitor's items.")] | None = None
    allow: Annotated[list[Id], _many(MOST_FILTERED, "List only these items.")] | None = None
    deny: Annotated[list[Id], _many(MOST_FILTERED, "Never list these items.")] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.users is None) == (self.history is None):
            raise ValueError(
                'Give either "users", a list of user ids, or "history", a list of item ids'
            )
        _check_rows(len(self.users or ()), self.k)
        return self


class SimilarQuery(_ListQuestion):
    item: Annotated[list[TextId], _many(MOST_BATCH, "Repeatable.", least=1)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        _check_rows(len(self.item), self.k)
        return self


class PairQuery(_Question):
    # Lists, so that a second id is refused. Otherwise the last would win in silence.
    user: Annotated[list[TextId], _many(1, "One user.", least=1)]
    item: Annotated[list[TextId], _many(1, "One item.", least=1)]


class Pair(_Question):
    user: Id
    item: Id


class PredictBody(_Question):
    pairs: Annotated[list[Pair], _many(MOST_BATCH, "The pairs to score.", least=1)]
