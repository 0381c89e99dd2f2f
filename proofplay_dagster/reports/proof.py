"""Proof of play: what one order aired, set against its contract and its invoices."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction
from itertools import groupby

from proofplay_dagster.billing import contracts, delivery, pricing, progress
from proofplay_dagster.billing.contracts import ItemTerms
from proofplay_dagster.billing.months import Month
from proofplay_dagster.billing.pricing import PricedDay
from proofplay_dagster.catalog import terms as catalog
from proofplay_dagster.catalog.places import ANYWHERE, Places
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps.make_goods.listing import MakeGood, make_goods
from proofplay_dagster.reports import airings, standing
from proofplay_dagster.reports.airings import COUNTS, UNBILLED, Selection
from proofplay_dagster.reports.report import Report, percent, summed
from proofplay_dagster.reports.standing import Standing
from proofplay_dagster.rows import Row, number
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

_OF_DAYS = ("order", "month", "day")
_ATTEMPTS = 5


class UnknownOrder(ProofplayError):
    """Not in the catalogue, and never aired."""


@dataclass(frozen=True)
class Proof:
    """Everything is of one moment of the summaries, so each breakdown adds up to the same total."""

    selection: Selection
    standing: Standing
    terms: ItemTerms | None  # As of the period's last day. None if the catalogue lacks the order.
    priced: Sequence[PricedDay]  # The whole flight, on all screens.
    counted: Mapping[str, list[Row]]  # By `day`, and by whatever else was asked for.
    invoices: list[Row]  # Of the period's months, or all by default. Each has its net `late_plays`.
    made_good_by: list[str]
    make_goods: list[MakeGood]

    @property
    def is_priced(self) -> bool:
        """The cap is counted by day over all screens, so no bonus or money belongs to some of them."""
        return self.terms is not None and not self.selection.places

    def rows(self, by: str) -> list[Row]:
        """By `order`, `month` or `day`, or by what was counted."""
        by_day = self.counted["day"]
        if by == "order":
            return [{"order_id": self.selection.order_id, **self.facts(), **self.total()}] if by_day else []
        if by == "month":
            months = groupby(by_day, lambda row: Month.of(row["day"]))
            return [
                {"month": str(month), **self._sum(rows), **self._invoiced(month)} for month, rows in months
            ]
        if by == "day":
            return [{"day": row["day"], **self._sum([row])} for row in by_day]
        return [_with_numbers(row) for row in self.counted[by]]

    def total(self) -> Row:
        return self._sum(self.counted["day"])

    def facts(self) -> Row:
        """The contract, and what the whole flight had delivered by the period's last day."""
        if not self.terms:
            return {}
        to_date = progress.delivered(self.terms, self.priced, self.selection.last)
        return {
            "advertiser": self.terms.advertiser,
            "starts_on": self.terms.starts_on,
            "ends_on": self.terms.ends_on,
            "unit": progress.unit(self.terms),
            "contracted": self.terms.contracted,
            "delivered_to_date": number(to_date),
            "delivered_percent": percent(Fraction(to_date), self.terms.contracted or 0),
        }

    def _sum(self, days: Iterable[Row]) -> Row:
        """Of consecutive days with airings."""
        if not (rows := list(days)):
            return {}
        sums = _with_numbers(summed(rows, (*COUNTS, "impressions", "airtime")))
        if self.is_priced:
            first, last = rows[0]["day"], rows[-1]["day"]
            priced = [day for day in self.priced if first <= day.day <= last]
            sums |= {
                "delivered": number(sum((day.units for day in priced), Decimal())),
                "bonus": number(sum((day.bonus_units for day in priced), Decimal())),
                "amount": pricing.amount_between(self.priced, first, last),
            }
        return sums

    def _invoiced(self, month: Month) -> Row:
        invoice = next((row for row in self.invoices if row["month"] == month), {})
        return {"invoice": invoice.get("number"), "late_plays": invoice.get("late_plays")}


