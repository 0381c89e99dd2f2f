"""Forms that change the catalogue: an order with its items and bookings, and undoing a version.

The form's cells become rows of the catalogue's files, so they are read and checked as a file's are.
"""

from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from functools import partial
from typing import Any

from flask import Blueprint, abort, request, url_for
from flask.typing import ResponseReturnValue

from proofplay_dagster.billing import amendments
from proofplay_dagster.billing.amendments import Amendment
from proofplay_dagster.catalog import store, terms
from proofplay_dagster.catalog.entries import Problem, Refused
from proofplay_dagster.catalog.kinds import BOOKINGS, ITEMS, ORDERS, PLACES, Key, Kind, Terms, written
from proofplay_dagster.catalog.revision import Timing
from proofplay_dagster.console import language, params, proposals
from proofplay_dagster.console.language import _
from proofplay_dagster.console.proposals import Change, Done, Field, Preview
from proofplay_dagster.console.state import console
from proofplay_dagster.reports.proof_sources import UnknownOrder
from proofplay_dagster.translation.phrases import phrase
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.opening import ALWAYS, WEEKDAYS

pages = Blueprint("order_forms", __name__)

_form = partial(pages.route, methods=["GET", "POST"])

MAX_ROWS = 50  # Of new items, and of new bookings, in one form.

_Cells = dict[str, str]
_DECIMALS = ("price", "spot_seconds", "share", "tolerance", "agency_discount")


@_form("/order/edit")
def edit() -> ResponseReturnValue:
    """Without an `id`, a new order."""
    warehouse, sent = console().warehouse, proposals.values()
    order_id, current = sent.get("id", ""), terms.current_version(warehouse)
    version = min(abs(sent.get("version", current, int)), current)  # The one that the form was opened on.
    opened = _stored_cells(warehouse, version, order_id) if order_id else {}
    numbers = [number for number in opened if number]
    item_rows, booking_rows = (
        min(max(sent.get(name, least, int), least) + (request.form.get("more") == name), MAX_ROWS)
        for name, least in (("items", 0 if numbers else 1), ("bookings", 0 if order_id else 1))
    )
    after = max(numbers, default=0) + 1
    numbers += range(after, after + item_rows)
    parts = {0: _order_fields(is_new=not order_id)} | {
        number: _item_fields(has_dates="starts_on" in opened.get(number, ["starts_on"])) for number in numbers
    }

    def read() -> Change:
        its_id = order_id or params.text("0.order_id").strip()
        if not order_id and its_id in terms.orders(warehouse, current):
            abort(400, _("There is an order %(order)s already. Open it to change it.", order=its_id))
        now = _stored_cells(warehouse, current, order_id) if order_id else {}
        rows = _changed_rows(parts, opened, now)
        bookings = [row for n in range(booking_rows) if (row := _booking(n + 1))]
        tables: dict[str, list[dict[str, Any]]] = {
            "orders": [rows[0] | {"order_id": its_id}] if 0 in rows else [],
            "items": [{"order_id": its_id, "item": number, **row} for number, row in rows.items() if number],
            "bookings": [{"order_id": its_id, **row} for row in bookings],
        }
        if not any(tables.values()):
            abort(400, _("No change: the catalogue already has these terms."))
        amend = partial(
            _add,
            source=f"form of order {its_id}",
            tables=tables,
            timing=_timing(),
            reason=params.text("reason"),
        )
        return _amendment(amend, url_for("orders.one", id=its_id))

    stored = {
        f"{n}.{name}": _shown(name, cell) for n, cells in opened.items() for name, cell in cells.items()
    }
    return proposals.serve(
        _("Edit order %(order)s", order=order_id) if order_id else _("New order"),
        _("You see the changes, and their effect on money, before anything is applied."),
        [*_timing_fields(), Field("reason", _("Reason"))],
        read,
        "order_form.html",
        {} if "version" in sent else stored,
        kept={"id": order_id, "version": version, "items": item_rows, "bookings": booking_rows},
        parts=parts,
        opened=opened,
        booking_fields=_booking_fields(numbers),
        booked=_booked(warehouse, current, order_id) if order_id else [],
        places=_places(),
        beginning=terms.BEGINNING,
        forever=terms.FOREVER,
    )


