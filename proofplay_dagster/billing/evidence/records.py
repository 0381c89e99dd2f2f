"""The inside of an evidence file: a `Header`, then each `ScreenDay` followed by its airings.

Files outlive releases. A change to these fields, or to the classes that they hold, is a new `format`.
"""

from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter

from proofplay_dagster.billing import invoices, pricing
from proofplay_dagster.billing.contracts import ItemTerms
from proofplay_dagster.billing.invoices import Credit, Invoice, Invoiced
from proofplay_dagster.billing.months import Month
from proofplay_dagster.billing.pricing import Delivery
from proofplay_dagster.catalog.terms import BEGINNING, FOREVER

# An airing is a JSON array of these.
COLUMNS = {
    "screen_id": "String",
    "boot": "UInt64",  # In quotes, as many readers of JSON would round it.
    "seq": "UInt64",
    "start_ms": "Int64",
    "clock_offset_ms": "Int64",
    "duration_ms": "UInt32",
    "type": "String",
    "content_id": "String",
    "source": "String",
    "received_ms": "Int64",
    "batch": "UInt32",
    "overlap_ms": "UInt32",
    "verdict": "String",
}

_Amount = Annotated[Decimal, Field(ge=0, max_digits=18, decimal_places=6)]
_Instant = Annotated[int, Field(ge=0, lt=2**63)]
_AMOUNT = TypeAdapter[Decimal](_Amount)


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def line(self) -> bytes:
        return self.model_dump_json().encode() + b"\n"


class FirstTerms(_Record):
    order_id: str
    first_day: date
    last_day: date
    advertiser: str
    tax_id: str
    seller: str
    starts_on: date
    ends_on: date
    pricing: Literal["per_play", "cpm", "flat"]
    price: _Amount
    contracted: Annotated[int, Field(gt=0, lt=2**64)]
    spot_ms: Annotated[int, Field(ge=0, lt=2**32)]
    makes_good: str
    has_bookings: bool

    def as_item(self) -> ItemTerms:
        terms = self.model_dump(exclude={"has_bookings"})
        flight = {"order_starts_on": self.starts_on, "order_ends_on": self.ends_on}
        return ItemTerms(item=1, needs_booking=self.has_bookings, **terms | flight)


class Header(_Record):
    format: Literal["proofplay-evidence-1"]
    invoice: Invoice
    timezone: str
    closed_at: AwareDatetime
    batch: int
    catalog_version: int
    terms: Annotated[list[FirstTerms], Field(min_length=1)]
    charged: list[Invoiced]
    credits: list[Credit]
    columns: list[str]

    def differences(self, deliveries: Iterable[Delivery]) -> list[str]:
        """Each figure of the invoice that these deliveries do not bear out."""
        month, contract = Month.parse(self.invoice.month), [terms.as_item() for terms in self.terms]
        priced = pricing.price(contract, deliveries, rules=1)
        return invoices.differences(
            self.invoice, invoices.draw_up(month, contract, priced, self.charged, self.credits, 1)
        )


class ScreenDay(_Record):
    """A screen's terms on one of the network's days."""

    day: Annotated[date, Field(ge=BEGINNING, le=FOREVER)]
    screen_id: str
    listed: bool  # In the catalogue.
    booked: bool  # For this order.
    audience: _Amount
    open_ms: list[tuple[_Instant, _Instant]]


class Tally:
    """Billable plays, added up by day."""

    def __init__(self) -> None:
        self._days: dict[date, Delivery] = {}

    def add(self, screen: ScreenDay, plays: int) -> None:
        if plays:
            _, day, plays_before, impressions = self._days.get(screen.day, (1, screen.day, 0, Decimal(0)))
            self._days[day] = Delivery(1, day, plays_before + plays, impressions + plays * screen.audience)

    def deliveries(self) -> list[Delivery]:
        return list(self._days.values())
