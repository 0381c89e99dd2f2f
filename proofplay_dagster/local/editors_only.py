"""The console's login, in front of a server that has none.

A browser sends the console's cookie to every port of the same host name, and the console says whose it is.
"""

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from proofplay_dagster.local import probe

PATH = "/is-editor"
ANSWER_SECONDS = 30.0

_REFUSAL = "Sign in to Proofplay's console as an editor, and then open this page again.\n"


def behind_login(app: ASGIApp, console_url: str, open_path: str) -> ASGIApp:
    """Serve the console's editors, and nobody while the console is down. `open_path` is for health checks."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        responder = app
        if scope["type"] != "lifespan" and scope["path"] != open_path:
            cookie = "; ".join(Headers(scope=scope).getlist("cookie"))
            if not await run_in_threadpool(probe.answers_ok, console_url + PATH, ANSWER_SECONDS, cookie):
                responder = PlainTextResponse(_REFUSAL, 401) if scope["type"] == "http" else WebSocketClose()
        await responder(scope, receive, send)

    return guarded
