"""The questions that the service answers. Each is one call of the model."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from purlrec.server import questions, shapes
from purlrec.server.replies import WARNINGS_HEADER
from purlrec.server.workers import Workers

# Folding in this many items of a history is about as much work as one list.
_HISTORY_PER_LIST = 50

_WARNINGS = {
    "description": "A JSON list of sentences, if anything was skipped or assumed.",
    "schema": {"type": "string"},
}
_REPLIES: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "The rows that the command gives.",
        "headers": {WARNINGS_HEADER: _WARNINGS},
    },
    400: {"model": shapes.Refusal, "description": "The body cannot be decoded."},
    401: {"model": shapes.Refusal, "description": "The server wants a token."},
    413: {"model": shapes.Refusal, "description": f"Over {questions.MOST_BODY_BYTES} bytes."},
    422: {"model": shapes.Refusal, "description": "A wrong, oversized or unanswerable question."},
}


def question_routes(workers: Workers) -> APIRouter:
    router = APIRouter(responses=_REPLIES)

    @router.get("/recommend", response_model=list[shapes.Recommendation])
    async def recommend(asked: Annotated[questions.RecommendQuery, Query()]) -> Response:
        """The best items for each user. An unknown user gets popular items, with a warning."""
        options = asked.model_dump(exclude={"user"})
        return await workers.answer(
            lambda model: model.recommend(asked.user, **options), len(asked.user)
        )

    @router.post("/recommend", response_model=list[shapes.Recommendation])
    async def recommend_with_history_or_filters(asked: questions.RecommendBody) -> Response:
        """The best items for known users, or for a visitor of whom only some items are known."""
        lists = len(asked.users or ()) + len(asked.history or ()) // _HISTORY_PER_LIST
        return await workers.answer(lambda model: model.recommend(**dict(asked)), lists)

    @router.get("/predict", response_model=list[shapes.Prediction])
    async def predict(asked: Annotated[questions.PairQuery, Query()]) -> Response:
        """The score and probability of one pair."""
        return await workers.answer(lambda model: model.predict([(*asked.user, *asked.item)]))

    @router.post("/predict", response_model=list[shapes.Prediction])
    async def predict_many(asked: questions.PredictBody) -> Response:
        """The score and probability of each pair, in the order asked."""
        pairs = [(pair.user, pair.item) for pair in asked.pairs]
        users = {pair.user for pair in asked.pairs}
        return await workers.answer(lambda model: model.predict(pairs), len(users))

    @router.get("/similar", response_model=list[shapes.SimilarItem])
    async def similar(asked: Annotated[questions.SimilarQuery, Query()]) -> Response:
        """The items most like each given one."""
        return await workers.answer(
            lambda model: model.similar(asked.item, asked.k), len(asked.item)
        )

    @router.get("/explain", response_model=list[shapes.Reason])
    async def explain(asked: Annotated[questions.PairQuery, Query()]) -> Response:
        """Where a pair's score comes from. The shares add up to it."""
        return await workers.answer(lambda model: model.explain(asked.user, asked.item))

    return router
