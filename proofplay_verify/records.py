"""The inside of an evidence file: a header, then the terms of each day and screen, each before its airings.

Files outlive releases. A change to these fields, or to the classes that they hold, is a new `format`.
"""

from collections.abc import Sequence
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Literal

import msgspec
from msgspec import Meta, Struct

from proofplay_verify import invoices, pricing
from proofplay_verify.contracts import ItemTerms
from proofplay_verify.corrections import Correction
from proofplay_verify.invoices import Credit, Invoice, Invoiced, ItemRow
from proofplay_verify.months import Month
from proofplay_verify.pricing import Delivery

_Whole = Annotated[int, Meta(ge=0)]
_MILLIONTH = Decimal("0.000001")


def check_amounts(*amounts: Decimal | None) -> None:
    """Refuses a price, a percent or an audience that the warehouse could not hold."""
    for amount in amounts:
        if amount and not (
            amount.is_finite() and 0 < amount < 10**12 and amount == amount.quantize(_MILLIONTH)
        ):
            raise ValueError(f"{amount} is not an amount")


class _Record(Struct, frozen=True, forbid_unknown_fields=True):
    def line(self) -> bytes:
        return msgspec.json.encode(self) + b"\n"


class FirstAiring(Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    """A JSON array, in the first format."""

    screen_id: str
    boot: int  # In quotes, as many readers of JSON would round it.
    seq: int
    start_ms: int
    clock_offset_ms: int
    duration_ms: _Whole
    type: Literal["play", "partial"]
    content_id: str
    source: str
    received_ms: int
    batch: int
    overlap_ms: _Whole
    verdict: str


class Airing(FirstAiring, gc=False):
    item: int
    audience: float  # Only compared. The sums use the exact figures of the terms and of the log.
    logged_audience: Decimal | None


class FirstTerms(_Record, frozen=True):
    """An order's terms from `first_day` to `last_day`, from the time when it had only one price."""

    order_id: str
    first_day: date
    last_day: date
    advertiser: str
    tax_id: str
    seller: str
    starts_on: date
    ends_on: date
    pricing: str
    price: Decimal
    contracted: int
    spot_ms: int
    makes_good: str
    has_bookings: bool

    @classmethod
    def of_item(cls, terms: ItemTerms) -> "FirstTerms":
        named: dict[str, Any] = vars(terms) | {"has_bookings": terms.needs_booking}
        return cls(**{name: named[name] for name in cls.__struct_fields__})

    def as_item(self) -> ItemTerms:
        fields = msgspec.structs.asdict(self)
        return ItemTerms(
            item=1,
            needs_booking=fields.pop("has_bookings"),
            order_starts_on=self.starts_on,
            order_ends_on=self.ends_on,
            **fields,
        )


class Creative(_Record, frozen=True):
    """A content that an item takes, and the length that it must reach."""

    item: _Whole
    content_id: str
    spot_ms: _Whole
    is_own: bool  # The item has a row of its own for it, rather than the order's.


class OrderDay(_Record, frozen=True):
    """What the order's items take on one of the network's days. An item with no creative takes anything."""

    day: date
    listed: bool  # The order is in the catalogue.
    creatives: list[Creative]


class ScreenDay(_Record, frozen=True):
    """A screen's terms on one of the network's days."""

    day: date
    screen_id: str
    listed: bool  # In the catalogue.
    timezone: str
    booked: list[int]  # The items, where 0 stands for all.
    open_ms: list[tuple[int, int]]
    audiences: list[tuple[int, Decimal | None]]  # Each holds from its instant until the next.


class FirstScreenDay(_Record, frozen=True):
    """A screen's terms on one of the network's days, in the first format."""

    day: date
    screen_id: str
    listed: bool  # In the catalogue.
    booked: bool  # For this order.
    audience: Decimal
    open_ms: list[tuple[int, int]]

    def as_screen(self) -> ScreenDay:
        audiences: list[tuple[int, Decimal | None]] = [(0, self.audience)]
        return ScreenDay(
            self.day, self.screen_id, self.listed, "UTC", [0] * self.booked, self.open_ms, audiences
        )


class FirstHeader(_Record, frozen=True, tag_field="format", tag="proofplay-evidence-1"):
    """Of an invoice that was closed under rule 1."""

    rules: ClassVar[int] = 1

    invoice: Invoice
    timezone: str
    closed_at: Annotated[datetime, Meta(tz=True)]
    batch: int
    catalog_version: int
    terms: Annotated[list[FirstTerms], Meta(min_length=1)]
    charged: list[Invoiced]
    credits: list[Credit]
    columns: list[str]

    def line(self) -> bytes:
        fields = msgspec.to_builtins(self)
        for entry in (fields["invoice"], *fields["charged"]):
            for later in ("discount", "charges", "due_on", "campaign", "agency", "agency_tax_id"):
                entry.pop(later, None)
        return msgspec.json.encode(fields) + b"\n"

    @property
    def contract(self) -> list[ItemTerms]:
        return [terms.as_item() for terms in self.terms]


class Header(_Record, frozen=True, tag_field="format", tag="proofplay-evidence-2"):
    """Of an invoice that was closed under rule 2."""

    rules: Literal[2]
    invoice: Invoice
    items: list[ItemRow]
    timezone: str
    closed_at: Annotated[datetime, Meta(tz=True)]
    batch: int
    catalog_version: int
    terms: Annotated[list[ItemTerms], Meta(min_length=1)]
    charged: list[Invoiced]
    credits: list[Credit]
    corrections: list[Correction]  # Made before the close, on the screens and days of the order's airings.
    columns: list[str]

    @property
    def contract(self) -> list[ItemTerms]:
        return self.terms


AnyHeader = FirstHeader | Header
AIRINGS = {1: FirstAiring, 2: Airing}  # By the version of the rules.


def columns(rules: int) -> list[str]:
    return list(AIRINGS[rules].__struct_fields__)


def read_header(line: bytes) -> AnyHeader:
    """Raises `ValueError` unless it has exactly the fields of its format, and its terms can be priced."""
    header: AnyHeader = msgspec.json.decode(line, type=AnyHeader)
    if msgspec.json.decode(header.line()) != msgspec.json.decode(line) or header.columns != columns(
        header.rules
    ):
        raise ValueError("its fields or columns are not those of its format")
    for terms in header.contract:
        check_amounts(terms.price, terms.tolerance, terms.agency_discount)
        has_room = terms.contracted is None or terms.contracted > 0
        if not (terms.pricing in ("per_play", "cpm", "flat") and has_room and terms.spot_ms >= 0):
            raise ValueError(f"item {terms.item} cannot be priced")
    stated = [entry.amount for entry in header.credits]
    stated += [
        figure for entry in header.charged for figure in (entry.billed_units, entry.total, entry.discount)
    ]
    if not all(figure.is_finite() for figure in stated):
        raise ValueError("a credit or an earlier total is not a number")
    return header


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
