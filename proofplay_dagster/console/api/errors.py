"""Every error is one kind of JSON answer, which names each field that is wrong and the cause."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.reports.proof_sources import UnknownOrder
from proofplay_dagster.rows import as_text
from proofplay_dagster.state.interface import LockLost, StateUnavailable
from proofplay_dagster.warehouse.client import WarehouseUnavailable

MAX_BODY_MIB = 16
MAX_FAULTS = 1000  # In one answer.

# The request is not to blame for these, and can be sent again.
OUTAGES = (WarehouseUnavailable, StateUnavailable, LockLost)

_SENTENCES = {
    400: "The body cannot be read. Send JSON in UTF-8, nested no deeper than the API's own objects.",
    404: "There is no such path. /api/v1/openapi.json lists them.",
    405: "This path does not take that method. The header Allow has those that it takes.",
    413: f"The body is over {MAX_BODY_MIB} MiB. Send it in parts.",
}
_CAUSES = {"missing": "It is required.", "extra_forbidden": "There is no such field. Check its spelling."}


@dataclass(frozen=True)
class Fault:
    """`field` is a parameter, a header, or a place in the body such as `orders[2].ends_on`."""

    field: str | None
    cause: str

    def __str__(self) -> str:
        return f"{self.field}: {self.cause}" if self.field else self.cause


@dataclass(frozen=True)
class Error:
    """`message` is the first fault as a sentence, for a log."""

    message: str
    errors: list[Fault]


class Refusal(Exception):
    def __init__(self, status: int, *faults: Fault, headers: Mapping[str, str] | None = None) -> None:
        self.status, self.faults, self.headers = status, faults, headers

    def response(self) -> Response:
        first, *others = self.faults
        message = f"{first} And {len(others):,} more." if others else str(first)
        return as_json(asdict(Error(message, list(self.faults[:MAX_FAULTS]))), self.status, self.headers)


def as_json(data: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Money, days and instants are written as the commands write them."""
    return Response(json.dumps(data, default=as_text), status, headers, "application/json")


def try_again(status: int, cause: str, seconds: int) -> Refusal:
    return Refusal(status, Fault(None, cause), headers={"Retry-After": str(seconds)})


def too_large() -> Refusal:
    return Refusal(413, Fault("body", _SENTENCES[413]))


@contextmanager
def blaming(field: str | None, given: Iterable[tuple[str, str]] = ()) -> Iterator[None]:
    """Turn a refusal into a fault of the `given` field whose value it quotes, or else of `field`."""
    try:
        yield
    except OUTAGES:
        raise
    except ProofplayError as error:
        cause = str(error)
        quoted = [name for name, value in given if repr(value) in cause]
        field = min(quoted, key=lambda name: name not in cause.lower(), default=field)
        raise Refusal(404 if isinstance(error, UnknownOrder) else 422, Fault(field, cause)) from error


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    meanings = {
        400: "The body cannot be read.",
        401: "The key is missing, wrong or revoked.",
        403: "The key is a viewer's.",
        404: "There is no such thing.",
        409: "The catalogue is no longer at the version that was named.",
        410: "The cursor has expired. Start again from the first page.",
        413: "The body is too large.",
        422: "A parameter or a field is wrong, or the change was refused.",
        429: "Too many requests. See Retry-After.",
        503: "The warehouse is not answering, or the figures are not ready. See Retry-After.",
    }
    return {status: {"model": Error, "description": meanings[status]} for status in statuses}


def handle_in(app: FastAPI) -> None:
    for kind in (Refusal, RequestValidationError, HTTPException, ProofplayError):
        app.add_exception_handler(kind, explain)


async def explain(request: Request, error: Exception) -> Response:
    match error:
        case Refusal():
            refusal = error
        case RequestValidationError():
            refusal = Refusal(422, *dict.fromkeys(map(_fault, error.errors())))
        case HTTPException(status_code=status):
            fault = Fault("body" if status in (400, 413) else None, _SENTENCES.get(status, error.detail))
            refusal = Refusal(status, fault, headers=error.headers)
        case StateUnavailable():  # It names the server, and this caller may have no key.
            logging.error("%s", error)
            refusal = try_again(503, "PostgreSQL is not answering. The cause is in console.log.", 15)
        case _ if isinstance(error, OUTAGES):
            refusal = try_again(503, str(error), 15)
        case ProofplayError():
            refusal = Refusal(422, Fault(None, str(error)))
        case _:
            logging.error("%s %s failed.", request.method, request.url.path, exc_info=error)
            refusal = Refusal(500, Fault(None, "The fault is ours. Try again, or read console.log."))
    return refusal.response()


def _fault(error: Mapping[str, Any]) -> Fault:
    if error["type"] == "json_invalid":
        return Fault("body", f"It is not JSON: {error['ctx']['error']}, at character {error['loc'][1]}.")
    if isinstance(error.get("input"), bytes):
        return Fault("Content-Type", "It must be application/json.")
    cause = _CAUSES.get(error["type"]) or f"{error['msg'].removeprefix('Value error, ').rstrip('.')}."
    return Fault(_path(error["loc"]), cause)


def _path(location: Sequence[str | int]) -> str:
    """Such as `orders[2].ends_on`. The first part says only whether it is in the query or the body."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:100]}" for step in location[1:])
    return "".join(steps).removeprefix(".") or str(location[0])
