"""Each venue's statement for a month: its part of the invoices, and what it is owed of that."""

from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction

import pyarrow as pa

from proofplay_dagster.billing import closes, drafts, venue_earnings
from proofplay_dagster.billing.drafts import Draft
from proofplay_dagster.catalog import terms
from proofplay_dagster.catalog.terms import Venue
from proofplay_dagster.sql import statements as sql_statements
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify import pricing
from proofplay_verify.months import Month
from proofplay_verify.pricing import NO_MONEY

SQL = sql_statements(__file__)

_Place = tuple[str, str]  # A venue's name and city.
_NO_VENUE = ("", "")


@dataclass(frozen=True)
class Statement:
    """The `venue_statements` table describes each field."""

    venue: str
    city: str
    owner: str
    tax_id: str
    revenue_share: Decimal
    minimum: Decimal
    revenue: Decimal
    share: Decimal
    brought_forward: Decimal
    owed: Decimal
    carried_forward: Decimal


def statements(warehouse: Warehouse, month: Month) -> list[Statement]:
    """A month's statements in order of venue and city: frozen if it is closed, and provisional if not.

    A month that was closed under rule 1 has none.
    """
    if closes.find(warehouse, month):
        frozen = [Statement(**row) for row in warehouse.rows(SQL["frozen"], month=month.first_day)]
        return [replace(row, revenue_share=pricing.plain(row.revenue_share)) for row in frozen]
    draft = drafts.preview(warehouse, month, by_day=True)
    return draw_up(warehouse, draft, venue_earnings.unrecorded(warehouse, draft))


def draw_up(warehouse: Warehouse, draft: Draft, earnings: pa.Table) -> list[Statement]:
    """The statements that go with a draft's invoices, given its `venue_earnings.unrecorded`."""
    is_next = not drafts.is_ahead(draft.month, closes.ledger(warehouse))
    balances = {
        (row["venue"], row["city"]): row
        for row in warehouse.rows(SQL["balances"], tables={"unrecorded": earnings}, with_closed=is_next)
    }
    unstated = {place: Fraction(row["unstated"]) for place, row in balances.items() if row["unstated"]}
    invoiced = sum((invoice.total - invoice.discount for invoice in draft.invoices), NO_MONEY)
    unstated = unstated or {_NO_VENUE: Fraction(0)}
    revenues = dict(zip(unstated, pricing.apportion(invoiced, list(unstated.values())), strict=True))

    agreed = _agreed_terms(warehouse, draft)
    drawn = []
    for place in sorted({*balances, *revenues, *agreed}):
        revenue = revenues.get(place, NO_MONEY)
        brought_forward = balances[place]["carried"] if place in balances else NO_MONEY
        if revenue or brought_forward or place in agreed:
            drawn.append(_statement(place, agreed.get(place), revenue, brought_forward))
    return drawn


def _agreed_terms(warehouse: Warehouse, draft: Draft) -> dict[_Place, Venue]:
    """Each venue's last terms in the month, under the name and city that its screens have.

    Letter case does not matter, and terms that name no city hold wherever the name has none of its own.
    """
    month, version = draft.month, draft.catalog_version
    by_name = {
        (venue.venue.casefold(), venue.city.casefold()): venue
        for timeline in terms.venue_periods(warehouse, version).values()
        for venue in timeline
        if venue.first_day <= month.last_day and month.first_day <= venue.last_day
    }
    agreed, unused = {}, dict(by_name)
    for row in warehouse.rows(SQL["places"], version=version, last=month.last_day):
        name, city = row["venue"].casefold(), row["city"].casefold()
        if venue := by_name.get(key := (name, city if (name, city) in by_name else "")):
            is_first = unused.pop(key, None)  # A minimum is owed once.
            agreed[row["venue"], row["city"]] = venue if is_first else replace(venue, minimum=NO_MONEY)
    return agreed | {(venue.venue, venue.city): venue for venue in unused.values()}


def _statement(place: _Place, venue: Venue | None, revenue: Decimal, brought_forward: Decimal) -> Statement:
    percent = pricing.plain(venue.revenue_share) if venue else Decimal(0)
    minimum = pricing.rounded(Fraction(venue.minimum)) if venue else NO_MONEY
    share = pricing.rounded(Fraction(revenue) * Fraction(percent) / 100)
    return Statement(
        *place,
        owner=venue.owner if venue else "",
        tax_id=venue.tax_id if venue else "",
        revenue_share=percent,
        minimum=minimum,
        revenue=revenue,
        share=share,
        brought_forward=brought_forward,
        owed=max(minimum, share + brought_forward),
        carried_forward=min(NO_MONEY, share + brought_forward),
    )
