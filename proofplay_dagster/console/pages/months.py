"""Month close: readiness, preview, the close, and each invoice."""

import csv
import io
from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from typing import Any, cast

from flask import Blueprint, Response, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from proofplay_dagster import days
from proofplay_dagster.billing import accounting, closes, closing, credits, drafts, issued
from proofplay_dagster.billing.closes import Earlier
from proofplay_dagster.billing.invoices import Invoice
from proofplay_dagster.billing.months import Month
from proofplay_dagster.catalog import terms
from proofplay_dagster.console import downloads, jobs, params
from proofplay_dagster.console.language import _
from proofplay_dagster.console.query_cache import View
from proofplay_dagster.console.state import console, today, view
from proofplay_dagster.reports import proof_sources, readiness
from proofplay_dagster.reports.report import summed
from proofplay_dagster.rows import csv_cell
from proofplay_dagster.warehouse.client import Warehouse

pages = Blueprint("months", __name__, url_prefix="/months")

_MONEY = ("amount", "adjustment", "credits", "payable")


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
    month, own = Month.parse(name), view()
    outcome = console().jobs.outcome(month)
    if outcome and outcome.is_running:
        g.is_busy = True
        return render_template("closing.html", month=month)
    console().jobs.forget(month)
    if close := closes.find(console().warehouse, month):
        invoices = own.get(None, issued.invoices, month)
        return render_template("month.html", month=month, close=close, **_listed(invoices))
    if outcome and outcome.refusal:
        raise outcome.refusal
    return render_template("month.html", close=None, **_open_month(month))


@pages.route("/<name>/close", methods=["GET", "POST"])
def close(name: str) -> ResponseReturnValue:
    month = Month.parse(name)
    if request.method == "POST":
        if params.text("confirm").strip() != str(month):
            abort(400, _("Nothing was closed. Go back and type %(month)s to confirm.", month=month))
        earlier = cast(Earlier, params.choice("earlier", ("", "bill", "settled")))
        console().jobs.start(month, partial(_close, console().warehouse, month, earlier, g.user.name))
    elif not closes.find(console().warehouse, month):
        return render_template("close.html", **_open_month(month))
    return redirect(url_for(".one", name=name), 303)


@pages.get("/<name>/accounting.csv")
def export(name: str) -> Response:
    rows = accounting.rows(console().warehouse, Month.parse(name))
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerows([*rows[:1], *(map(csv_cell, row.values()) for row in rows)])
    return downloads.content(text.getvalue().encode(), f"invoices-{name}.csv")


@pages.get("/<name>/invoice")
def invoice(name: str) -> str:
    month, order_id, own, warehouse = Month.parse(name), params.text("order"), view(), console().warehouse
    closed = closes.find(warehouse, month)
    airings = (own.books(month.last_day), proof_sources.gather, order_id, month.first_day, month.last_day)
    own.begin(*airings)
    if closed:
        invoices = own.get(None, issued.invoices, month)
    else:
        invoices = own.get(own.books(month.last_day), _draft_of_order, month, order_id).invoices
    if not (found := next((each for each in invoices if each.order_id == order_id), None)):
        abort(404, _("That order has no invoice in this month. Choose one from the month's list."))
    aired = own.get(*airings)
    by_day = {row["day"]: row for row in aired.rows("day")}
    padding = [None] * month.first_day.weekday()
    return render_template(
        "invoice.html",
        month=month,
        close=closed,
        invoice=found,
        credits=credits.of_month(warehouse, month).get(order_id, ()),
        late_plays=sum(row["late_plays"] for row in aired.invoices),
        calendar=[
            *padding,
            *((day, by_day.get(day)) for day in days.between(month.first_day, month.last_day)),
        ],
    )


@pages.get("/<name>/evidence")
def evidence(name: str) -> Response:
    return downloads.evidence(params.text("order"), Month.parse(name))


def _draft(month: Month) -> drafts.Draft:
    return view().get(view().books(month.last_day), drafts.preview, month)


def _draft_of_order(warehouse: Warehouse, month: Month, order_id: str) -> drafts.Draft:
    return drafts.preview(warehouse, month, only=order_id)


def work_ahead(own: View, warehouse: Warehouse) -> None:
    for month in _due_months(warehouse):
        own.peek(own.gaps(), _survey, month)
        own.peek(own.books(month.last_day), drafts.preview, month)


def _due_months(warehouse: Warehouse) -> list[Month]:
    """Those that someone is likely to look at: this one, and the next to be closed."""
    current, ledger = Month.containing(days.today(warehouse.zone)), closes.ledger(warehouse)
    previous = Month.containing(max(current.first_day - timedelta(days=1), warehouse.home.settings.first_day))
    return sorted({current, ledger[-1].month.next if ledger else previous})


def _open_month(month: Month) -> dict[str, Any]:
    own, warehouse = view(), console().warehouse
    own.begin(own.books(month.last_day), drafts.preview, month)
    found = own.recent(own.gaps(), _survey, month)
    coming = own.peek(own.live(), readiness.on_its_way, month, found.value.per_line) if found else None
    draft, ledger, ready = _draft(month), closes.ledger(warehouse), None
    if found and coming is not None:
        ready = readiness.judged(warehouse, draft, [*coming, *found.value.concerns])
    return {
        "month": month,
        "draft": draft,
        "ready": ready,
        "as_of": found and found.as_of_ms,
        "can_close": not closing.obstacle(warehouse, month),
        "due": ledger[-1].month.next if ledger else month,
        "ends": month.last_day + timedelta(days=1),
        **_listed(draft.invoices),
    }


def _survey(warehouse: Warehouse, month: Month) -> readiness.Survey:
    return readiness.survey(warehouse, month, terms.current_version(warehouse))


def _listed(invoices: Sequence[Invoice]) -> dict[str, Any]:
    rows = [vars(each) for each in invoices]
    found = params.matching(rows, "order_id", "advertiser")
    return {"invoices": params.page(found), "count": len(rows), "total": summed(rows, _MONEY)}


def _close(warehouse: Warehouse, month: Month, earlier: Earlier, author: str) -> None:
    closing.close(warehouse, month, sync=jobs.sync, earlier=earlier, author=author)
