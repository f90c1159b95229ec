"""What replies hold, for the OpenAPI description. The tests hold real replies against these."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

Id = str | int | float
Title = Annotated[str | None, Field(description="Only from a model that has titles.")]
Probability = Annotated[float | None, Field(ge=0, le=1, description="Null where it is not known.")]


class _Shape(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Recommendation(_Shape):
    user: Id
    item: Id
    title: Title = None
    rank: int
    score: float
    probability: Probability


class Prediction(_Shape):
    user: Id
    item: Id
    title: Title = None
    score: float | None = Field(description="Null if the model does not know the user or the item.")
    probability: Probability


class SimilarItem(_Shape):
    item: Id
    similar: Id
    title: Title = None
    rank: int
    score: float


class Reason(_Shape):
    reason: str = Field(description="`item`, or another source such as `popularity` or `trend`.")
    item: Id | None
    title: Title = None
    share: float
    exact: bool = Field(description="False if the shares are an approximation.")


class Health(_Shape):
    status: Literal["ok", "stale"] = Field(description="Stale while the file cannot be used.")
    model: str = Field(description="The kind of model that is answering.")
    loaded: datetime = Field(description="When it began to answer.")
    problem: str | None = Field(description="What is wrong with the file.")


class Refusal(_Shape):
    detail: str
