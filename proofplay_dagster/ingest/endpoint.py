"""The upload endpoint. It answers 202 only once the broker has the whole upload, and needs nothing else."""

import asyncio
import logging
import re
import time
from codecs import BOM_UTF8
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from player_agent import protocol
from proofplay_dagster.broker.interface import BrokerUnavailable, Publisher, Upload
from proofplay_dagster.days import now_ms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.ingest import metrics
from proofplay_dagster.ingest.inflate import GZIP_MAGIC, DamagedGzip, InflatesTooFar, inflate
from proofplay_dagster.ingest.limits import RETRY_SECONDS, Buckets, InFlight, Limits, Rates, Refusal
from proofplay_dagster.ingest.receipt import ReceiptClock
from proofplay_dagster.ingest.tokens import KEY_HEADER, Holder, Tokens

# What each optional header must look like to be passed on. One that does not is left out.
_OPTIONAL_HEADERS = {
    protocol.AGENT_HEADER: re.compile(r"[ -~]{1,128}"),
    protocol.BACKLOG_HEADER: re.compile(r"[0-9]{1,18}"),
    protocol.CLOCK_HEADER: re.compile(r"-?[0-9]{1,18}"),
    protocol.BOOT_HEADER: re.compile(r"[0-9]{1,20}"),
    protocol.CORRECTED_HEADER: re.compile(r"-?[0-9]{1,18}"),
    protocol.UNVERIFIED_HEADER: re.compile(r"[01]"),
}
_WORTH_RETRYING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
_REQUEST_COST_BYTES = 8 * 1024  # What a request holds before any of its body has come.
_INFLATE_IN_LINE_BYTES = 16 * 1024  # Larger bodies go to a thread, so that they hold up no one.
_MAX_DISCARDED_BYTES = 4 * protocol.MAX_INFLATED_BYTES
_SHORTEST_LINE_BYTES = 50  # Shorter lines are charged as this, since each costs the importer as much.
_JSON_TYPE = re.compile(r"[^;]*json", re.IGNORECASE)
_JSON_BODY = re.compile(rb'\s*(\{\s*["}]|\[\s*[-"{\[\]0-9]|"[0-9])')
_NOT_JSON = "The upload is JSON. Send plain text: one line for each record, of nine fields separated by ';'."

log = logging.getLogger(__name__)


def create_app(tokens: Tokens, publisher: Publisher, limits: Limits) -> ASGIApp:
    """The endpoint as an ASGI application. It closes `publisher` when it shuts down."""
    endpoint = _Endpoint(tokens, publisher, limits)

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        yield
        publisher.close()

    app = Starlette(
        routes=[
            Route(protocol.UPLOAD_PATH, endpoint.upload, methods=["POST"]),
            Route(protocol.HEALTH_PATH, endpoint.health),
            Route("/", endpoint.greeting),
        ],
        lifespan=lifespan,
    )
    app.router.redirect_slashes = False
    return _telling_the_time(app)


class _Body:
    """A request's body, read against the clock."""

    def __init__(self, request: Request, limits: Limits) -> None:
        self._request = request
        self._silence_seconds = limits.silence_seconds
        self._deadline = time.monotonic() + limits.upload_seconds
        self._is_asked_for = request.headers.get("expect", "").lower() != "100-continue"
        self._declared_bytes = int(request.headers.get("content-length", 0))  # The server has checked it.
        self._size = 0
        self.has_ended = False

    @property
    def least_bytes(self) -> int:
        return max(self._size, self._declared_bytes)

    async def read(self) -> bytes:
        self._is_asked_for = True
        try:
            async with asyncio.timeout(min(self._silence_seconds, self._deadline - time.monotonic())):
                event = await self._request.receive()
        except TimeoutError:
            self.has_ended = True
            raise Refusal(HTTPStatus.REQUEST_TIMEOUT, "The upload took too long to arrive.") from None
        piece: bytes = event.get("body", b"")
        self._size += len(piece)
        self.has_ended = not event.get("more_body")
        if event["type"] != "http.request" or (self.has_ended and self._size < self._declared_bytes):
            raise Refusal(HTTPStatus.REQUEST_TIMEOUT, "The connection ended before the upload did.")
        return piece

    async def discard(self) -> None:
        """A client that is still sending when the connection closes sees a reset, and never the answer.

        It needs no token to get this far, so it is not given the time of a whole upload.
        """
        self._deadline = min(self._deadline, time.monotonic() + self._silence_seconds)
        with suppress(Refusal):
            while self._is_asked_for and not self.has_ended and self.least_bytes <= _MAX_DISCARDED_BYTES:
                await self.read()


