"""`POST /v1/enrol`: a player trades a one-time code for its screen's token."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus

from pydantic import BaseModel, Field, ValidationError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from proofplay_dagster.ingest.answers import answer
from proofplay_dagster.ingest.bodies import Body
from proofplay_dagster.ingest.enrolment import Enrolment, OtherScreen, WrongCode
from proofplay_dagster.ingest.guesses import Guesses, TooManyGuesses, client_address
from proofplay_dagster.ingest.limits import Limits, Refusal

_MAX_BYTES = 2048

log = logging.getLogger(__name__)


class _Asked(BaseModel):
    code: str
    attempt: str | None = Field(None, min_length=16, max_length=128)
    screen_id: str | None = None


class Enrolling:
    def __init__(self, enrolment: Enrolment, limits: Limits) -> None:
        self._enrolment = enrolment
        self._limits = limits
        self._guesses = Guesses()
        self._threads = ThreadPoolExecutor(2, "enrol")  # So a state that hangs holds up no upload.

    async def enrol(self, request: Request) -> Response:
        body = Body(request, self._limits)
        try:
            screen_id, token = await self._redeem(await _read(body), client_address(request))
        except Refusal as refusal:
            await body.discard()
            return answer(refusal.status, str(refusal))
        log.info("A player enrolled for screen %r.", screen_id, extra={"screen_id": screen_id})
        headers = {"Cache-Control": "no-store"}
        return JSONResponse({"screen_id": screen_id, "token": token}, HTTPStatus.CREATED, headers)

    async def _redeem(self, asked: _Asked, address: str) -> tuple[str, str]:
        try:
            forgive = self._guesses.take(address)
        except TooManyGuesses:
            sentence = "Too many wrong codes. Try again in a minute."
            raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, sentence) from None
        redeeming = self._threads.submit(self._enrolment.redeem, asked.code, asked.attempt, asked.screen_id)
        try:
            enrolled = await asyncio.wrap_future(redeeming)
        except WrongCode as error:
            raise Refusal(HTTPStatus.FORBIDDEN, str(error)) from None
        except OtherScreen as error:
            raise Refusal(HTTPStatus.CONFLICT, str(error)) from None
        except Exception as error:
            forgive()
            log.error("Codes cannot be checked: %s", error)
            raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "Codes cannot be checked just now.") from None
        forgive()
        return enrolled


async def _read(body: Body) -> _Asked:
    content = b""
    while body.least_bytes <= _MAX_BYTES and not body.has_ended:
        content += await body.read()
    if body.least_bytes > _MAX_BYTES:
        raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The request is over {_MAX_BYTES:,} bytes.")
    try:
        return _Asked.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        place = first["loc"][0] if first["loc"] else "The body"
        raise Refusal(
            HTTPStatus.BAD_REQUEST, f'{place}: {first["msg"]}. Send JSON such as {{"code": "7GQ4M-XK2PD"}}.'
        ) from None
