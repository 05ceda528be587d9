"""Decides on a request before its body is read, so that a refusal is quick and costs nothing."""

import asyncio
from collections import Counter

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tonfall.server.access import check_key, check_site
from tonfall.server.refusal import Refusal, error_response
from tonfall.server.settings import Settings

# An upload earns time by sending, so a trickle cannot hold its place for ever.
_SLOWEST_BYTES_PER_SECOND = 4_000


class Gate:
    """ASGI middleware. Everything under /v1/ needs the key and counts against the limits."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._most_bytes = settings.max_megabytes * 1e6
        self._admitted: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        kind = scope["type"]
        if kind == "lifespan":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        is_work = "/v1/" in scope["path"]
        try:
            check_site(request, self._settings)
            if is_work:
                check_key(request, self._settings)
                self._check_size(int(request.headers.get("content-length", 0)))
                self._check_room(kind)
        except Refusal as refusal:
            return await error_response(refusal)(scope, receive, send)
        self._admitted[kind] += is_work
        try:
            await self._app(scope, self._metered(receive) if kind == "http" else receive, send)
        finally:
            self._admitted[kind] -= is_work

    def _check_size(self, size: int) -> None:
        if size > self._most_bytes:
            raise Refusal(
                413,
                f"The upload is over this server's limit of {self._settings.max_megabytes:g} MB. "
                "Compress or split the recording.",
            )

    def _check_room(self, kind: str) -> None:
        settings = self._settings
        most, things = (
            (settings.max_requests, "requests")
            if kind == "http"
            else (settings.max_streams, "streams")
        )
        if self._admitted[kind] >= most:
            sentence = f"The server is at its limit of {most} {things}. Try again shortly."
            raise Refusal(429, sentence, {"Retry-After": "1"})

    def _metered(self, receive: Receive) -> Receive:
        clock, patience = asyncio.get_running_loop().time, self._settings.idle_seconds
        size, complete, began = 0, False, clock()

        async def metered() -> Message:
            nonlocal size, complete
            if complete:
                return await receive()
            try:
                earned = min(clock(), began + size / _SLOWEST_BYTES_PER_SECOND)
                async with asyncio.timeout_at(earned + patience):
                    message = await receive()
            except TimeoutError:
                sentence = "The upload stalled. Send it again."
                raise Refusal(408, sentence, {"Connection": "close"}) from None
            size += len(message.get("body", b""))
            complete = not message.get("more_body")
            self._check_size(size)
            return message

        return metered
