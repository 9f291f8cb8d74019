"""Who may ask, and how much."""

import asyncio
import hmac
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from urllib.parse import urlsplit

from fastapi import Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from emotune.inference.server.jobs import Answer
from emotune.inference.server.limits import TOKEN_VARIABLE, Limits, is_loopback
from emotune.settings import Seconds

HELD_UPLOADS = 16
"""All the bodies in memory may together be this many times the largest."""
DRAIN: Seconds = 5


def check_caller(request: Request, token: str | None) -> None:
    """With no token, any page in the user's browser could reach loopback: directly, or under its own name."""
    if token:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode("latin-1"), token.encode()):
            reason = "Send the server's token, as the header Authorization: Bearer TOKEN."
            raise HTTPException(HTTPStatus.UNAUTHORIZED, reason, {"WWW-Authenticate": "Bearer"})
        return
    host = request.headers.get("host", "localhost")
    with suppress(ValueError):
        is_local = is_loopback(urlsplit(f"//{host}").hostname or "")
        if is_local and request.headers.get("origin", f"http://{host}") == f"http://{host}":
            return
    reason = f"Without {TOKEN_VARIABLE}, the server answers only to a loopback name, and to no page but its own."
    raise HTTPException(HTTPStatus.FORBIDDEN, reason)


def busy() -> HTTPException:
    return HTTPException(HTTPStatus.SERVICE_UNAVAILABLE, "The server is busy. Try again shortly.", {"Retry-After": "1"})


class Uploads:
    """Reads bodies into memory, within the limits. A slow one holds only the bytes that it has sent."""

    def __init__(self, limits: Limits) -> None:
        self.limits, self.largest, self.held = limits, round(limits.max_megabytes * 1e6), 0

    @contextmanager
    def room(self) -> Iterator[bytearray]:
        """A body's place, which counts as held until its answer is ready."""
        body = bytearray()
        try:
            yield body
        finally:
            self.held -= len(body)

    async def read(self, request: Request, body: bytearray) -> None:
        self._check_size(int(request.headers.get("content-length", 0)))
        try:
            async with asyncio.timeout(self.limits.upload_seconds):
                async for chunk in request.stream():
                    self._check_size(len(body) + len(chunk))
                    if self.held + len(chunk) > HELD_UPLOADS * self.largest:
                        raise busy()
                    body += chunk
                    self.held += len(chunk)
        except (TimeoutError, ClientDisconnect):
            reason = f"The body did not arrive within {self.limits.upload_seconds:g} s."
            raise HTTPException(HTTPStatus.REQUEST_TIMEOUT, reason, {"Connection": "close"}) from None
        request.state.is_read = True

    def _check_size(self, size: int) -> None:
        if size > self.largest:
            reason = f"The body is over {self.limits.max_megabytes:g} MB. Compress it, or send it in parts."
            raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason)


class Refusal(Response):
    """Sent at once. The rest of the body is then thrown away, or a client that is still sending would see a reset."""

    def __init__(self, request: Request, error: HTTPException) -> None:
        status, json = Answer.refusal(HTTPStatus(error.status_code), error.detail)
        super().__init__(json, status, error.headers, "application/json")
        self.is_read = getattr(request.state, "is_read", False) or status == HTTPStatus.REQUEST_TIMEOUT

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        with suppress(TimeoutError):
            async with asyncio.timeout(DRAIN):
                while not self.is_read and (await receive()).get("more_body"):
                    pass
        await send({"type": "http.response.body"})
