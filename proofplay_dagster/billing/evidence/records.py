"""The inside of an evidence file: a header, then the terms of each day and screen, each before its airings.

Files outlive releases. A change to these fields, or to the classes that they hold, is a new `format`.
"""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import Annotated, ClassVar, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter

from proofplay_dagster.billing import invoices, pricing
from proofplay_dagster.billing.contracts import ItemTerms
from proofplay_dagster.billing.invoices import Credit, Invoice, Invoiced, ItemRow
from proofplay_dagster.billing.months import Month
from proofplay_dagster.billing.pricing import Delivery
from proofplay_dagster.catalog.terms import BEGINNING, FOREVER
from proofplay_dagster.pipeline.importing.corrections import Correction

_Amount = Annotated[Decimal, Field(ge=0, max_digits=18, decimal_places=6)]
_Instant = Annotated[int, Field(ge=0, lt=2**63)]
_Count = Annotated[int, Field(gt=0, lt=2**64)]
_Milliseconds = Annotated[int, Field(ge=0, lt=2**32)]
_Day = Annotated[date, Field(ge=BEGINNING, le=FOREVER)]
_Pricing = Literal["per_play", "cpm", "flat"]

_PRICEABLE = TypeAdapter[object](tuple[_Pricing, _Count | None, _Milliseconds, _Amount, _Amount, _Amount])


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    def line(self) -> bytes:
        return self.model_dump_json().encode() + b"\n"


class FirstTerms(_Record):
    """An order's terms from `first_day` to `last_day`, from the time when it had only one price."""

    order_id: str
    first_day: date
    last_day: date
    advertiser: str
    tax_id: str
    seller: str
    starts_on: date
    ends_on: date
    pricing: _Pricing
    price: _Amount
    contracted: _Count
    spot_ms: _Milliseconds
    makes_good: str
    has_bookings: bool

    def as_item(self) -> ItemTerms:
        return ItemTerms(
            **self.model_dump(exclude={"has_bookings"}),
            item=1,
            needs_booking=self.has_bookings,
            order_starts_on=self.starts_on,
            order_ends_on=self.ends_on,
        )


class FirstScreenDay(_Record):
    """A screen's terms on one of the network's days, in the first format."""

    day: _Day
    screen_id: str
    listed: bool  # In the catalogue.
    booked: bool  # For this order.
    audience: _Amount
    open_ms: list[tuple[_Instant, _Instant]]


class FirstHeader(_Record):
    """Of an invoice that was closed under rule 1."""

    rules: ClassVar[int] = 1
    body: ClassVar[TypeAdapter[FirstScreenDay]] = TypeAdapter(FirstScreenDay)
    # An airing is a JSON array of these.
    column_types: ClassVar[dict[str, str]] = {
        "screen_id": "LowCardinality(String)",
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

    def line(self) -> bytes:
        later = {"discount", "charges", "due_on", "campaign", "agency", "agency_tax_id"}
        return (
            self.model_dump_json(exclude={"invoice": later, "charged": {"__all__": later}}).encode() + b"\n"
        )

    @property
    def contract(self) -> list[ItemTerms]:
        return [terms.as_item() for terms in self.terms]


class Creative(_Record):
    """A content that an item takes, and the length that it must reach."""

    item: _Count
    content_id: str
    spot_ms: _Milliseconds
    is_own: bool  # The item has a row of its own for it, rather than the order's.


class OrderDay(_Record):
    """What the order's items take on one of the network's days. An item with no creative takes anything."""

    day: _Day
    listed: bool  # The order is in the catalogue.
    creatives: list[Creative]


class ScreenDay(_Record):
    """A screen's terms on one of the network's days."""

    day: _Day
    screen_id: str
    listed: bool  # In the catalogue.
    timezone: str
    booked: list[int]  # The items, where 0 stands for all.
    open_ms: list[tuple[_Instant, _Instant]]
    audiences: list[tuple[_Instant, _Amount | None]]  # Each holds from its instant until the next.


def _priceable(terms: ItemTerms) -> ItemTerms:
    _PRICEABLE.validate_python(
        (terms.pricing, terms.contracted, terms.spot_ms, terms.price, terms.tolerance, terms.agency_discount)
    )
    return terms


class Header(_Record):
    """Of an invoice that was closed under rule 2."""

    body: ClassVar[TypeAdapter[ScreenDay | OrderDay]] = TypeAdapter(
        Annotated[ScreenDay | OrderDay, Field(union_mode="left_to_right")]
    )
    column_types: ClassVar[dict[str, str]] = FirstHeader.column_types | {
        "item": "UInt64",
        "audience": "Decimal(18, 6)",
        "logged_audience": "Nullable(Decimal(18, 6))",
    }

    format: Literal["proofplay-evidence-2"]
    rules: Literal[2]
    invoice: Invoice
    items: list[ItemRow]
    timezone: str
    closed_at: AwareDatetime
    batch: int
    catalog_version: int
    terms: Annotated[list[Annotated[ItemTerms, AfterValidator(_priceable)]], Field(min_length=1)]
    charged: list[Invoiced]
    credits: list[Credit]
    corrections: list[Correction]  # Made before the close, on the screens and days of the order's airings.
    columns: list[str]

    @property
    def contract(self) -> list[ItemTerms]:
        return self.terms


AnyHeader = FirstHeader | Header
HEADER = TypeAdapter[AnyHeader](Annotated[AnyHeader, Field(discriminator="format")])


class Tally:
    """Billable plays and their impressions, added up by item and day."""

    def __init__(self) -> None:
        self._sums: dict[tuple[int, date], tuple[int, Decimal]] = {}

    def add(self, item: int, day: date, plays: int, impressions: Decimal) -> None:
        plays_before, impressions_before = self._sums.get((item, day), (0, pricing.NO_UNITS))
        self._sums[item, day] = (plays_before + plays, impressions_before + impressions)

    def differences(self, header: AnyHeader) -> Sequence[str]:
        """Each figure of the header's invoice that these plays do not bear out."""
        month, contract, rules = Month.parse(header.invoice.month), header.contract, header.rules
        deliveries = [Delivery(*key, *sums) for key, sums in self._sums.items()]
        priced = pricing.price(contract, deliveries, month.last_day, rules)
        counted = invoices.draw_up(month, contract, priced, header.charged, header.credits, rules)
        causes = invoices.differences(header.invoice, counted)
        if isinstance(header, Header) and header.items != invoices.item_rows(month, contract, priced):
            causes.append(invoices.ROWS_DIFFER)
        return causes
