"""The reports. Each is asked of the query cache as its page asks for it, so that both share one result."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from datetime import date
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Response
from pydantic import Field

from proofplay_dagster.console.api import errors, report_rows
from proofplay_dagster.console.api.calls import Call, ThisCall
from proofplay_dagster.console.api.errors import Fault, Refusal
from proofplay_dagster.console.api.paging import Listing
from proofplay_dagster.console.api.queries import Id, Paged, Period, Placed, Text, YearAndMonth
from proofplay_dagster.console.api.report_rows import GapKind
from proofplay_dagster.console.api.shapes import NOTES, STANDING, file_of, page_of
from proofplay_dagster.console.query_cache import View
from proofplay_dagster.reports import (
    availability,
    choices,
    gaps,
    occupancy,
    pacing,
    proof_sources,
    screens,
    sellers,
    venues,
    workbook,
)
from proofplay_dagster.reports.pdf import document
from proofplay_dagster.reports.proof import BREAKDOWNS, Proof
from proofplay_dagster.reports.report import Report
from proofplay_dagster.translation.language import Language

paths = APIRouter(prefix="/reports", tags=["reports"])

_HEADING = {"title": str, "total": dict[str, Any], "facts": dict[str, Any], **NOTES, **STANDING}
_XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


class _OfOrder(Period, Placed):
    order: Id
    invoice: YearAndMonth | None = Field(
        None, description="This closed month, exactly as its invoice saw it."
    )


class _Proof(_OfOrder, Paged):
    by: choices.ProofBy = "day"


class _ProofFile(_OfOrder):
    language: Literal["pt", "en"] = "pt"


class _Availability(Period, Placed, Paged):
    by: choices.AvailabilityBy = "screen"


class _Venues(Paged):
    month: YearAndMonth
    owner: Text | None = Field(None, description="Only this owner's statement.")


class _Occupancy(Period, Placed, Paged):
    by: choices.OccupancyBy = "screen"


class _Gaps(Period, Placed, Paged):
    kind: list[GapKind] = Field([], description="Only these kinds of gap.")
    order: Id | None = Field(None, description="Only the gaps that affect this order, and its stake in them.")


class _Pacing(Period, Paged):
    by: choices.PacingBy = "order"


class _Sellers(Period, Paged):
    by: choices.SellersBy = "seller"


class _Screens(Placed, Paged):
    pass


@paths.get("/proof", **page_of(report_rows.PROOF, _HEADING, 404))
def report_proof(call: ThisCall, query: Annotated[_Proof, Query()]) -> Response:
    """An order's proof of play. By default it covers the flight, and any airings outside it."""
    return _page(call, query, lambda: _proof(call, query, [query.by]).report(query.by), _blamed(query))


@paths.get(
    "/proof.pdf", response_class=Response, responses=file_of("application/pdf") | errors.documented(404)
)
def get_proof_pdf(call: ThisCall, query: Annotated[_ProofFile, Query()]) -> Response:
    """The proof as a PDF for the advertiser."""
    return _proof_file(call, query, "pdf", "application/pdf", lambda it: document.render(it, query.language))


@paths.get("/proof.xlsx", response_class=Response, responses=file_of(_XLSX) | errors.documented(404))
def get_proof_workbook(call: ThisCall, query: Annotated[_ProofFile, Query()]) -> Response:
    """The proof as a workbook, with a sheet for each breakdown."""
    language = Language(query.language)
    return _proof_file(call, query, "xlsx", _XLSX, lambda it: workbook.render_proof(it, language, "day"))


@paths.get("/availability", **page_of(report_rows.AVAILABILITY, _HEADING))
def report_availability(call: ThisCall, query: Annotated[_Availability, Query()]) -> Response:
    """The open time of days to come, less what orders still need. By default, a week from today."""
    asked = (*choices.week_ahead(call.today, query.first, query.last), query.places)

    def report() -> Report:
        outlook = call.figure(call.view.books(), availability.look_ahead, *asked)
        return availability.broken_down(outlook, query.by)

    return _page(call, query, report, "to")


