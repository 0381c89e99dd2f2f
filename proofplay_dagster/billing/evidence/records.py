"""The inside of an evidence file: a `Header`, then each `ScreenDay` followed by its airings.

Files outlive releases. A change to these fields, or to the classes that they hold, is a new `format`.
"""

from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter

from proofplay_dagster.billing import invoices, pricing
from proofplay_dagster.billing.invoices import Charged, Credit, Invoice
from proofplay_dagster.billing.months import Month
from proofplay_dagster.billing.pricing import Delivery
from proofplay_dagster.catalog.cells import PRICINGS
from proofplay_dagster.catalog.terms import BEGINNING, FOREVER, Order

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


def _priceable(terms: Order) -> Order:
    _AMOUNT.validate_python(terms.price)
    if terms.pricing not in PRICINGS or not 0 < terms.contracted < 2**64 or not 0 <= terms.spot_ms < 2**32:
        raise ValueError("these terms cannot be priced")
    return terms


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def line(self) -> bytes:
        return self.model_dump_json().encode() + b"\n"


class Header(_Record):
    format: Literal["proofplay-evidence-1"]
    invoice: Invoice
    timezone: str
    closed_at: AwareDatetime
    batch: int
    catalog_version: int
    terms: Annotated[list[Annotated[Order, AfterValidator(_priceable)]], Field(min_length=1)]
    charged: list[Charged]
    credits: list[Credit]
    columns: list[str]

    def differences(self, deliveries: Iterable[Delivery]) -> list[str]:
        """Each figure of the invoice that these deliveries do not bear out."""
        month, priced = Month.parse(self.invoice.month), pricing.price(self.terms, deliveries)
        return invoices.differences(
            self.invoice, invoices.draw_up(month, self.terms, priced, self.charged, self.credits)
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
            day, plays_before, impressions = self._days.get(screen.day, (screen.day, 0, Decimal(0)))
            self._days[day] = Delivery(day, plays_before + plays, impressions + plays * screen.audience)

    def deliveries(self) -> list[Delivery]:
        return list(self._days.values())
