"""Admits a request: its site, key or signature before its body is read, and its size meanwhile."""

import asyncio
import base64
import hmac
import ipaddress
import itertools
import re
from collections.abc import Callable, Coroutine, Iterable
from typing import Any
from urllib.parse import urlsplit

from fastapi import Request, Response, WebSocket
from fastapi.routing import APIRoute
from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.routing import Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tonfall.server.answers import CLIENT_LEFT, STOPPING, Refusal, refuse
from tonfall.server.settings import Settings
from tonfall.server.sockets import is_from_twilio

# An upload earns time by sending, so a trickle cannot count against the limit for ever.
_SLOWEST_BYTES_PER_SECOND = 4_000
# Each part of a form may hold 1 MB of memory.
_MOST_PARTS = 4
# A browser cannot set a WebSocket's headers, so it offers the key, in hex, as a subprotocol.
_KEY_PROTOCOL = "key."
_OTHER_HOST = "This host name is not allowed. Start the server with --allow-host."
_OTHER_SITE = "This site's pages may not use the server. Start it with --allow-origin."
_NOT_SIGNED = "Twilio's signature does not match this URL and the server's TWILIO_AUTH_TOKEN."
_NO_KEY = "The API key is missing or wrong. Send the header 'Authorization: Bearer KEY'."


class Gate:
    """ASGI middleware. /metrics and /v1/ need the key, and uploads count against the limits."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings, self._uploads = app, settings, 0
        self._admit_named_site = CORSMiddleware(
            self._admit,
            allow_origins=settings.allowed_origins,
            allow_methods=("GET", "POST"),
            allow_headers=("*",),
            allow_private_network=True,
            expose_headers=("Retry-After",),
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
        elif Headers(scope=scope).get("origin") in self._settings.allowed_origins:
            await self._admit_named_site(scope, receive, send)
        else:
            await self._admit(scope, receive, send)

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        client = Request(scope) if scope["type"] == "http" else WebSocket(scope, receive, send)
        is_upload = scope["type"] == "http" and "/v1/" in scope["path"]
        try:
            self._check_access(client)
            _check_query(client)
            if is_upload:
                self._check_size(int(client.headers.get("content-length", 0)))
                check_room(self._uploads, self._settings.max_requests, "requests")
        except Refusal as refusal:
            if response := await refuse(client, refusal):
                await response(scope, receive, send)
            return
        self._uploads += is_upload
        try:
            await self._app(scope, self._metered(receive) if is_upload else receive, send)
        finally:
            self._uploads -= is_upload

    def _check_access(self, client: HTTPConnection) -> None:
        settings, path = self._settings, client.scope["path"]
        host, origin = client.headers.get("host", "localhost").lower(), client.headers.get("origin")
        if not _is_own_host(host, settings):
            raise Refusal(403, _OTHER_HOST)
        sites = (f"http://{host}", f"https://{host}", *settings.allowed_origins)
        if origin is not None and origin.lower() not in sites:
            raise Refusal(403, _OTHER_SITE)
        # Twilio can give the key only in a message, which the stream's route checks.
        if is_from_twilio(client) and getattr(find_route(client.scope), "name", "") == "stream":
            if not is_signed(client, settings):
                raise Refusal(403, _NOT_SIGNED)
        elif ("/v1/" in path or "/metrics" in path) and not has_key(client, settings):
            raise Refusal(401, _NO_KEY, {"WWW-Authenticate": "Bearer"})

    def _check_size(self, size: int) -> None:
        if size > self._settings.max_megabytes * 1e6:
            raise Refusal(
                413,
                f"The upload is over this server's limit of {self._settings.max_megabytes:g} MB. "
                "Compress or split the recording.",
            )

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


def _is_own_host(host: str, settings: Settings) -> bool:
    """Another site can point its own name at this machine, but it cannot own an IP address."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        allowed = ("localhost", *map(str.lower, settings.allowed_hosts))
        return name in allowed or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def has_key(client: HTTPConnection, settings: Settings, parameter: str = "") -> bool:
    """`parameter` is what a Twilio call gave as its key."""
    if settings.api_key is None:
        return True
    scheme, _, token = client.headers.get("authorization", "").partition(" ")
    offered = [parameter, client.headers.get("x-api-key", "")]
    offered += client.scope.get("subprotocols", ())
    if scheme.lower() == "bearer":
        offered.append(token.strip())
    return _any_equal(offered, [settings.api_key, _KEY_PROTOCOL + settings.api_key.encode().hex()])


