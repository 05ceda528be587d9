"""Keeps out other sites' pages, and clients without the API key."""

import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from tonfall.server.refusal import Refusal
from tonfall.server.settings import Settings

# A browser cannot set a WebSocket's headers, so it offers the key, in hex, as a subprotocol.
_KEY_PROTOCOL = "key."


def check_site(request: HTTPConnection, settings: Settings) -> None:
    host = request.headers.get("host", "localhost").lower()
    if not _is_own(host, settings):
        raise Refusal(403, "This host name is not allowed. Start the server with --allow-host.")
    origin = request.headers.get("origin")
    if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
        raise Refusal(403, "Pages of other sites may not use this server.")


def _is_own(host: str, settings: Settings) -> bool:
    """Another site can point its own name at this machine, but it cannot own an IP address."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        allowed = ("localhost", *map(str.lower, settings.allowed_hosts))
        return name in allowed or bool(ipaddress.ip_address(name))
    except ValueError:
        return False


def check_key(request: HTTPConnection, settings: Settings) -> None:
    if settings.api_key is None:
        return
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    offered = [request.headers.get("x-api-key", ""), token.strip() * (scheme.lower() == "bearer")]
    offered += request.scope.get("subprotocols", ())
    valid = (settings.api_key, _KEY_PROTOCOL + settings.api_key.encode().hex())
    if not any(hmac.compare_digest(o.encode(), v.encode()) for o in offered for v in valid):
        raise Refusal(
            401,
            "The API key is missing or wrong. Send the header 'Authorization: Bearer KEY'.",
            {"WWW-Authenticate": "Bearer"},
        )
