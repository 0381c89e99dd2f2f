"""The catalogue: its entries and its history, and changes to it, each of which has a dry run."""

import re
from collections.abc import Callable, Iterator
from datetime import date, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import Field, StrictBool

from proofplay_dagster.billing import amendments, closes
from proofplay_dagster.billing.amendments import MAX_REASON, Amendment
from proofplay_dagster.billing.repricing import Effect
from proofplay_dagster.catalog import history, records, terms
from proofplay_dagster.catalog.entries import Problem, Refused
from proofplay_dagster.catalog.kinds import KINDS, Kind
from proofplay_dagster.catalog.revision import Timing
from proofplay_dagster.console.api import catalog_entries, errors
from proofplay_dagster.console.api.calls import Call, ThisCall
from proofplay_dagster.console.api.errors import Fault, Refusal
from proofplay_dagster.console.api.paging import Listing
from proofplay_dagster.console.api.queries import Day, Id, Paged, Strict, Version
from proofplay_dagster.console.api.shapes import NOTES, fields_of, page_of, shape
from proofplay_dagster.console.proposals import SHOWN_CHANGES, first_changes
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.rows import Row
from proofplay_dagster.warehouse.client import Warehouse

paths = APIRouter(prefix="/catalog", tags=["catalogue"])

SOURCE = "API"  # In the history, where a load has the names of its files.

_OPTION = re.compile(r"--(effective|backdate|correction|correct-closed|reason)\b(?: DAY)?")

_LOADED = {"version": int, "loaded_at": datetime, "author": str}
_CHANGE = {
    **dict.fromkeys(
        ("kind", "order_id", "screen_id", "day", "entry", "action", "term", "before", "after"), str
    ),
    "item": int | None,
    "effective": date | None,
}
_VERSION = shape(
    "CatalogVersion",
    "Who made a version, and how many entries it added, changed and removed.",
    {**_LOADED, "source": str, "added": int, "changed": int, "removed": int, "reason": str},
)
_PAST_CHANGE = shape(
    "PastChange", "A term that changed. With no `effective`, it always held.", _LOADED | _CHANGE
)
_PLANNED: Any = shape("Change", "A term that changes. With no `effective`, it has always held.", _CHANGE)
_EFFECT: Any = shape("MoneyEffect", "An order's amount for a month, before and after.", fields_of(Effect))
_OUTCOME: dict[str, Any] = {
    "response_model": shape(
        "Amendment",
        "What was done or, in a dry run, would be. `version` is the catalogue's now. `money` is for the "
        "airings so far, and is null if there are too many to price beforehand.",
        {
            "applied": bool,
            "version": int,
            "summary": str,
            "changes": list[_PLANNED],
            "money": list[_EFFECT] | None,
            **NOTES,
        },
    ),
    "responses": errors.documented(400, 403, 409, 413),
}


class _Entries(Paged):
    version: Version | None = Field(None, description="As of this version. By default, the latest.")
    on: Day | None = Field(None, description="The terms in force on this day. By default, the latest.")


class _Changes(Paged):
    version: Version | None = None
    order: Id | None = None
    screen: Id | None = None


class _Mode(Strict):
    dry_run: bool = Field(False, description="Show what would change, and change nothing.")


class Choices(Strict):
    reason: str = Field("", max_length=MAX_REASON, description="Why, for the history.")
    if_version: Annotated[int, Field(ge=0, strict=True)] | None = Field(
        None, description="Refuse unless the catalogue is still at this version, such as a dry run's."
    )


class DatedChoices(Choices):
    effective: Day | None = Field(
        None, description="From which day. Needed if recorded airings depend on it."
    )
    correct_closed: StrictBool = Field(False, description="Let `effective` be in a closed month.")


class Load(DatedChoices, catalog_entries.Entries):
    """Entries to merge into the catalogue. A field that is left out keeps its value, and null empties it."""

    backdate: StrictBool = Field(False, description="Also bring later changes forward to `effective`.")
    correction: StrictBool = Field(
        False, description="A screen's new place is no move: the old one was wrong."
    )


class Removal(DatedChoices, catalog_entries.Keys):
    """The keys of entries of one kind."""


@paths.post("", **_OUTCOME)
def load_catalog(call: ThisCall, body: Load, mode: Annotated[_Mode, Query()]) -> Response:
    """Merge entries into the catalogue, all or nothing. Sending the same again changes nothing."""
    sheets = [sheet for kind, sent in catalog_entries.sent(body) for sheet in records.as_sheets(kind, sent)]

    def amend(writer: Warehouse, **options: Any) -> Amendment:
        timing = Timing(body.effective, body.backdate, body.correction, body.correct_closed)
        return amendments.add_sheets(writer, SOURCE, sheets, timing=timing, **options)

    return _amended(call, body, mode, amend)


