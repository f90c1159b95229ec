"""The FastAPI application: the routes, their guards, the health check and the docs page."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response, Security
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPBearer
from fastapi_offline import FastAPIOffline

from purlrec.server.guards import BodyLimit, TokenCheck
from purlrec.server.live_model import LiveModel
from purlrec.server.questions import MOST_BODY_BYTES, MOST_ROWS
from purlrec.server.replies import fault_message, refusal
from purlrec.server.routes import question_routes
from purlrec.server.shapes import Health
from purlrec.server.workers import Workers

# A probe carries no token, and nor does a browser that opens the docs. None of these shows an id.
_OPEN_PATHS = ("/", "/health", "/docs", "/docs-assets", "/openapi.json")


def make_app(live: LiveModel, token: str | None) -> FastAPI:
    app = FastAPIOffline(
        title="purlrec",
        version=version("purlrec"),
        description=f"Answers from one fitted model, in at most {MOST_ROWS} rows at a time.",
        redoc_url=None,
        static_url="/docs-assets",
        # Otherwise the page may show a badge from swagger.io.
        swagger_ui_parameters={"validatorUrl": None},
    )
    app.add_middleware(BodyLimit, most_bytes=MOST_BODY_BYTES)
    described_guards = []
    if token is not None:
        app.add_middleware(TokenCheck, token=token, open_paths=_OPEN_PATHS)
        # This only gives the docs page its Authorize button. It would run after the body is read.
        described_guards.append(Security(HTTPBearer(auto_error=False)))
    app.include_router(question_routes(Workers(live)), dependencies=described_guards)

    @app.get("/health")
    async def health() -> Health:
        """Which model is answering. The status code is 200 even if it is stale."""
        model, loaded, problem = live.current
        return Health(
            status="stale" if problem else "ok", model=model.name, loaded=loaded, problem=problem
        )

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return RedirectResponse("docs")

    @app.exception_handler(RequestValidationError)
    async def refuse(_request: Request, error: RequestValidationError) -> Response:
        return refusal(422, fault_message(error.errors()))

    return app
