"""The endpoint's answers, and the headers that each of them carries."""

from collections.abc import Iterable
from http import HTTPStatus

from starlette.middleware.cors import CORSMiddleware
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from player_agent import protocol
from proofplay_dagster.days import now_ms
from proofplay_dagster.ingest.limits import RETRY_SECONDS

_WORTH_RETRYING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)


def answer(status: HTTPStatus, sentence: str) -> Response:
    headers = {}
    if status in _WORTH_RETRYING:
        headers["Retry-After"] = str(RETRY_SECONDS)
    elif status == HTTPStatus.UNAUTHORIZED:
        headers["WWW-Authenticate"] = "Bearer"
    return PlainTextResponse(f"{sentence}\n", status.value, headers)


def for_any_player(app: ASGIApp, request_headers: Iterable[str]) -> ASGIApp:
    """Add the CORS headers and the server's time to every answer, Starlette's own 404 and 500 included.

    A player's page may come from a file, an app or any site. The endpoint takes no cookie, so a page gains
    nothing here unless it has a token or a code.
    """
    return _telling_the_time(
        CORSMiddleware(
            app,
            allow_origins=["*"],
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "Content-Encoding", *request_headers],
            allow_private_network=True,
            expose_headers=[protocol.TIME_HEADER, protocol.REPLACED_HEADER, "Retry-After"],
            max_age=86_400,
        )
    )


def _telling_the_time(app: ASGIApp) -> ASGIApp:
    name = protocol.TIME_HEADER.lower().encode()

    async def with_time(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_time(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (name, b"%d" % now_ms())]
            await send(message)

        await app(scope, receive, send_with_time)

    return with_time