@paths.get("/venues", **page_of(report_rows.VENUE, _HEADING))
def report_venues(call: ThisCall, query: Annotated[_Venues, Query()]) -> Response:
    """What each building earned in a month, and what its owner is owed."""
    month, asked = query.month, () if query.owner is None else (query.owner,)
    return _page(
        call,
        query,
        lambda: call.figure(call.view.books(month.last_day), venues.report, month, *asked),
        "month",
    )


@paths.get("/occupancy", **page_of(report_rows.OCCUPANCY, _HEADING))
def report_occupancy(call: ThisCall, query: Annotated[_Occupancy, Query()]) -> Response:
    """Paid, house and empty time against opening hours. By default, this month so far."""
    first, last = choices.month_to_date(call.today, query.first, query.last)
    asked = (first, last, query.by, query.places)
    return _page(call, query, lambda: call.figure(call.view.books(last), occupancy.report, *asked), "from")


@paths.get("/gaps", **page_of(report_rows.GAP, _HEADING))
def report_gaps(call: ThisCall, query: Annotated[_Gaps, Query()]) -> Response:
    """What is missing on which screen, when and why. By default, today."""
    narrowed = (frozenset(query.kind), query.order or "") if query.kind or query.order else ()
    asked = (*choices.one_day(call.today, query.first, query.last), query.places, *narrowed)
    return _page(call, query, lambda: call.figure(call.view.gaps(), gaps.report, *asked), "from")


@paths.get("/pacing", **page_of(report_rows.PACING, _HEADING))
def report_pacing(call: ThisCall, query: Annotated[_Pacing, Query()]) -> Response:
    """The projected finish of each order in flight, the most worrying first. By default, as of today."""
    asked = (*choices.one_day(call.today, query.first, query.last), query.by)
    return _page(call, query, lambda: call.figure(call.view.books(), pacing.report, *asked))


@paths.get("/sellers", **page_of(report_rows.SELLER, _HEADING))
def report_sellers(call: ThisCall, query: Annotated[_Sellers, Query()]) -> Response:
    """Each seller's revenue and fulfilment. By default, this month so far."""
    first, last = choices.month_to_date(call.today, query.first, query.last)
    asked = (first, last, query.by, None)
    return _page(call, query, lambda: call.figure(call.view.books(last), sellers.report, *asked))


@paths.get("/screens", **page_of(report_rows.SCREEN, _HEADING))
def report_screens(call: ThisCall, query: Annotated[_Screens, Query()]) -> Response:
    """The fleet: each screen's last contact, agent version, backlog and clock."""

    def report() -> Report:
        return call.figure((call.view.batch(), call.view.state["version"]), screens.report, query.places)

    return _page(call, query, report)


def work_ahead(cached: View, today: date) -> None:
    """Today's pacing, which the pages have ready too."""
    cached.peek(cached.books(), pacing.report, *choices.one_day(today, None, None), "order")


def _page(call: Call, query: Paged, make: Callable[[], Report], blamed: str | None = None) -> Response:
    def listed() -> Listing:
        report = make()
        heading = {"title": report.title, "total": report.plain_total(), "facts": report.facts}
        heading |= {"notes": report.notes, **asdict(report.standing)}
        return Listing(report.rows, heading, lambda rows: replace(report, rows=rows).records())

    return call.page(query, listed, blamed)


def _proof(call: Call, query: _OfOrder, breakdowns: Iterable[str]) -> Proof:
    if not query.invoice:
        places = [query.places] if query.places else []
        asked = (query.order, query.first, query.last, tuple(breakdowns), *places)
        return call.figure(call.view.books(), proof_sources.gather, *asked)
    if query.first or query.last or query.places:
        cause = "It covers its whole month and every screen, so it takes no days or places."
        raise Refusal(422, Fault("invoice", cause))
    return call.figure(None, proof_sources.as_invoiced, query.order, query.invoice, tuple(breakdowns))


def _proof_file(
    call: Call, query: _OfOrder, suffix: str, media_type: str, render: Callable[[Proof], bytes]
) -> Response:
    name = "-".join(map(str, filter(None, [query.order, query.invoice])))
    with errors.blaming(_blamed(query), call.request.query_params.multi_items()):
        return call.file(
            f"{name}.{suffix}", media_type, lambda file: file.write(render(_proof(call, query, BREAKDOWNS)))
        )


def _blamed(query: _OfOrder) -> str | None:
    return "invoice" if query.invoice else None
