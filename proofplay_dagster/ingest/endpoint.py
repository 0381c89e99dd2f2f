"""The upload endpoint. It answers 202 only once the broker has the whole upload, and needs nothing else."""

import asyncio
import logging
import re
import time
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from dataclasses import asdict, replace
from http import HTTPStatus

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from player_agent import protocol
from proofplay_dagster.broker.interface import BrokerUnavailable, Publisher, Upload
from proofplay_dagster.days import start_ms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.ingest import bodies, dry_run, metrics
from proofplay_dagster.ingest.answers import answer, for_any_player
from proofplay_dagster.ingest.bodies import Body
from proofplay_dagster.ingest.enrolling import Enrolling
from proofplay_dagster.ingest.enrolment import Enrolment
from proofplay_dagster.ingest.inflate import InflatesTooFar
from proofplay_dagster.ingest.limits import Buckets, InFlight, Limits, Rates, Refusal
from proofplay_dagster.ingest.receipt import ReceiptClock
from proofplay_dagster.ingest.tokens import KEY_HEADER, Tokens

# What each optional header must look like to be passed on. One that does not is left out.
_OPTIONAL_HEADERS = {
    protocol.AGENT_HEADER: re.compile(r"[ -~]{1,128}"),
    protocol.BACKLOG_HEADER: re.compile(r"[0-9]{1,18}"),
    protocol.CLOCK_HEADER: re.compile(r"-?[0-9]{1,18}"),
    protocol.BOOT_HEADER: re.compile(r"[0-9]{1,20}"),
    protocol.CORRECTED_HEADER: re.compile(r"-?[0-9]{1,18}"),
    protocol.UNVERIFIED_HEADER: re.compile(r"[01]"),
}
_REQUEST_COST_BYTES = 8 * 1024  # What a request holds before any of its body has come.
_INFLATE_IN_LINE_BYTES = 16 * 1024  # Larger bodies go to a thread, so that they hold up no one.
_SHORTEST_LINE_BYTES = 50  # Shorter lines are charged as this, since each costs the importer as much.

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
            Route(protocol.DRY_RUN_PATH, endpoint.dry_run, methods=["POST"]),
            Route(protocol.ENROL_PATH, Enrolling(Enrolment(tokens.home), limits).enrol, methods=["POST"]),
            Route("/", endpoint.greeting),
        ],
        lifespan=lifespan,
    )
    app.router.redirect_slashes = False
    return for_any_player(app, request_headers=_OPTIONAL_HEADERS)


