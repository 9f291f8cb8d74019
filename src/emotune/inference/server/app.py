"""The routes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from importlib.resources import files
from typing import Annotated, Any

import msgspec
from fastapi import FastAPI, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from msgspec import Meta
from starlette.exceptions import HTTPException

from emotune.corpora.item import MAX_TEXT
from emotune.inference.pieces import Channels
from emotune.inference.predictor import Predictor
from emotune.inference.server.guards import Refusal, Uploads, busy, check_caller
from emotune.inference.server.jobs import Job
from emotune.inference.server.limits import Limits
from emotune.inference.server.workers import Workers

MAX_TEXTS = 1000
PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'unsafe-inline'; connect-src 'self'; media-src blob:; "
    "img-src data:; frame-ancestors 'none'"
)
BINARY = {"schema": {"type": "string", "format": "binary"}}
PREDICT_SCHEMA = {
    "requestBody": {
        "required": True,
        "content": {
            "application/octet-stream": BINARY,
            "application/json": {
                "schema": {"type": "object", "properties": {"texts": {"type": "array", "items": {"type": "string"}}}}
            },
            "text/plain": {"schema": {"type": "string"}},
        },
    }
}
PREDICT_STATUSES: dict[int | str, dict[str, Any]] = {
    200: {"description": "A list of rows, with the columns of `emotune predict`"},
    401: {"description": "The token is missing or wrong"},
    408: {"description": "The body came too slowly"},
    413: {"description": "The body is too large, or the recording too long"},
    415: {"description": "The body is a form"},
    422: {"description": "The body is not a recording or texts that this model can read"},
    503: {"description": "The queue is full"},
}


class Texts(msgspec.Struct, forbid_unknown_fields=True):
    texts: Annotated[list[str], Meta(min_length=1)]


def make_app(predictor: Predictor, workers: Workers, limits: Limits, token: str | None) -> FastAPI:
    @asynccontextmanager
    async def working(app: FastAPI) -> AsyncIterator[None]:
        task = asyncio.create_task(workers.work())
        yield
        task.cancel()

    app, uploads = FastAPI(title="emotune", redoc_url=None, lifespan=working), Uploads(limits)
    secured: dict[str, Any] = {"security": [{"token": []}]} if token else {}
    page, script = ((files(__package__) / name).read_text("utf-8") for name in ("page.html", "page.js"))

    @app.post("/predict", openapi_extra=PREDICT_SCHEMA | secured, responses=PREDICT_STATUSES)
    async def predict(
        request: Request,
        segment: Annotated[bool | None, Query(description="Cut at pauses. Default: recordings over 30 s")] = None,
        channels: Annotated[Channels, Query(description="`separate` takes each channel for a speaker")] = "mix",
    ) -> Response:
        """Label the recording that is the body, or `{"texts": [...]}`."""
        check_caller(request, token)
        kind = request.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind.startswith("multipart/"):
            reason = "Send the recording itself as the body, not a form: curl --data-binary @FILE."
            raise HTTPException(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, reason)
        check_queue()
        with uploads.room() as body:
            await uploads.read(request, body)
            job = Job(_content(body, kind, predictor), segment, channels)
            check_queue()
            status, json = await workers.answer(job, request.is_disconnected)
        return Response(json, status, media_type="application/json")

    @app.exception_handler(HTTPException)
    async def refuse(request: Request, error: HTTPException) -> Response:
        return Refusal(request, error)

    @app.exception_handler(RequestValidationError)
    async def refuse_option(request: Request, error: RequestValidationError) -> Response:
        reason = " ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors())
        return Refusal(request, HTTPException(HTTPStatus.UNPROCESSABLE_ENTITY, reason))

    def check_queue() -> None:
        if len(workers.waiting) >= limits.queue:
            raise busy()

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Answers at once, however busy the workers are. It needs no token."""
        return {"status": "ok", "waiting": len(workers.waiting)}

    @app.get("/model", openapi_extra=secured)
    async def model(request: Request) -> dict[str, Any]:
        """What the model reads and answers, and the server's limits."""
        check_caller(request, token)
        return predictor.summary() | {"limits": {name: getattr(limits, name) for name in Limits.__struct_fields__}}

    @app.get("/", include_in_schema=False)
    async def index() -> Response:
        return HTMLResponse(page, headers={"Content-Security-Policy": PAGE_POLICY})

    @app.get("/page.js", include_in_schema=False)
    async def index_script() -> Response:
        return Response(script, media_type="text/javascript")

    if token:
        app.openapi().setdefault("components", {})["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return app


def _content(body: bytearray, kind: str, predictor: Predictor) -> bytes | list[str]:
    if kind not in ("application/json", "text/plain"):
        return bytes(body)
    if not predictor.reads_text:
        reason = "This model reads speech. Send a recording as the body, as application/octet-stream."
        raise HTTPException(HTTPStatus.UNPROCESSABLE_ENTITY, reason)
    try:
        texts = [body.decode()] if kind == "text/plain" else msgspec.json.decode(body, type=Texts).texts
    except (msgspec.DecodeError, UnicodeError) as error:
        reason = f'Send {{"texts": ["..."]}}, in UTF-8. {error}'
        raise HTTPException(HTTPStatus.UNPROCESSABLE_ENTITY, reason) from None
    if len(texts) > MAX_TEXTS or sum(map(len, texts)) > 10 * MAX_TEXT or max(map(len, texts)) > MAX_TEXT:
        reason = f"The limits are {MAX_TEXTS:,} texts, {MAX_TEXT:,} characters in one and {10 * MAX_TEXT:,} in all."
        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason)
    return texts
