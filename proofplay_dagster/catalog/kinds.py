"""The four kinds of file: their columns, and how each is read and written."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any

from proofplay_dagster.catalog import cells
from proofplay_dagster.catalog.cells import DAY_S, Cell, NumberFormat
from proofplay_dagster.catalog.phrases import phrase
from proofplay_dagster.catalog.terms import BEGINNING, FOREVER

Key = tuple[str, ...]
Terms = Mapping[str, Any]  # By the column names of the warehouse. Never changed in place.

REQUIRED: Any = object()


@dataclass(frozen=True)
class Column:
    name: str
    read: Callable[[Cell, NumberFormat], Any]
    blank: Any = REQUIRED  # What an empty cell means.
    write: Callable[[Any], str] = str
    stored_as: str = ""

    @property
    def term(self) -> str:
        return self.stored_as or self.name


@dataclass(frozen=True, eq=False)
class Kind:
    """In a `ranged` kind, the last two columns are a range, and an entry may have several rows."""

    name: str
    key: tuple[str, ...]
    columns: tuple[Column, ...]
    ranged: bool = False

    @cached_property
    def required(self) -> list[str]:
        return [column.name for column in self.columns if column.blank is REQUIRED]

    @cached_property
    def terms(self) -> list[Column]:
        return [column for column in self.columns if column.name not in self.key]

    @property
    def plural(self) -> str:
        return {
            SCREENS: phrase("screens"),
            HOURS: phrase("hours"),
            ORDERS: phrase("orders"),
            BOOKINGS: phrase("bookings"),
        }[self]

    def label(self, key: Key) -> str:
        if self is BOOKINGS:
            return phrase("booking of %(order)s on %(screen)s", order=key[0], screen=key[1])
        if self is HOURS:
            return phrase("hours of %(screen)s on %(day)s", screen=key[0], day=key[1])
        return phrase("screen %(id)s", id=key[0]) if self is SCREENS else phrase("order %(id)s", id=key[0])


def _clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}" + f":{seconds % 60:02}" * bool(seconds % 60)


def _decimal(number: Decimal, least_places: int = 0) -> str:
    places = max(least_places, len(f"{number:f}".partition(".")[2].rstrip("0")))
    return f"{number:.{4 if places == 3 else places}f}"  # Three decimals look like thousands.


def _limit(name: str, blank: date) -> Column:
    return Column(name, cells.day, blank, lambda day: "" if day == blank else day.isoformat())


_SCREEN_ID = Column("screen_id", cells.identifier)
_ORDER_ID = Column("order_id", cells.identifier)
_OPENS = Column("opens", cells.time_s, None, _clock, "opens_s")
_CLOSES = Column("closes", cells.time_s, None, _clock, "closes_s")

ALWAYS_OPEN = {"opens_s": 0, "closes_s": DAY_S}

SCREENS = Kind(
    "screens",
    ("screen_id",),
    (
        _SCREEN_ID,
        Column("venue", cells.text, ""),
        Column("venue_type", cells.text, ""),
        Column("city", cells.text, ""),
        Column("timezone", cells.zone, ""),
        _OPENS,
        _CLOSES,
        Column("audience", cells.amount, Decimal(1), _decimal),
        _limit("active_from", BEGINNING),
        _limit("active_until", FOREVER),
    ),
)
HOURS = Kind(
    "hours",
    ("screen_id", "day"),
    (_SCREEN_ID, Column("day", cells.weekday_or_day), _OPENS, _CLOSES),
    ranged=True,
)
ORDERS = Kind(
    "orders",
    ("order_id",),
    (
        _ORDER_ID,
        Column("advertiser", cells.text),
        Column("tax_id", cells.text, ""),
        Column("seller", cells.text, ""),
        Column("starts_on", cells.day),
        Column("ends_on", cells.day),
        Column("pricing", cells.pricing),
        Column("price", cells.amount, write=lambda price: _decimal(price, least_places=2)),
        Column("contracted", cells.count),
        Column(
            "spot_seconds", cells.duration_ms, REQUIRED, lambda ms: _decimal(Decimal(ms) / 1000), "spot_ms"
        ),
        Column("makes_good", cells.identifier, ""),
    ),
)
BOOKINGS = Kind(
    "bookings",
    ("order_id", "screen_id"),
    (_ORDER_ID, _SCREEN_ID, _limit("starts_on", BEGINNING), _limit("ends_on", FOREVER)),
    ranged=True,
)

KINDS = {kind.name: kind for kind in (SCREENS, HOURS, ORDERS, BOOKINGS)}


def written(kind: Kind, terms: Terms) -> list[dict[str, str]]:
    """An entry's terms as the rows of a file, without its key."""
    if kind.ranged:
        first, last = kind.terms
        rows = [{first.name: first.write(a), last.name: last.write(b)} for a, b in terms["ranges"]]
        return rows or [{first.name: "", last.name: ""}]
    row = {column.name: column.write(terms[column.term]) for column in kind.terms}
    if kind is SCREENS and ALWAYS_OPEN.items() <= terms.items():
        row.update(opens="", closes="")
    return [row]
