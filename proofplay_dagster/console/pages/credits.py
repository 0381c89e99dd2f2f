"""Credits, charges and waivers: their list, and the forms that enter and withdraw them."""

from collections.abc import Callable
from datetime import date
from decimal import Decimal
from functools import partial

from flask import Blueprint, abort, render_template, url_for
from flask.typing import ResponseReturnValue

from proofplay_dagster.billing import closes, credits, drafts, scope
from proofplay_dagster.billing.credits import CreditEntry
from proofplay_dagster.billing.repricing import Effect
from proofplay_dagster.catalog import cells, terms
from proofplay_dagster.console import language, params, proposals
from proofplay_dagster.console.language import _
from proofplay_dagster.console.proposals import Change, Done, Field, Preview
from proofplay_dagster.console.state import console, today
from proofplay_dagster.translation.phrases import phrase
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.invoices import Credit
from proofplay_verify.months import Month
from proofplay_verify.pricing import NO_MONEY

pages = Blueprint("credits", __name__)

_Enter = Callable[..., CreditEntry]  # A function of `billing.credits` that lacks its warehouse and author.


@pages.get("/credits")
def every() -> str:
    warehouse, order_id, month = console().warehouse, params.text("order"), params.text("month")
    entries = credits.entries(warehouse)
    withdrawals = {entry.withdraws: entry for entry in entries}
    rows = [
        vars(entry) | {"withdrawal": withdrawals.get(entry.number)}
        for entry in reversed(entries)
        if not entry.withdraws and order_id in ("", entry.order_id) and month in ("", entry.month)
    ]
    return render_template(
        "credits.html",
        entries=params.page(params.matching(rows, "order_id", "reason", "author")),
        order_id=order_id,
        month=month and params.month(month),
        kinds=_kinds(),
        closed_through=str(closes.last_closed_day(warehouse) or date.min)[:7],
    )


@pages.route("/credits/new", methods=["GET", "POST"])
def enter() -> ResponseReturnValue:
    def read() -> Change:
        kind, order_id, amount = params.choice("kind", _kinds()), params.text("order").strip(), typed_amount()
        given = {"month": params.month(params.text("month")), "order_id": order_id}
        if (kind in ("credit", "charge")) != (amount is not None):
            abort(400, _("A credit or a charge needs an amount. A waiver takes none."))
        entering: dict[str, _Enter] = {
            "credit": partial(credits.credit, amount=amount or NO_MONEY),
            "charge": partial(credits.charge, amount=amount or NO_MONEY),
            "waiver": credits.waive,
            "adjustment_waiver": partial(credits.waive, adjustment_only=True),
        }
        return _entry(partial(entering[kind], **given, reason=proposals.reason()), order_id)

    fields = [
        Field("order", _("Order"), is_required=True),
        Field("kind", _("Kind"), choices=_kinds()),
        Field("month", _("Invoice of"), choices=open_months()),
        Field("amount", _("Amount"), "decimal", hint=_("Leave it empty for a waiver.")),
        proposals.reason_field(_("The advertiser sees it.")),
    ]
    about = _("It changes what is payable on one invoice, and can be withdrawn until its month is closed.")
    return proposals.serve(_("Enter a credit or a charge"), about, fields, read)


@pages.route("/credits/withdraw", methods=["GET", "POST"])
def withdraw() -> ResponseReturnValue:
    def read() -> Change:
        number = params.number("number", 0, 1, 10**9)
        return _entry(partial(credits.withdraw, number=number, reason=proposals.reason()), "")

    fields = [Field("number", _("Entry no."), "fixed"), proposals.reason_field()]
    about = _("The entry stays in the books, and no longer counts.")
    return proposals.serve(_("Withdraw a credit or a charge"), about, fields, read)


def _kinds() -> dict[str, str]:
    return {
        "credit": _("Credit"),
        "charge": _("Charge"),
        "waiver": _("Waiver of the invoice"),
        "adjustment_waiver": _("Waiver of the adjustment"),
    }


def open_months() -> dict[str, str]:
    """From the next to be closed through the one after this."""
    ledger, last = closes.ledger(console().warehouse), Month.containing(today()).next
    months = [ledger[-1].month.next if ledger else Month.containing(console().home.settings.first_day)]
    while months[-1] < last:
        months.append(months[-1].next)
    return {str(month): language.month(month) for month in months}


def typed_amount() -> Decimal | None:
    if not (text := params.text("amount").strip()):
        return None
    try:
        return cells.amount(text, cells.NumberFormat.detect("", [text], []))
    except ValueError as cause:
        abort(400, f"“{text}” {language.said(cause)}.")


def _entry(enter: _Enter, order_id: str) -> Change:
    def preview(warehouse: Warehouse) -> Preview:
        entry = enter(warehouse, dry_run=True)
        others = [each.number for each in credits.entries(warehouse) if each.order_id == entry.order_id]
        return Preview(effect_on_payable(warehouse, entry), is_payable=True, basis=others)

    def apply(writer: Warehouse, author: str) -> Done:
        entry = enter(writer, author=author)
        if entry.withdraws:
            return Done(phrase("Entry %(number)s was withdrawn.", number=entry.withdraws))
        return Done(phrase("Entry %(number)s is in the books.", number=entry.number))

    return Change(preview, apply, url_for(".every", order=order_id or None))


def effect_on_payable(warehouse: Warehouse, entry: CreditEntry) -> list[Effect]:
    month, order_id = Month.parse(entry.month), entry.order_id
    if not scope.billable_contracts(warehouse, month, terms.current_version(warehouse), order_id):
        return []  # It has left the catalogue, and has no invoice.
    standing = credits.of_month(warehouse, month).get(order_id, [])
    proposed = [credit for credit in standing if credit.number != entry.withdraws]
    proposed += [] if entry.withdraws else [Credit(entry.number, entry.kind, entry.amount, entry.reason)]
    drawn = (
        drafts.preview(warehouse, month, only=order_id, credited={order_id: each})
        for each in (standing, proposed)
    )
    before, after = (sum((invoice.payable for invoice in draft.invoices), NO_MONEY) for draft in drawn)
    return [Effect(order_id, entry.month, before, after, after - before, closed=False)]