class _Endpoint:
    def __init__(self, tokens: Tokens, publisher: Publisher, limits: Limits) -> None:
        self._tokens = tokens
        self._publisher = publisher
        self._limits = limits
        self._clock = ReceiptClock()
        self._rates = Rates(limits)
        self._in_flight = InFlight(limits)
        self._log_turns = Buckets(1, 1 / 60)
        self._inflaters = ThreadPoolExecutor(2, "inflate")

    async def greeting(self, _: Request) -> Response:
        return _answer(
            HTTPStatus.OK, f"This is Proofplay. Players POST their lines to {protocol.UPLOAD_PATH}."
        )

    async def health(self, _: Request) -> Response:
        try:
            self._holder("")  # Refused if the revocations cannot be read.
        except Refusal as refusal:
            return _answer(refusal.status, str(refusal))
        if await self._publisher.is_ready():
            return _answer(HTTPStatus.OK, "Uploads are being accepted.")
        return _answer(HTTPStatus.SERVICE_UNAVAILABLE, "The broker is not accepting uploads.")

    async def upload(self, request: Request) -> Response:
        began, body, screen_id = time.monotonic(), _Body(request, self._limits), None
        status, sentence = HTTPStatus.ACCEPTED, "Accepted."
        try:
            screen_id, key_number = self._authenticate(request)
            await self._accept(request, body, screen_id, key_number)
        except Refusal as refusal:
            status, sentence = refusal.status, str(refusal)
            self._log_refusal(screen_id, status.value, sentence)
            await body.discard()
        metrics.count(status, time.monotonic() - began)
        return _answer(status, sentence)

    def _log_refusal(self, screen_id: str | None, status: int, sentence: str) -> None:
        """Once a minute for each screen and status, so that one broken player does not drown the log."""
        if self._log_turns.take_one((screen_id, status)):
            sender = f"screen {screen_id!r}" if screen_id else "an unknown sender"
            fields = {"screen_id": screen_id, "status": status}
            log.warning("Answered %d to %s: %s", status, sender, sentence, extra=fields)

    async def _accept(self, request: Request, body: _Body, screen_id: str, key_number: int) -> None:
        received_ms, headers = self._clock.stamp({**_optional_headers(request), KEY_HEADER: str(key_number)})
        self._rates.admit(screen_id)
        if _JSON_TYPE.match(request.headers.get("content-type", "")):
            raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, _NOT_JSON)
        gzipped = _is_gzipped(request)
        self._in_flight.add(screen_id, held := _REQUEST_COST_BYTES)
        try:
            content = bytearray()
            while body.least_bytes <= protocol.MAX_UPLOAD_BYTES and not body.has_ended:
                piece = await body.read()
                self._in_flight.add(screen_id, len(piece))
                held += len(piece)
                content += piece
            if body.least_bytes > protocol.MAX_UPLOAD_BYTES:
                raise Refusal(
                    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
                    f"The upload is over {protocol.MAX_UPLOAD_BYTES:,} bytes: split it.",
                )
            sent = bytes(content)
            del content
            if gzipped and len(sent) > _INFLATE_IN_LINE_BYTES:
                size, newlines = await asyncio.wrap_future(self._inflaters.submit(_measure, sent, gzipped))
            else:
                size, newlines = _measure(sent, gzipped)
            await self._publisher.publish(
                Upload(screen_id, received_ms, sent, gzipped, size, newlines, headers)
            )
            self._rates.charge(screen_id, max(size, len(sent), newlines * _SHORTEST_LINE_BYTES))
        except InflatesTooFar as error:
            self._rates.charge(screen_id, protocol.MAX_INFLATED_BYTES)
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, str(error)) from None
        except BrokerUnavailable:  # The publisher has logged the cause, which is not for players to see.
            raise Refusal(
                HTTPStatus.SERVICE_UNAVAILABLE,
                "The broker did not confirm the upload: keep it and try again.",
            ) from None
        finally:
            self._in_flight.remove(screen_id, held)

    def _authenticate(self, request: Request) -> Holder:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Refusal(
                HTTPStatus.UNAUTHORIZED, "Send the screen's token as 'Authorization: Bearer TOKEN'."
            )
        if not (holder := self._holder(token.strip())):
            raise Refusal(HTTPStatus.UNAUTHORIZED, "The token is wrong, or has been revoked.")
        return holder

    def _holder(self, token: str) -> Holder | None:
        try:
            return self._tokens.holder(token)
        except (ProofplayError, OSError) as error:
            log.error("Tokens cannot be checked: %s", error)
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "Tokens cannot be checked just now.") from None


def _is_gzipped(request: Request) -> bool:
    encoding = request.headers.get("content-encoding", "").lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        raise Refusal(HTTPStatus.BAD_REQUEST, "The Content-Encoding must be gzip, or be left out.")
    return encoding.endswith("gzip")


def _measure(sent: bytes, gzipped: bool) -> tuple[int, int]:
    """The bytes and newlines of an upload's text."""
    try:
        text = inflate(sent) if gzipped and sent else sent
    except DamagedGzip as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, str(error)) from None
    if not text:
        raise Refusal(HTTPStatus.BAD_REQUEST, "The upload is empty.")
    _refuse_other_formats(text)
    return len(text), text.count(b"\n")


def _refuse_other_formats(text: bytes) -> None:
    """No line of these could be read, and after a 202 their sender would delete them."""
    if text.startswith(GZIP_MAGIC):
        raise Refusal(
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
            "The upload is gzip. Compress it once, and send it with 'Content-Encoding: gzip'.",
        )
    # Both ends must look like JSON, so that one damaged line does not get a file of good ones refused.
    if _JSON_BODY.match(text.removeprefix(BOM_UTF8)) and text.rstrip().endswith((b"}", b"]", b'"')):
        raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, _NOT_JSON)


def _optional_headers(request: Request) -> dict[str, str]:
    return {
        name: value
        for name, form in _OPTIONAL_HEADERS.items()
        if form.fullmatch(value := request.headers.get(name, ""))
    }


def _answer(status: HTTPStatus, sentence: str) -> Response:
    headers = {}
    if status in _WORTH_RETRYING:
        headers["Retry-After"] = str(RETRY_SECONDS)
    elif status == HTTPStatus.UNAUTHORIZED:
        headers["WWW-Authenticate"] = "Bearer"
    return PlainTextResponse(f"{sentence}\n", status.value, headers)


def _telling_the_time(app: ASGIApp) -> ASGIApp:
    """Outside Starlette, so that its own answers, such as 404 and 500, carry the time too."""
    name = protocol.TIME_HEADER.lower().encode()

    async def with_time(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_time(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (name, b"%d" % now_ms())]
            await send(message)

        await app(scope, receive, send_with_time)

    return with_time