@paths.post("/removals", **_OUTCOME)
def remove_from_catalog(call: ThisCall, body: Removal, mode: Annotated[_Mode, Query()]) -> Response:
    """Take entries out from a day on. Their history stays."""
    (kind, sent), *others = catalog_entries.sent(body)
    if others:
        raise Refusal(
            422, Fault(others[0][0].name, f"Remove one kind at a time, and this has {kind.name} too.")
        )

    def amend(writer: Warehouse, **options: Any) -> Amendment:
        keys, correct_closed = records.as_keys(kind, sent), body.correct_closed
        return amendments.remove(
            writer, kind.name, keys, body.effective, correct_closed=correct_closed, **options
        )

    return _amended(call, body, mode, amend, kind.name)


@paths.post("/versions/{version}/undo", **_OUTCOME)
def undo_version(
    call: ThisCall, version: Version, body: Choices, mode: Annotated[_Mode, Query()]
) -> Response:
    """Take one version's changes back, as a new version. It needs a `reason`."""
    return _amended(
        call, body, mode, lambda writer, **options: amendments.undo(writer, version, **options), "version"
    )


@paths.get("/versions", **page_of(_VERSION))
def list_versions(call: ThisCall, query: Annotated[Paged, Query()]) -> Response:
    """The catalogue's versions, earliest first."""
    return call.page(query, lambda: Listing(call.figure(call.view.state["version"], history.versions)))


@paths.get("/changes", **page_of(_PAST_CHANGE))
def list_changes(call: ThisCall, query: Annotated[_Changes, Query()]) -> Response:
    """Each term that changed in a version, or for an order or a screen."""
    asked = (query.version or 0, query.order or "", query.screen or "")
    if not any(asked):
        raise Refusal(422, Fault("version", "Give at least one of version, order and screen."))
    return call.page(query, lambda: Listing(call.figure(call.view.state["version"], _changes, *asked)))


def _serve_entries(kind: Kind) -> None:
    @paths.get(
        f"/{kind.name}",
        name=f"list_{kind.name}",
        description=f"The rows of `{kind.name}.csv` in an export. Sent back, they change nothing.",
        **page_of(catalog_entries.stored(kind), {"version": int}),
    )
    def list_entries(call: ThisCall, query: Annotated[_Entries, Query()]) -> Response:
        def listed() -> Listing:
            version = query.version or call.view.state["version"]
            if version > call.view.state["version"]:
                raise Refusal(422, Fault("version", f"The catalogue has no version {version} yet."))
            rows = call.figure(None, records.stored, kind, version, query.on or terms.FOREVER)
            return Listing(rows, {"version": version})

        return call.page(query, listed)


for _kind in KINDS.values():
    _serve_entries(_kind)


def _changes(warehouse: Warehouse, version: int, order_id: str, screen_id: str) -> list[Row]:
    return history.changes(warehouse, version=version, order_id=order_id, screen_id=screen_id)


def _amended(
    call: Call, body: Choices, mode: _Mode, amend: Callable[..., Amendment], blamed: str | None = None
) -> Response:
    try:
        with call.warehouse.exclusive_writer(closes.WRITER) as writer:
            is_current = body.if_version in (None, version := terms.current_version(writer))
            options = {"reason": body.reason, "dry_run": mode.dry_run, "author": call.key.author}
            amendment = amend(writer, **options) if is_current else None
    except errors.OUTAGES:
        raise
    except ProofplayError as refusal:
        raise Refusal(422, *_faults(refusal, blamed)) from refusal
    if not amendment:
        cause = f"The catalogue is now at version {version}. Nothing was changed."
        raise Refusal(409, Fault("if_version", cause))
    plan = amendment.plan
    changes = first_changes(amendment, SHOWN_CHANGES + 1)
    notes = [_in_fields(note) for note in plan.notes]
    if changes[SHOWN_CHANGES:]:
        notes.append(f"These are the first {SHOWN_CHANGES:,} changes.")
    return errors.as_json(
        {
            "applied": bool(plan.changes) and not mode.dry_run,
            "version": plan.base_version if mode.dry_run else plan.version,
            "summary": plan.summary(),
            "changes": changes[:SHOWN_CHANGES],
            "money": amendment.money and list(map(vars, amendment.money)),
            "notes": notes,
        }
    )


def _faults(refusal: ProofplayError, blamed: str | None) -> Iterator[Fault]:
    """A refusal that asks for an option, such as `effective`, is about that field."""
    problems, ending = [Problem("", 0, str(refusal))], ""
    if isinstance(refusal, Refused):
        problems, ending = refusal.problems, refusal.ending
    for problem in problems:
        if kind := KINDS.get(problem.place):
            column = problem.cause.partition(" ")[0]
            is_named = any(column == each.name for each in kind.columns)
            yield Fault(f"{kind.name}[{problem.row}]" + f".{column}" * is_named, f"{problem.cause}.")
        else:
            cause = f"{problem.cause} {ending}".strip()
            options = _OPTION.findall(cause)
            yield Fault(options[0].replace("-", "_") if options else blamed, _in_fields(cause))


def _in_fields(text: str) -> str:
    """The commands' options are the body's fields."""
    return _OPTION.sub(lambda option: f"`{option[1].replace('-', '_')}`", text)
