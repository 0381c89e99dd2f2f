"""The forms that make good an order's gaps, with a credit or with airtime."""

from collections.abc import Callable
from dataclasses import replace

from flask import Blueprint, url_for
from flask.typing import ResponseReturnValue

from proofplay_dagster.billing import amendments, credits
from proofplay_dagster.catalog.places import Places
from proofplay_dagster.console import language, params, proposals
from proofplay_dagster.console.language import _
from proofplay_dagster.console.pages.credits import effect_on_payable, open_months, typed_amount
from proofplay_dagster.console.proposals import Change, Done, Field, Preview
from proofplay_dagster.console.state import today
from proofplay_dagster.gaps.kinds import KINDS
from proofplay_dagster.gaps.make_goods import free_order, granting, shortfall
from proofplay_dagster.gaps.make_goods.shortfall import Shortfall
from proofplay_dagster.translation.phrases import grouped, money, phrase
from proofplay_dagster.warehouse.client import Warehouse

pages = Blueprint("make_goods", __name__)


@pages.route("/make-good/credit", methods=["GET", "POST"])
def credit() -> ResponseReturnValue:
    def read() -> Change:
        assess, amount, note = _assessment(), typed_amount(), proposals.reason()
        month = params.month(params.text("month")) if params.text("month") else None

        def preview(warehouse: Warehouse) -> Preview:
            short = assess(warehouse)
            its_month, value = month or granting.month_for(warehouse, short), granting.worth(short, amount)
            entry = credits.credit(warehouse, its_month, short.terms.order_id, value, note, dry_run=True)
            return _with_shortfall(Preview(effect_on_payable(warehouse, entry), is_payable=True), short)

        def apply(writer: Warehouse, author: str) -> Done:
            grant = granting.credit(writer, assess(writer), note, amount, month, author)
            return Done(phrase("Make-good %(number)s was granted.", number=grant.number))

        return Change(preview, apply, _order_page(), syncs=True)

    fields = [
        Field("amount", _("Amount"), "decimal", hint=_("Empty for all that the gaps are worth.")),
        Field("month", _("Invoice of"), choices={"": _("The month of the last gap"), **open_months()}),
    ]
    about = _("For the shortfall that gaps explain. Withdrawing its credit takes it back.")
    return proposals.serve(_("Make good with a credit"), about, _fields(fields), read)


@pages.route("/make-good/airtime", methods=["GET", "POST"])
def airtime() -> ResponseReturnValue:
    def read() -> Change:
        assess, note = _assessment(), proposals.reason()
        first, last = params.day("starts_on") or today(), params.day("ends_on") or today()

        def preview(warehouse: Warehouse) -> Preview:
            short = assess(warehouse)
            order_id = granting.free_order_id(warehouse, short, last)
            rows = free_order.rows(warehouse, short, order_id, first, last, ())
            amendment = amendments.add(warehouse, order_id, rows, dry_run=True)
            return _with_shortfall(Preview.of_amendment(amendment), short)

        def apply(writer: Warehouse, author: str) -> Done:
            grant = granting.airtime(writer, assess(writer), note, first, last, author=author)
            return Done(
                phrase("Granted. Schedule it on the players as order %(order)s.", order=grant.airtime)
            )

        return Change(preview, apply, _order_page(), syncs=True)

    fields = [
        Field("starts_on", _("First day of the airtime"), "date", True),
        Field("ends_on", _("Last day of the airtime"), "date", True),
    ]
    about = _(
        "A free order for the shortfall that gaps explain. Undoing its catalogue version takes it back."
    )
    return proposals.serve(_("Make good with airtime"), about, _fields(fields), read)


def _order_page() -> str:
    return url_for("orders.one", id=params.text("order"))


def _fields(particular: list[Field]) -> list[Field]:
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