@_form("/order/remove")
def remove() -> ResponseReturnValue:
    """An item, or a booking if a place is named."""
    sent = proposals.values()
    places = [name for name in _places() if sent.get(name)]
    kind = BOOKINGS if places else ITEMS

    def read() -> Change:
        item, timing = params.number("item", 0, 0, 10**9), _timing()
        key = tuple(item if name == "item" else params.text(name) for name in kind.key)
        amend = partial(
            amendments.remove,
            kind_name=kind.name,
            keys=[key],
            effective=timing.effective,
            correct_closed=timing.correct_closed,
            reason=proposals.reason(),
        )
        return _amendment(amend, url_for("orders.one", id=key[0]))

    names = {"order_id": _("Order"), "item": _("Item"), **_places()}
    fields = [Field(name, label, "fixed") for name, label in names.items() if sent.get(name)]
    return proposals.serve(
        _("Remove a booking") if places else _("Remove an item"),
        _("Days before the effective day keep it. Undoing the catalogue version brings it back."),
        [*fields, *_timing_fields(), proposals.reason_field()],
        read,
    )


@_form("/catalog-undo")
def undo() -> ResponseReturnValue:
    def read() -> Change:
        version = params.number("version", 0, 1, 10**9)
        amend = partial(amendments.undo, version=version, reason=proposals.reason())
        return _amendment(amend, url_for("catalog.versions"))

    return proposals.serve(
        _("Undo a catalogue version"),
        _("Its changes are taken back by a new version, which can be undone too. Later changes stay."),
        [Field("version", _("Version"), "fixed"), proposals.reason_field()],
        read,
    )


def _amendment(amend: Callable[..., Amendment], leads_to: str) -> Change:
    return Change(
        lambda warehouse: Preview.of_amendment(amend(warehouse, dry_run=True)),
        lambda writer, author: Done(proposals.version_made(amend(writer, author=author).plan.version)),
        leads_to,
    )


def _add(warehouse: Warehouse, tables: Mapping[str, list[dict[str, Any]]], **options: Any) -> Amendment:
    """Names a problem by its part of the form, which has no numbered rows."""

    def placed(problem: Problem) -> Problem:
        if problem.place not in tables or problem.row < 2:
            return problem
        row = tables[problem.place][problem.row - 2]
        place = phrase("Order") if problem.place == "orders" else phrase("Booking")
        if problem.place == "items":
            place = phrase("Item %(number)s", number=row["item"])
        return Problem("", 0, phrase("%(part)s: %(cause)s.", part=place, cause=problem.cause))

    try:
        return amendments.add(warehouse, tables=tables, **options)
    except Refused as refusal:
        raise Refused(map(placed, refusal.problems), refusal.ending) from refusal


def _latest(warehouse: Warehouse, kind: Kind, version: int, order_id: str) -> dict[Key, Terms]:
    stored = store.timelines(warehouse, kind, version, "order_id", [order_id])
    return {key: latest for key in sorted(stored) if (latest := stored[key].timeline[-1][1])}


def _stored_cells(warehouse: Warehouse, version: int, order_id: str) -> dict[int, _Cells]:
    """The order's cells under 0, and each item's under its number."""

    def cells(kind: Kind, latest: Terms) -> _Cells:
        mask = latest["weekdays"] if latest["weekdays"] != ALWAYS.weekdays else 0
        weekdays = ",".join(name for bit, name in enumerate(WEEKDAYS) if mask >> bit & 1)
        return written(kind, latest)[0] | {"weekdays": weekdays}

    if not (order := _latest(warehouse, ORDERS, version, order_id).get((order_id,))):
        raise UnknownOrder(order_id)
    parts = {0: cells(ORDERS, order)}
    if order["pricing"]:  # The order is its own item 1, which has no dates but the order's.
        parts[1] = {name: cell for name, cell in parts[0].items() if name not in ("starts_on", "ends_on")}
    return parts | {
        key[1]: cells(ITEMS, item) for key, item in _latest(warehouse, ITEMS, version, order_id).items()
    }


def _booked(warehouse: Warehouse, version: int, order_id: str) -> list[dict[str, Any]]:
    return [
        {"key": {name: part for name, part in zip(BOOKINGS.key, key, strict=True) if part}, **latest}
        for key, latest in _latest(warehouse, BOOKINGS, version, order_id).items()
    ]


