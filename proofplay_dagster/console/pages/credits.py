"""Credits, charges, waivers and make-goods: their list, and the forms that enter and withdraw them."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import partial

from flask import Blueprint, abort, render_template, url_for
from flask.typing import ResponseReturnValue

from proofplay_dagster.billing import amendments, closes, credits, drafts, scope
from proofplay_dagster.billing.credits import CreditEntry
from proofplay_dagster.billing.repricing import Effect
from proofplay_dagster.catalog import cells, terms
from proofplay_dagster.catalog.places import Places
from proofplay_dagster.console import language, params, proposals
from proofplay_dagster.console.language import _
from proofplay_dagster.console.proposals import Change, Field, Preview
from proofplay_dagster.console.state import console, today
from proofplay_dagster.gaps.kinds import KINDS
from proofplay_dagster.gaps.make_goods import free_order, granting, shortfall
from proofplay_dagster.gaps.make_goods.shortfall import Shortfall
from proofplay_dagster.translation.phrases import grouped, money, phrase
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
        kind, order_id, amount = params.choice("kind", _kinds()), params.text("order").strip(), _amount()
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
        Field("month", _("Invoice of"), choices=_open_months()),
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


@pages.route("/make-good/credit", methods=["GET", "POST"])
def make_good_credit() -> ResponseReturnValue:
    def read() -> Change:
        assess, amount, note = _assessment(), _amount(), proposals.reason()
        month = params.month(params.text("month")) if params.text("month") else None

        def preview(warehouse: Warehouse) -> Preview:
            short = assess(warehouse)
            its_month, value = month or granting.month_for(warehouse, short), granting.worth(short, amount)
            entry = credits.credit(warehouse, its_month, short.terms.order_id, value, note, dry_run=True)
            return _with_shortfall(Preview(_effect_on_payable(warehouse, entry), is_payable=True), short)

        def apply(writer: Warehouse, author: str) -> str:
            grant = granting.credit(writer, assess(writer), note, amount, month, author)
            return phrase("Make-good %(number)s was granted.", number=grant.number)

        return Change(preview, apply, _order_page(), syncs=True)

    fields = [
        Field("amount", _("Amount"), "decimal", hint=_("Empty for all that the gaps are worth.")),
        Field("month", _("Invoice of"), choices={"": _("The month of the last gap"), **_open_months()}),
    ]
    about = _("For the shortfall that gaps explain. Withdrawing its credit takes it back.")
    return proposals.serve(_("Make good with a credit"), about, _make_good_fields(fields), read)


@pages.route("/make-good/airtime", methods=["GET", "POST"])
def make_good_airtime() -> ResponseReturnValue:
    def read() -> Change:
        assess, note = _assessment(), proposals.reason()
        first, last = params.day("starts_on") or today(), params.day("ends_on") or today()

        def preview(warehouse: Warehouse) -> Preview:
            short = assess(warehouse)
            order_id = granting.free_order_id(warehouse, short, last)
            rows = free_order.rows(warehouse, short, order_id, first, last, ())
            amendment = amendments.add(warehouse, order_id, rows, dry_run=True)
            return _with_shortfall(Preview.of_amendment(amendment), short)

        def apply(writer: Warehouse, author: str) -> str:
            grant = granting.airtime(writer, assess(writer), note, first, last, author=author)
            return phrase("Granted. Schedule it on the players as order %(order)s.", order=grant.airtime)

        return Change(preview, apply, _order_page(), syncs=True)

    fields = [
        Field("starts_on", _("First day of the airtime"), "date", True),
        Field("ends_on", _("Last day of the airtime"), "date", True),
    ]
    about = _(
        "A free order for the shortfall that gaps explain. Undoing its catalogue version takes it back."
    )
    return proposals.serve(_("Make good with airtime"), about, _make_good_fields(fields), read)


def _kinds() -> dict[str, str]:
    return {
        "credit": _("Credit"),
        "charge": _("Charge"),
        "waiver": _("Waiver of the invoice"),
        "adjustment_waiver": _("Waiver of the adjustment"),
    }


def _open_months() -> dict[str, str]:
    """From the next to be closed through the one after this."""
    ledger, last = closes.ledger(console().warehouse), Month.containing(today()).next
    months = [ledger[-1].month.next if ledger else Month.containing(console().home.settings.first_day)]
    while months[-1] < last:
        months.append(months[-1].next)
    return {str(month): language.month(month) for month in months}


def _amount() -> Decimal | None:
    if not (text := params.text("amount").strip()):
        return None
    try:
        return cells.amount(text, cells.NumberFormat.detect("", [text], []))
    except ValueError as cause:
        abort(400, f"“{text}” {language.said(cause)}.")


def _order_page() -> str:
    return url_for("orders.one", id=params.text("order"))


def _entry(enter: _Enter, order_id: str) -> Change:
    def preview(warehouse: Warehouse) -> Preview:
        entry = enter(warehouse, dry_run=True)
        others = [each.number for each in credits.entries(warehouse) if each.order_id == entry.order_id]
        return Preview(_effect_on_payable(warehouse, entry), is_payable=True, basis=others)

    def apply(writer: Warehouse, author: str) -> str:
        entry = enter(writer, author=author)
        if entry.withdraws:
            return phrase("Entry %(number)s was withdrawn.", number=entry.withdraws)
        return phrase("Entry %(number)s is in the books.", number=entry.number)

    return Change(preview, apply, url_for(".every", order=order_id or None))


def _effect_on_payable(warehouse: Warehouse, entry: CreditEntry) -> list[Effect]:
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


def _make_good_fields(particular: list[Field]) -> list[Field]:
    kinds = {"": _("All"), **{kind: language.label(kind) for kind in KINDS}}
    return [
        Field("order", _("Order"), "fixed"),
        *particular,
        Field("from", _("Only gaps from"), "date"),
        Field("to", _("Only gaps up to"), "date"),
        Field("kind", _("Only gaps of this kind"), choices=kinds),
        Field("city", _("Only this city")),
        Field("venue", _("Only this venue")),
        Field("screen", _("Only this screen")),
        proposals.reason_field(_("The advertiser sees it.")),
    ]


def _assessment() -> Callable[[Warehouse], Shortfall]:
    order_id, (first, last) = params.text("order"), params.open_period()
    screens, venues, cities, kinds = (
        tuple(filter(None, [params.text(name).strip()])) for name in ("screen", "venue", "city", "kind")
    )

    def assess(warehouse: Warehouse) -> Shortfall:
        short = shortfall.assess(warehouse, order_id, first, last, Places(screens, venues, cities), kinds)
        granting.check(short)
        return short

    return assess


def _with_shortfall(preview: Preview, short: Shortfall) -> Preview:
    figures = [
        (phrase("Units short"), grouped(short.short)),
        (phrase("Explained by the gaps"), grouped(short.explained)),
        (phrase("Their value"), money(short.value)),
    ]
    if short.charged_for_missing:
        charged = phrase(
            "The order is billed %(amount)s for what it did not deliver, as the rest of a flat price.",
            amount=money(short.charged_for_missing),
        )
    else:
        charged = phrase("What was not delivered was not billed. A make-good comes on top, and is no refund.")
    notes = [charged, *short.warnings, *preview.notes]
    return replace(preview, figures=figures, notes=notes, basis=(preview.basis, short.earlier))
