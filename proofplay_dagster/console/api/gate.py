"""What every request passes before its body is read: its key, its role, its rate and its size."""

from collections import Counter

from fastapi import Request
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from proofplay_dagster.console.api import errors
from proofplay_dagster.console.api.errors import MAX_BODY_MIB, Fault, Refusal
from proofplay_dagster.console.api_keys import ApiKey, ApiKeys
from proofplay_dagster.ingest.limits import Buckets

# Of each key.
REQUESTS_A_SECOND = 50
BURST = 1000
AT_ONCE = 20

_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}


class Gate:
    """Closed by default: a new path needs a key, and a new change an editor's. Cookies count for nothing."""

    def __init__(self, app: ASGIApp, keys: ApiKeys, public_path: str) -> None:
        self._app = RequestBodyLimitMiddleware(app, MAX_BODY_MIB << 20)
        self._keys, self._public_path = keys, public_path
        self._rates = Buckets(BURST, REQUESTS_A_SECOND)
        self._running = Counter[str]()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, has_begun = Request(scope), False

        async def send_with_headers(message: Message) -> None:
            nonlocal has_begun
            if message["type"] == "http.response.start":
                has_begun = True
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        try:
            if scope["path"] == self._public_path:
                await self._app(scope, receive, send_with_headers)
                return
            key = request.state.key = await self._holder(request)
            self._admit(request, key)
            self._running[key.name] += 1
            try:
                await self._app(scope, receive, send_with_headers)
            finally:
                self._running[key.name] -= 1
        except Exception as error:
            if has_begun:
                raise
            await (await errors.explain(request, error))(scope, receive, send_with_headers)

    async def _holder(self, request: Request) -> ApiKey:
        scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            cause = "Send a key as `Authorization: Bearer KEY`. `proofplay api-key add` makes one."
        elif key := await run_in_threadpool(self._keys.holder, secret.strip()):
            return key
        else:
            cause = "This key is wrong, has been revoked, or waits to be confirmed after a restore."
        raise Refusal(401, Fault("Authorization", cause), headers={"WWW-Authenticate": "Bearer"})

    def _admit(self, request: Request, key: ApiKey) -> None:
        if not self._rates.take_one(key.name):
            raise errors.try_again(429, f"This key sends more than {REQUESTS_A_SECOND} requests a second.", 1)
        if self._running[key.name] >= AT_ONCE:
            raise errors.try_again(429, f"This key has {AT_ONCE} requests under way already.", 1)
        if request.method not in ("GET", "HEAD") and key.role != "editor":
            raise Refusal(403, Fault("Authorization", "This key is a viewer's, so it can only read."))
        if int(request.headers.get("Content-Length", 0)) > MAX_BODY_MIB << 20:
            raise errors.too_large()