def gather(
    warehouse: Warehouse,
    order_id: str,
    first: date | None = None,
    last: date | None = None,
    breakdowns: Iterable[str] = (),
    places: Places = ANYWHERE,
) -> Proof:
    """`breakdowns` are those of `airings.count`. The default period is the flight and any airings outside."""
    invoiced_until = last or catalog.FOREVER  # An adjustment may come after the flight.
    version = catalog.current_version(warehouse)
    orders = contracts.load(warehouse, version)
    periods = orders.get(order_id, [])
    if not (periods and first and last):
        known = [*(delivery.span(warehouse, order_id) or ())]
        known += [day for terms in periods[-1:] for day in (terms.starts_on, terms.ends_on)]
        if not known:
            raise UnknownOrder(f"Order {order_id!r} is not in the catalogue and has no airings.")
        first = first or min(*known, last or date.max)
        last = last or max(*known, first)
    places.check(warehouse, version)
    selection = Selection(order_id, first, last, places)
    stands = standing.of(warehouse, first, last)

    wanted = {"day", *breakdowns}
    for _ in range(_ATTEMPTS):
        before = warehouse.rows(SQL["marks"])
        with ThreadPoolExecutor() as pool:
            counting = {by: pool.submit(airings.count, warehouse, selection, by, version) for by in wanted}
            billable = warehouse.rows(SQL["billable"], order_id=order_id, through=Month.of(last).last_day)
        counted = {by: future.result() for by, future in counting.items()}
        if _same_until(last, before, warehouse.rows(SQL["marks"])):
            break
    else:
        raise ProofplayError("The summaries kept changing while they were read. Try again in a minute.")

    priced = pricing.price(periods, delivery.by_order(billable).get(order_id, ()))
    invoices = warehouse.rows(SQL["invoices"], order_id=order_id, first=first, last=invoiced_until)
    for invoice in invoices:
        month = invoice["month"] = Month(invoice["month"])
        now = sum(day.plays for day in priced if Month.of(day.day) == month)
        invoice["late_plays"] = now - invoice["billable_plays"]
    terms = progress.terms_by(periods, last) if periods else None
    made_good_by = [other for other, (*_, latest) in orders.items() if latest.makes_good == order_id]
    return Proof(
        selection, stands, terms, priced, counted, invoices, made_good_by, make_goods(warehouse, order_id)
    )


def report(
    warehouse: Warehouse,
    order_id: str,
    first: date | None = None,
    last: date | None = None,
    by: str = "day",
    places: Places = ANYWHERE,
) -> Report:
    """By `order`, `month`, `day`, `screen`, `venue`, `city`, `content` or `window`."""
    proof = gather(warehouse, order_id, first, last, () if by in _OF_DAYS else [by], places)
    return Report(
        f"Proof of play of {order_id} by {by}, {proof.selection.first} to {proof.selection.last}",
        proof.standing,
        proof.rows(by),
        total=proof.total(),
        facts=proof.facts() | places.facts(),
        notes=_notes(proof),
        rare=UNBILLED,
    )


def nothing_aired(selection: Selection) -> str:
    return (
        f"Order {selection.order_id} has no airings from {selection.first} to {selection.last}"
        f"{selection.places}."
    )


def _same_until(last: date, before: list[Row], after: list[Row]) -> bool:
    """Whether no refresh came between two readings of the marks, on a day that the proof rests on."""
    return all(mark in before for mark in after if mark["day"] <= Month.of(last).last_day)


def _with_numbers(row: Row) -> Row:
    return row | {"impressions": number(row["impressions"])} if "impressions" in row else row


def _notes(proof: Proof) -> list[str]:
    notes = [] if proof.counted["day"] else [nothing_aired(proof.selection)]
    if not proof.terms:
        notes.append(f"The catalogue lacks order {proof.selection.order_id}, so nothing is billable yet.")
    elif proof.terms.makes_good:
        notes.append(f"This order makes good {proof.terms.makes_good}.")
    if proof.made_good_by:
        notes.append(f"Made good by {', '.join(proof.made_good_by)}.")
    notes += [note for make_good in proof.make_goods for note in make_good.notes()]
    notes += [
        f"Invoice {invoice['number']} for {invoice['month']} has {invoice['billable_plays']} billable plays. "
        f"Lines that came after its close make a difference of {invoice['late_plays']:+}, "
        "which goes to a later invoice's adjustment."
        for invoice in proof.invoices
        if invoice["late_plays"]
    ]
    return notes
