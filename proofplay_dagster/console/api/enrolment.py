"""Enrolment: how far each screen is, and the one-time codes with which players fetch their tokens."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import AwareDatetime, Field, StrictBool

from proofplay_dagster.catalog import in_service
from proofplay_dagster.catalog.places import Places
from proofplay_dagster.console.api import errors
from proofplay_dagster.console.api.calls import ThisCall
from proofplay_dagster.console.api.catalog_entries import MAX_ENTRIES
from proofplay_dagster.console.api.errors import Fault, Refusal
from proofplay_dagster.console.api.paging import Listing
from proofplay_dagster.console.api.queries import MAX_PLACES, Id, Paged, Placed, Strict, Text
from proofplay_dagster.console.api.shapes import page_of, shape
from proofplay_dagster.ingest.enrolment import DEFAULT_HOURS, MAX_HOURS, Enrolment
from proofplay_dagster.operations import enrolling

paths = APIRouter(prefix="/enrolment", tags=["enrolment"])

_SCREEN = {"screen_id": str, "venue": str, "city": str}
_STATE = shape(
    "Enrolment",
    "When the screen's player enrolled, how many have, and until when a code is open.",
    {**_SCREEN, "enrolled_at": datetime | None, "enrolments": int, "code_expires_at": datetime | None},
)
_CODE: Any = shape("Code", "It is shown only now.", {**_SCREEN, "code": str, "expires_at": datetime})
_CODES = shape("Codes", "They all come in one answer.", {"data": list[_CODE], "next": None})
_CANCELLED = shape("Cancelled", "The screens that had an unused code.", {"screens": list[str]})
_REFUSALS = errors.documented(400, 403, 413)

_NoQuery = Annotated[Strict, Query()]


class _States(Placed, Paged):
    pass


class CodeRequest(Strict):
    """Name some screens, venues or cities, or else set `all`."""

    screens: list[Id] = Field([], max_length=MAX_ENTRIES)
    venues: list[Text] = Field([], max_length=MAX_PLACES)
    cities: list[Text] = Field([], max_length=MAX_PLACES)
    all: StrictBool = Field(False, description="Every active screen in the catalogue.")
    new: StrictBool = Field(False, description="Leave out the screens that have enrolled.")
    hours: float = Field(DEFAULT_HOURS, gt=0, le=MAX_HOURS, strict=True, description="How long they last.")


class Cancellation(Strict):
    screens: list[Id] = Field(min_length=1, max_length=MAX_ENTRIES)


class Undoing(Strict):
    screen: Id
    enrolled_at: AwareDatetime = Field(description="As listed, so that a repeated request undoes no more.")


@paths.get("", **page_of(_STATE))
def list_enrolments(call: ThisCall, query: Annotated[_States, Query()]) -> Response:
    """Each active screen of the catalogue, and whether its player has enrolled."""

    def listed() -> Listing:
        places = [query.places] if query.places else []
        screens = call.figure((call.view.state["version"], call.today), in_service.screens, *places)
        return Listing(enrolling.states(call.console.home, screens), {"as_of": call.began_at})

    return call.page(query, listed)


@paths.post("/codes", response_model=_CODES, responses=_REFUSALS)
def make_codes(call: ThisCall, body: CodeRequest, _: _NoQuery) -> Response:
    """A one-time code for each screen. It changes nothing until a player uses it."""
    if bool(places := Places(tuple(body.screens), tuple(body.venues), tuple(body.cities))) == body.all:
        raise Refusal(422, Fault("all", "Name some screens, venues or cities, or else set this to true."))
    named = [(field, name) for field, names in places.values().items() for name in names]
    with errors.blaming("new" if body.new else "body", named):
        codes = enrolling.codes(call.warehouse, places, call.key.author, body.hours, body.new)
    return errors.as_json({"data": codes, "next": None})


@paths.post("/cancel", response_model=_CANCELLED, responses=_REFUSALS)
def cancel_codes(call: ThisCall, body: Cancellation, _: _NoQuery) -> Response:
    """End the screens' unused codes. Players that have enrolled keep their tokens."""
    with errors.blaming("screens"):
        return errors.as_json({"screens": Enrolment(call.console.home).cancel(body.screens, call.key.author)})


@paths.post("/undo", status_code=204, responses=_REFUSALS)
def undo_enrolment(call: ThisCall, body: Undoing, _: _NoQuery) -> Response:
    """Take back a screen's last enrolment. The player before it has its rights again."""
    enrolled_ms = round(body.enrolled_at.timestamp() * 1000)
    with errors.blaming("enrolled_at"):
        Enrolment(call.console.home).undo(body.screen, call.key.author, enrolled_ms)
    return Response(status_code=204)