def _shown(name: str, cell: str) -> str | list[str]:
    if name == "weekdays":
        return cell.split(",")
    return cell.replace(".", ",") if name in _DECIMALS and language.current() == "pt" else cell


def _changed_rows(
    parts: Mapping[int, Iterable[Field]], opened: Mapping[int, _Cells], now: Mapping[int, _Cells]
) -> dict[int, dict[str, object]]:
    """The parts that were edited. A cell that was left alone keeps what others have made it since."""
    rows: dict[int, dict[str, object]] = {}
    for number, fields in parts.items():
        typed = {field.name: ",".join(request.form.getlist(f"{number}.{field.name}")) for field in fields}
        edited = {
            name: cell
            for name, cell in typed.items()
            if (cell.replace(",", ".") if name in _DECIMALS else cell) != opened.get(number, {}).get(name, "")
        }
        if edited:
            kept = {name: now.get(number, {}).get(name, "") for name in typed}
            exact = {name: Decimal(kept[name]) for name in _DECIMALS if kept.get(name)}
            rows[number] = {**kept, **exact, **edited}
    return rows


def _booking(number: int) -> _Cells | None:
    cells = {field.name: params.text(f"b{number}.{field.name}").strip() for field in _booking_fields([])}
    return cells if any(cells.values()) else None


def _timing() -> Timing:
    effective, correct_closed = params.day("effective"), "correct_closed" in request.form
    if correct_closed and not effective:
        abort(400, _("To correct a closed month, give the effective day."))
    return Timing(effective, correct_closed=correct_closed)


def _timing_fields() -> list[Field]:
    return [
        Field("effective", _("Effective day"), "date", hint=_("Needed if recorded airings depend on it.")),
        Field("correct_closed", _("It may be in a closed month"), "checkbox"),
    ]


def _places() -> dict[str, str]:
    labels = (_("Screen"), _("Venue"), _("Venue type"), _("City"), _("Package"))
    return dict(zip(("screen_id", *PLACES), labels, strict=True))


def _order_fields(*, is_new: bool) -> list[Field]:
    return [
        *([Field("order_id", _("Order id"), is_required=True)] if is_new else []),
        Field("advertiser", _("Advertiser"), is_required=True),
        Field("tax_id", _("Tax id")),
        Field("campaign", _("Campaign")),
        Field("seller", _("Seller")),
        Field("starts_on", _("First day"), "date", True),
        Field("ends_on", _("Last day"), "date", True),
        Field("agency", _("Agency")),
        Field("agency_tax_id", _("Agency's tax id")),
        Field("agency_discount", _("Agency discount (%%)"), "decimal"),
        Field("due_days", _("Days to pay"), "number"),
        *([] if is_new else [Field("cancelled_on", _("Cancelled from"), "date")]),
    ]


def _item_fields(*, has_dates: bool) -> list[Field]:
    pricings = {
        "": "",
        "per_play": _("Per play"),
        "cpm": _("Per thousand impressions"),
        "flat": _("Flat price"),
    }
    dates = [Field("starts_on", _("First day"), "date"), Field("ends_on", _("Last day"), "date")]
    return [
        Field("name", _("Name")),
        Field("pricing", _("Pricing"), choices=pricings),
        Field("price", _("Price"), "decimal"),
        Field("spot_seconds", _("Length in seconds"), "decimal"),
        Field("contracted", _("Contracted"), "number", hint=_("Plays, or impressions. Empty for no cap.")),
        Field("plays_per_day", _("Or plays a day per screen"), "number"),
        Field("share", _("Or share of time (%%)"), "decimal"),
        Field("tolerance", _("Tolerance (%%)"), "decimal"),
        *(dates if has_dates else []),
        Field("from", _("From this hour"), "time"),
        Field("until", _("Until this hour"), "time"),
        Field(
            "weekdays", _("Only on these days"), "weekdays", choices={d: language.label(d) for d in WEEKDAYS}
        ),
    ]


def _booking_fields(numbers: Iterable[int]) -> list[Field]:
    return [
        *(Field(name, label) for name, label in _places().items()),
        Field("item", _("Item"), choices={"": _("Every item"), **{str(each): str(each) for each in numbers}}),
        Field("starts_on", _("First day"), "date"),
        Field("ends_on", _("Last day"), "date"),
    ]