def is_signed(client: HTTPConnection, settings: Settings) -> bool:
    """Twilio signs the stream's public URL, with or without its port and a closing slash."""
    if settings.twilio_auth_token is None:
        return True
    host, query = client.headers.get("host", ""), client.scope["query_string"].decode()
    # A proxy may have replaced the host's name, dropped the port, or removed a path's prefix.
    names = (re.sub(r":\d+$", "", host), *settings.allowed_hosts)
    hosts = (host, *names, *(f"{name}:443" for name in names))
    prefix = client.headers.get("x-forwarded-prefix", "").rstrip("/")
    path = prefix + client.scope["path"].rstrip("/")
    urls = (
        f"wss://{host}{path}{slash}{'?' if query else ''}{query}"
        for host, slash in itertools.product(hosts, ("", "/"))
    )
    token = settings.twilio_auth_token.encode()
    valid = (base64.b64encode(hmac.digest(token, url.encode(), "sha1")).decode() for url in urls)
    return _any_equal(client.headers.getlist("x-twilio-signature"), valid)


def _any_equal(offered: Iterable[str], secrets: Iterable[str]) -> bool:
    pairs = itertools.product(offered, secrets)
    return any(hmac.compare_digest(text.encode(), secret.encode()) for text, secret in pairs)


def check_room(taken: int, most: int, things: str) -> None:
    if taken >= most:
        sentence = f"The server is at its limit of {most} {things}. Try again shortly."
        raise Refusal(429, sentence, {"Retry-After": "1"})


def find_route(scope: Scope) -> Any:
    """The route that will answer, or None. Middleware runs before the router has chosen."""
    return next((r for r in scope["app"].routes if r.matches(scope)[0] == Match.FULL), None)


def _check_query(client: HTTPConnection) -> None:
    """FastAPI would pass over `sample_rate=8000`, and read at the wrong rate."""
    if not client.query_params or (route := find_route(client.scope)) is None:
        return
    takers = [route.dependant, *route.dependant.dependencies] if hasattr(route, "dependant") else []
    valid = [field.alias for taker in takers for field in taker.query_params]
    for name in client.query_params:
        if name not in valid or len(client.query_params.getlist(name)) > 1:
            fault, takes = "Repeated" if name in valid else "Unknown", ", ".join(valid) or "none"
            raise Refusal(422, f"{fault} parameter '{name}'. This route takes: {takes}.")


class StrictFormRoute(APIRoute):
    """FastAPI would pass over a second file or a misplaced option without a word."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        known = [field.name for field in self.dependant.body_params]

        async def checked(request: Request) -> Response:
            try:
                form = await request.form(max_files=_MOST_PARTS, max_fields=_MOST_PARTS)
                for name, value in form.multi_items():
                    if name not in known or len(form.getlist(name)) > 1 or isinstance(value, str):
                        await form.close()
                        raise Refusal(
                            422,
                            f"The form cannot hold this '{name}'. Send one recording in the "
                            "multipart field 'file', and options in the query. "
                            f"The form takes these files: {', '.join(known)}.",
                        )
                # FastAPI closes the form, once the response has been sent.
                return await handle(request)
            except ClientDisconnect:
                raise Refusal(*CLIENT_LEFT) from None
            except asyncio.CancelledError:
                raise Refusal(*STOPPING) from None

        return checked if known else handle
