"""Proof of play: what one order aired, set against its contract and its invoices."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import groupby

from proofplay_dagster.billing import contracts
from proofplay_dagster.billing.contracts import Contract, ItemTerms
from proofplay_dagster.catalog.terms import Network
from proofplay_dagster.gaps.make_goods.listing import MakeGood
from proofplay_dagster.reports.airings import COUNTS, UNBILLED, Selection
from proofplay_dagster.reports.report import Report, percent, summed
from proofplay_dagster.reports.standing import Standing
from proofplay_dagster.rows import Row, number
from proofplay_dagster.translation.phrases import phrase
from proofplay_verify import pricing, progress
from proofplay_verify.months import Month
from proofplay_verify.pricing import PricedDay

# Those of the PDF and the workbook.
BREAKDOWNS = ("item", "day", "venue", "city", "venue_type", "screen", "content", "hour")

NO_AIRINGS: Row = {**dict.fromkeys(COUNTS, 0), "impressions": Decimal(0), "airtime": timedelta()}


@dataclass(frozen=True)
class Proof:
    """Everything is of one moment of the summaries, so each breakdown adds up to the same total."""

    selection: Selection
    standing: Standing
    made_at: datetime  # Now or, for a proof as it was invoiced, the time of the close.
    network: Network
    contract: Contract  # Empty if the catalogue lacks the order.
    priced: Sequence[PricedDay]  # The whole flight, on all screens.
    counted: Mapping[str, list[Row]]  # By `day`, and by whatever else was asked for.
    invoices: list[Row]  # Of the period's months, or all by default. Each has its net `late_plays`.
    made_good_by: list[str]
    make_goods: list[MakeGood]

    @cached_property
    def terms(self) -> ItemTerms | None:
        """For the order's own terms, as of the period's last day."""
        return contracts.order_terms(self.contract, self.selection.last) if self.contract else None

    @cached_property
    def items(self) -> list[ItemTerms]:
        by_item = contracts.by_item(self.contract)
        return [progress.terms_by(periods, self.selection.last) for periods in by_item.values()]

    @property
    def has_aired(self) -> bool:
        return any(row["plays"] for row in self.counted["day"])

    @property
    def is_priced(self) -> bool:
        """The cap is counted by day over all screens, so no bonus or money belongs to some of them."""
        return bool(self.contract) and not self.selection.places

    @property
    def unit(self) -> str | None:
        return progress.shared_unit(self.items)

    @property
    def contracted(self) -> int | None:
        return progress.contracted_in_all(self.items)

    def delivered(self, through: date) -> Decimal:
        """From the start of the flight, in the order's `unit`."""
        return sum((progress.delivered(terms, self.priced, through) for terms in self.items), Decimal())

    def rows(self, by: str) -> list[Row]:
        """By `order`, `month` or `day`, or by what was counted."""
        by_day = self.counted["day"]
        if by == "order":
            return [{"order_id": self.selection.order_id, **self.facts(), **self.total()}] if by_day else []
        if by == "month":
            months = groupby(by_day, lambda row: Month.containing(row["day"]))
            return [
                {"month": str(month), **self._sum(rows), **self._invoiced(month)} for month, rows in months
            ]
        if by == "day":
            return [{"day": row["day"], **self._sum([row])} for row in by_day]
        return self._item_rows() if by == "item" else [_with_numbers(row) for row in self.counted[by]]

    def total(self) -> Row:
        return self._sum(self.counted["day"])

    def facts(self) -> Row:
        """The contract, and what the whole flight had delivered by the period's last day."""
        if not self.terms:
            return {}
        to_date = self.delivered(self.selection.last)
        if len(self.items) == 1:
            share = percent(Fraction(to_date), self.contracted or 0)
        elif capped := [terms for terms in self.items if terms.contracted]:
            share = percent(progress.fulfilment_in_all(capped, self.priced, self.selection.last), 1)
        else:
            share = None
        return {
            "advertiser": self.terms.advertiser,
            "starts_on": self.terms.order_starts_on,
            "ends_on": self.terms.order_ends_on,
            "unit": self.unit,
            "contracted": self.contracted,
            "delivered_to_date": number(to_date) if self.unit else None,
            "delivered_percent": share,
        }

    def report(self, by: str) -> Report:
        selection = self.selection
        title = phrase(
            "Proof of play of %(order)s, %(first)s to %(last)s",
            order=selection.order_id,
            first=selection.first,
            last=selection.last,
        )
        facts = self.facts() | selection.places.facts()
        return Report(title, self.standing, self.rows(by), self.total(), facts, self._notes(), UNBILLED)

    def _sum(self, days: Iterable[Row]) -> Row:
        """Of consecutive rows by day."""
        if not (rows := list(days)):
            return {}
        sums = _with_numbers(summed(rows, list(NO_AIRINGS)))
        if self.is_priced:
            first, last = rows[0]["day"], rows[-1]["day"]
            units = _units([day for day in self.priced if first <= day.day <= last])
            sums |= units if self.unit else dict.fromkeys(units)
            sums["amount"] = pricing.amount_between(self.priced, first, last)
        return sums

    def _item_rows(self) -> list[Row]:
        """Every item, aired or not. A last row with no `item` has the airings that none was in flight for."""
        first, last = self.selection.first, self.selection.last
        counted = {row["item"]: row for row in self.counted["item"]}
        rows, values = [], []
        for terms in self.items:
            priced = [day for day in self.priced if day.terms.item == terms.item and first <= day.day <= last]
            row = {"item": terms.item, "name": terms.name, **counted.pop(terms.item, NO_AIRINGS)}
            if self.is_priced:
                to_date = Fraction(progress.delivered(terms, self.priced, last))
                row |= {"unit": progress.unit(terms), "contracted": terms.contracted, **_units(priced)}
                row["delivered_percent"] = percent(to_date, terms.contracted or 0)
            rows.append(row)
            values.append(sum((day.value for day in priced), Fraction(0)))
        if self.is_priced:
            amounts = pricing.apportion(pricing.amount_between(self.priced, first, last), values)
            rows = [row | {"amount": amount} for row, amount in zip(rows, amounts, strict=True)]
        if counted:
            blank = dict.fromkeys(rows[0] if rows else ("item", "name"))
            rows.append(blank | summed(list(counted.values()), list(NO_AIRINGS)))
        return [_with_numbers(row) for row in rows]

    def _invoiced(self, month: Month) -> Row:
        invoice = next((row for row in self.invoices if row["month"] == month), {})
        return {"invoice": invoice.get("number"), "late_plays": invoice.get("late_plays")}

    def _notes(self) -> list[str]:
        notes = [] if self.has_aired else [nothing_aired(self.selection)]
        if not self.terms:
            lacking = self.selection.order_id
            notes.append(
                phrase("The catalogue lacks order %(order)s, so nothing is billable yet.", order=lacking)
            )
        elif self.terms.makes_good:
            notes.append(phrase("This order makes good %(order)s.", order=self.terms.makes_good))
        if self.made_good_by:
            notes.append(phrase("Made good by %(orders)s.", orders=", ".join(self.made_good_by)))
        notes += [note for make_good in self.make_goods for note in make_good.notes()]
        notes += [
            phrase(
                "Invoice %(number)s for %(month)s has %(plays)s billable plays. Lines and corrections that "
                "came after its close make a difference of %(late)s, which goes to a later invoice's "
                "adjustment.",
                number=invoice["number"],
                month=invoice["month"],
                plays=invoice["billable_plays"],
                late=f"{invoice['late_plays']:+}",
            )
            for invoice in self.invoices
            if invoice["late_plays"]
        ]
        return notes


def nothing_aired(selection: Selection) -> str:
    return phrase(
        "Order %(order)s has no airings from %(first)s to %(last)s%(places)s.",
        order=selection.order_id,
        first=selection.first,
        last=selection.last,
        places=selection.places,
    )


def _units(priced: Sequence[PricedDay]) -> Row:
    return {
        "delivered": number(sum((day.units for day in priced), Decimal())),
        "bonus": number(sum((day.bonus_units for day in priced), Decimal())),
    }


def _with_numbers(row: Row) -> Row:
    return row | {"impressions": number(row["impressions"])} if "impressions" in row else row
