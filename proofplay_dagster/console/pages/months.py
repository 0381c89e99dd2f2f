"""Month close: readiness, preview, the close, and each invoice."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple, cast

from flask import Blueprint, Response, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from proofplay_dagster import days
from proofplay_dagster.billing import accounting, closes, closing, credits, drafts, issued, numbering
from proofplay_dagster.billing.adjustments import Adjustment
from proofplay_dagster.billing.closes import Close, Earlier
from proofplay_dagster.catalog import terms
from proofplay_dagster.console import downloads, jobs, params
from proofplay_dagster.console.language import _, reader
from proofplay_dagster.console.query_cache import View
from proofplay_dagster.console.state import console, today, view
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.reports import adjusted_days, proof_sources, readiness, venues
from proofplay_dagster.reports.report import summed
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import progress
from proofplay_verify.invoices import Invoice, ItemRow
from proofplay_verify.months import Month

pages = Blueprint("months", __name__, url_prefix="/months")

_MONEY = ("amount", "adjustment", "discount", "charges", "credits", "payable")


class _Billed(NamedTuple):
    """Some invoices and what explains them, by order."""

    invoices: dict[str, Invoice]
    items: dict[str, list[ItemRow]]
    adjustments: dict[str, list[Adjustment]]


@pages.get("")
def every() -> str:
    ledger = closes.ledger(console().warehouse)
    month = ledger[-1].month.next if ledger else Month.containing(console().home.settings.first_day)
    still_open = []
    while month <= Month.containing(today()):
        still_open.append(month)
        month = month.next
    return render_template("months.html", ledger=ledger, still_open=still_open)


@pages.get("/<name>")
def one(name: str) -> str:
    month = params.month(name)
    outcome = console().jobs.outcome(month)
    if outcome and outcome.is_running:
        g.is_busy = True
        return render_template("closing.html", month=month)
    console().jobs.forget(month)
    if close := closes.find(console().warehouse, month):
        invoices = view().get(None, issued.invoices, month)
        return render_template("month.html", month=month, close=close, **_listed(invoices))
    if outcome and outcome.refusal:
        raise outcome.refusal
    return render_template("month.html", close=None, **_open_month(month))


@pages.route("/<name>/close", methods=["GET", "POST"])
def close(name: str) -> ResponseReturnValue:
    month = params.month(name)
    if request.method == "POST":
        if params.text("confirm").strip() != str(month):
            abort(400, _("Nothing was closed. Go back and type %(month)s to confirm.", month=month))
        earlier = cast(Earlier, params.choice("earlier", ("", "bill", "settled")))
        last_number = params.number("last_number", 0, 0, 10**15) if params.text("last_number") else None
        warehouse, author = console().warehouse, g.user.name

        def close_month() -> None:
            """The page reads the invoices from the warehouse, so the job keeps no result."""
            closing.close(
                warehouse, month, sync=jobs.sync, earlier=earlier, author=author, last_number=last_number
            )

        console().jobs.start(month, close_month)
    elif not closes.find(console().warehouse, month):
        return render_template(
            "close.html", needs_last_number=_needs_last_number(console().warehouse), **_open_month(month)
        )
    return redirect(url_for(".one", name=name), 303)


@pages.get("/<name>/accounting.csv")
def export(name: str) -> Response:
    month, by = _closed(name).month, params.choice("by", ("invoice", "item"))
    text = accounting.as_csv(accounting.rows(console().warehouse, month, reader(), by), reader())
    return downloads.content(text.encode(), f"{by}s-{month}.csv")


@pages.get("/<name>/invoice")
def invoice(name: str) -> str:
    month, order_id, warehouse = params.month(name), params.text("order"), console().warehouse
    close, books = closes.find(warehouse, month), view().books(month.last_day)
    airings = (books, proof_sources.gather, order_id, month.first_day, month.last_day)
    view().begin(*airings)
    billed = view().get(None, _issued, month) if close else view().get(books, _drafted, month, order_id)
    if order_id not in billed.invoices:
        abort(404, _("That order has no invoice in this month. Choose one from the month's list."))
    aired = view().get(*airings)
    by_day = {row["day"]: row for row in aired.rows("day")}
    calendar = [
        (day, by_day.get(day), any(progress.in_flight(item, day, day) for item in aired.contract))
        for day in days.between(month.first_day, month.last_day)
    ]
    return render_template(
        "invoice.html",
        month=month,
        close=close,
        invoice=billed.invoices[order_id],
        items=billed.items.get(order_id, ()),
        adjustments=billed.adjustments.get(order_id, ()),
        entries=credits.of_month(warehouse, month).get(order_id, ()),
        has_aired=aired.has_aired,
        late_plays=sum(row["late_plays"] for row in aired.invoices),
        calendar=calendar,
    )


@pages.get("/<name>/adjustment")
def adjustment(name: str) -> str:
    month, order_id = params.month(name), params.text("order")
    rows = view().get(view().books(month.last_day), adjusted_days.rows, order_id, month)
    return render_template("adjustment.html", month=month, order_id=order_id, days=params.page(rows))


@pages.get("/<name>/proof.<any(pdf, xlsx):kind>")
def proof(name: str, kind: str) -> Response:
    return downloads.invoiced_proof_file(params.text("order"), kind, _closed(name).month)


@pages.get("/<name>/statement.pdf")
def statement(name: str) -> Response:
    return downloads.statement(params.text("order"), _closed(name))


@pages.get("/<name>/evidence")
def evidence(name: str) -> Response:
    return downloads.evidence(params.text("order"), _closed(name).month)


def _closed(name: str) -> Close:
    if not (close := closes.find(console().warehouse, params.month(name))):
        abort(404, _("That month is not closed, so it has no invoices yet."))
    return close


def _issued(warehouse: Warehouse, month: Month) -> _Billed:
    invoices = {each.order_id: each for each in issued.invoices(warehouse, month)}
    return _Billed(invoices, issued.item_rows(warehouse, month), issued.adjustments(warehouse, month))


def _drafted(warehouse: Warehouse, month: Month, order_id: str) -> _Billed:
    draft = drafts.preview(warehouse, month, by_day=True, only=order_id)
    is_adjusted = any(each.adjustment or each.late_units for each in draft.invoices)
    adjustments = drafts.explain_adjustments(warehouse, draft) if is_adjusted else {}
    return _Billed({each.order_id: each for each in draft.invoices}, draft.item_rows(), adjustments)


def _needs_last_number(warehouse: Warehouse) -> bool:
    try:
        numbering.floor(warehouse, None)
    except ProofplayError:
        return True
    return False


def work_ahead(cached: View, warehouse: Warehouse) -> None:
    for close in closes.ledger(warehouse)[-1:]:
        cached.peek(None, _issued, close.month)
    for month in _due_months(warehouse):
        cached.peek(cached.gaps(), survey, month)
        cached.peek(cached.books(month.last_day), drafts.preview, month)
        cached.peek(cached.books(month.last_day), venues.report, month)


def _due_months(warehouse: Warehouse) -> list[Month]:
    """The months that someone is likely to open: this one, and the next to be closed."""
    current, ledger = Month.containing(days.today(warehouse.zone)), closes.ledger(warehouse)
    previous = Month.containing(max(current.first_day - timedelta(days=1), warehouse.home.settings.first_day))
    return sorted({current, ledger[-1].month.next if ledger else previous})


def _open_month(month: Month) -> dict[str, Any]:
    cached, warehouse = view(), console().warehouse
    cached.begin(cached.books(month.last_day), drafts.preview, month)
    surveyed = cached.recent(cached.gaps(), survey, month)
    coming = (
        cached.peek(cached.live(), readiness.on_its_way, month, surveyed.value.per_line) if surveyed else None
    )
    draft = cached.get(cached.books(month.last_day), drafts.preview, month)
    ledger, ready = closes.ledger(warehouse), None
    if surveyed and coming is not None:
        ready = readiness.judged(warehouse, draft, [*coming, *surveyed.value.concerns])
    return {
        "month": month,
        "draft": draft,
        "ready": ready,
        "as_of": surveyed and surveyed.as_of_ms,
        "can_close": not closing.obstacle(warehouse, month),
        "due": ledger[-1].month.next if ledger else month,
        "ends": month.last_day + timedelta(days=1),
        **_listed(draft.invoices),
    }


def survey(warehouse: Warehouse, month: Month) -> readiness.Survey:
    return readiness.survey(warehouse, month, terms.current_version(warehouse))


def _listed(invoices: Sequence[Invoice]) -> dict[str, Any]:
    rows = [vars(each) for each in invoices]
    matching = params.matching(rows, "order_id", "advertiser", "agency")
    return {"invoices": params.page(matching), "count": len(rows), "total": summed(rows, _MONEY)}