class _Endpoint:
    def __init__(self, tokens: Tokens, publisher: Publisher, limits: Limits) -> None:
        self._tokens = tokens
        self._publisher = publisher
        self._limits = limits
        self._clock = ReceiptClock()
        self._rates = Rates(limits)
        self._dry_run_rates = Rates(replace(limits, burst=limits.dry_runs, uploads_per_second=1))
        self._in_flight = InFlight(limits)
        self._log_rates = Buckets(1, 1 / 60)
        self._inflaters = ThreadPoolExecutor(2, "inflate")
        self._checker = ThreadPoolExecutor(1, "dry-run")

    async def greeting(self, _: Request) -> Response:
        return answer(
            HTTPStatus.OK, f"This is Proofplay. Players POST their lines to {protocol.UPLOAD_PATH}."
        )

    async def health(self, _: Request) -> Response:
        try:
            self._sender("")  # Refused if the revocations cannot be read.
        except Refusal as refusal:
            return answer(refusal.status, str(refusal))
        if await self._publisher.is_ready():
            return answer(HTTPStatus.OK, "Uploads are being accepted.")
        return answer(HTTPStatus.SERVICE_UNAVAILABLE, "The broker is not accepting uploads.")

    async def upload(self, request: Request) -> Response:
        began, body, screen_id = time.monotonic(), Body(request, self._limits), None
        try:
            screen_id, vouched = self._authenticate(request)
            await self._accept(request, body, screen_id, vouched)
            response = answer(HTTPStatus.ACCEPTED, "Accepted.")
            if protocol.REPLACED_HEADER in vouched:
                response.headers[protocol.REPLACED_HEADER] = vouched[protocol.REPLACED_HEADER]
        except Refusal as refusal:
            self._log_refusal(screen_id, refusal.status.value, str(refusal))
            await body.discard()
            response = answer(refusal.status, str(refusal))
        metrics.count(HTTPStatus(response.status_code), time.monotonic() - began)
        return response

    async def dry_run(self, request: Request) -> Response:
        """It never answers 202, so no client takes it for a confirmation."""
        body, settings = Body(request, self._limits), self._tokens.home.settings
        try:
            screen_id, vouched = self._authenticate(request)
            passed_on = _optional_headers(request)
            ignored = [
                name for name in _OPTIONAL_HEADERS if name in request.headers and name not in passed_on
            ]
            received_ms, headers = self._clock.stamp(passed_on | vouched)
            self._dry_run_rates.admit(screen_id)
            async with self._received(request, body, screen_id, self._dry_run_rates) as (sent, gzipped):
                upload = Upload(screen_id, received_ms, sent, gzipped, headers=headers)
                first_ms = start_ms(settings.first_day, settings.timezone)
                report = await asyncio.wrap_future(self._checker.submit(dry_run.check, upload, first_ms))
        except Refusal as refusal:
            await body.discard()
            return answer(refusal.status, str(refusal))
        return JSONResponse({**asdict(report), "ignored_headers": ignored})

    def _log_refusal(self, screen_id: str | None, status: int, sentence: str) -> None:
        """Once a minute for each screen and status, so that one broken player does not drown the log."""
        if self._log_rates.take_one((screen_id, status)):
            sender = f"screen {screen_id!r}" if screen_id else "an unknown sender"
            fields = {"screen_id": screen_id, "status": status}
            log.warning("Answered %d to %s: %s", status, sender, sentence, extra=fields)

    async def _accept(self, request: Request, body: Body, screen_id: str, vouched: dict[str, str]) -> None:
        received_ms, headers = self._clock.stamp(_optional_headers(request) | vouched)
        self._rates.admit(screen_id)
        async with self._received(request, body, screen_id, self._rates) as (sent, gzipped):
            if gzipped and len(sent) > _INFLATE_IN_LINE_BYTES:
                size, newlines = await asyncio.wrap_future(
                    self._inflaters.submit(bodies.measure, sent, gzipped)
                )
            else:
                size, newlines = bodies.measure(sent, gzipped)
            try:
                await self._publisher.publish(
                    Upload(screen_id, received_ms, sent, gzipped, size, newlines, headers)
                )
            except BrokerUnavailable:  # The publisher has logged the cause, which is not for players to see.
                raise Refusal(
                    HTTPStatus.SERVICE_UNAVAILABLE,
                    "The broker did not confirm the upload: keep it and try again.",
                ) from None
            self._rates.charge(screen_id, max(size, len(sent), newlines * _SHORTEST_LINE_BYTES))

    @asynccontextmanager
    async def _received(
        self, request: Request, body: Body, screen_id: str, rates: Rates
    ) -> AsyncIterator[tuple[bytes, bool]]:
        """The body as sent, and whether it is gzip. It counts as in flight until the block ends."""
        gzipped = bodies.is_gzipped(request)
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
            yield sent, gzipped
        except InflatesTooFar as error:
            rates.charge(screen_id, protocol.MAX_INFLATED_BYTES)
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, str(error)) from None
        finally:
            self._in_flight.remove(screen_id, held)

    def _authenticate(self, request: Request) -> tuple[str, dict[str, str]]:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Refusal(
                HTTPStatus.UNAUTHORIZED, "Send the screen's token as 'Authorization: Bearer TOKEN'."
            )
        if not (sender := self._sender(token.strip())):
            raise Refusal(HTTPStatus.UNAUTHORIZED, "The token is wrong, or has been revoked.")
        return sender

    def _sender(self, token: str) -> tuple[str, dict[str, str]] | None:
        """The token's screen, and the headers by which the endpoint tells the importer of the token."""
        try:
            if not (holder := self._tokens.holder(token)):
                return None
            vouched = {KEY_HEADER: str(holder.key_number)}
            if replaced_ms := self._tokens.replaced_ms(holder.screen_id, token):
                vouched[protocol.REPLACED_HEADER] = str(replaced_ms)
        except (ProofplayError, OSError) as error:
            log.error("Tokens cannot be checked: %s", error)
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "Tokens cannot be checked just now.") from None
        return holder.screen_id, vouched


def _optional_headers(request: Request) -> dict[str, str]:
    return {
        name: value
        for name, form in _OPTIONAL_HEADERS.items()
        if form.fullmatch(value := request.headers.get(name, ""))
    }
