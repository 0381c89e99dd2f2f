"""Keeping other web sites from using a local server that has no login.

Loopback keeps other machines out, but not the pages that a browser on this one has open. Any of them
could send a request to it, or open a WebSocket and read the answers.
"""

import ipaddress
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose


def same_origin_only(app: ASGIApp, listening_on: str, public_url: str = "") -> ASGIApp:
    """Serve programs, the server's own pages, and links to its pages.

    `listening_on` is an IP address. `public_url` is where a proxy offers the server, if one does.
    """
    is_private = ipaddress.ip_address(listening_on).is_loopback
    public_name = urlsplit(public_url).hostname or "localhost"

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        responder = app
        if scope["type"] != "lifespan":
            request = HTTPConnection(scope)
            is_ours = request.url.hostname == public_name or _names_this_machine(request)
            if _is_cross_origin(request) or (is_private and not is_ours):
                refusal = PlainTextResponse("Open this at localhost, and not from another site.\n", 403)
                responder = refusal if scope["type"] == "http" else WebSocketClose()
        await responder(scope, receive, send)

    return guarded


def _is_cross_origin(request: HTTPConnection) -> bool:
    headers = request.headers
    if origin := headers.get("origin"):
        return urlsplit(origin).netloc != headers.get("host")
    if headers.get("sec-fetch-site", "none") in ("none", "same-origin"):
        return False
    # A link may open a page. It may not reach the API, which runs mutations on a GET too.
    return headers.get("sec-fetch-mode") != "navigate" or "graphql" in request.scope["path"]


def _names_this_machine(request: HTTPConnection) -> bool:
    """A site can point its own DNS name at 127.0.0.1, and its pages would then count as ours."""
    name = request.url.hostname or ""
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name == "localhost"
    return True
