"""The kinds of file: their columns, and how each is read and written."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any

from proofplay_dagster.catalog import audience_cells, cells
from proofplay_dagster.catalog.cells import DAY_S, Cell, NumberFormat
from proofplay_dagster.catalog.terms import BEGINNING, FOREVER
from proofplay_dagster.translation.phrases import phrase
from proofplay_verify.opening import ALWAYS, clock_text, weekdays_text

Key = tuple[Any, ...]  # Text, but for an item's number.
Terms = Mapping[str, Any]  # By the column names of the warehouse. Never changed in place.

REQUIRED: Any = object()

PLACES = ("venue", "venue_type", "city", "tag")  # What a booking can name in the place of a screen.
QUANTITIES = ("contracted", "plays_per_day", "share")
ALWAYS_OPEN = {"opens_s": 0, "closes_s": DAY_S}


@dataclass(frozen=True)
class Column:
    name: str
    read: Callable[[Cell, NumberFormat], Any]
    blank: Any = REQUIRED  # What an empty cell means.
    write: Callable[[Any], str] = str
    stored_as: str = ""

    @cached_property
    def term(self) -> str:
        return self.stored_as or self.name

    def text(self, value: Any) -> str:
        return "" if value == self.blank else self.write(value)


@dataclass(frozen=True, eq=False)
class Kind:
    """The columns begin with the key. An entry of a `ranged` kind may have several rows, each a range."""

    name: str
    plural: str
    key_size: int
    columns: tuple[Column, ...]
    ranged: bool = False
    derived: tuple[tuple[str, Any], ...] = ()  # Terms that no file gives, with their first values.

    @cached_property
    def key(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns[: self.key_size])

    @cached_property
    def terms(self) -> tuple[Column, ...]:
        return self.columns[self.key_size :]

    @cached_property
    def blank(self) -> Terms:
        """The terms of a new entry whose file has only its key."""
        return {column.term: column.blank for column in self.terms} | dict(self.derived)

    def label(self, key: Key) -> str:
        named = dict(zip(self.key, key, strict=True))
        order, screen = named.get("order_id"), named.get("screen_id")
        if named.get("item"):
            order = phrase("item %(item)s of %(order)s", item=named["item"], order=order)
        match self.name:
            case "screens":
                return phrase("screen %(id)s", id=screen)
            case "hours":
                return phrase("hours of %(screen)s on %(day)s", screen=screen, day=named["day"])
            case "audience":
                return phrase("audience of %(screen)s on %(day)s", screen=screen, day=named["day"])
            case "orders":
                return phrase("order %(id)s", id=order)
            case "items":
                return order or ""
            case "bookings":
                place = ", ".join(filter(None, (screen, self.rest_of_key(key))))
                return phrase("booking of %(order)s on %(screen)s", order=order, screen=place)
            case "creatives":
                return phrase("creative %(id)s of %(order)s", id=named["content_id"], order=order)
            case "venues":
                return phrase("venue %(name)s", name=self.rest_of_key(key))
        return self.plural

    def rest_of_key(self, key: Key) -> str:
        """What tells an entry from others of its order, screen, day and item."""
        if self is BOOKINGS:
            return ", ".join(f"{name} {word}" for name, word in zip(PLACES, key[3:], strict=True) if word)
        return key[1] if self is CREATIVES else ", ".join(filter(None, key)) if self is VENUES else ""


def _text(name: str) -> Column:
    return Column(name, cells.text, "")


def _percent(name: str) -> Column:
    return Column(name, cells.percent, Decimal(0), cells.decimal_text)


def _money(amount: Decimal) -> str:
    return cells.decimal_text(amount, least_places=2)


def _seconds(ms: int) -> str:
    return cells.decimal_text(Decimal(ms) / 1000)


def _limit(name: str, blank: date | None) -> Column:
    return Column(name, cells.day, blank)


_SCREEN_ID = Column("screen_id", cells.identifier)
_ORDER_ID = Column("order_id", cells.identifier)
_ANY_ITEM = Column("item", cells.count, 0)
_DAY = Column("day", cells.weekday_or_day)
_OPENS = Column("opens", cells.time_s, None, clock_text, "opens_s")
_CLOSES = Column("closes", cells.time_s, None, clock_text, "closes_s")
_FROM = Column("from", cells.start_s, ALWAYS.from_s, clock_text, "from_s")
_UNTIL = Column("until", cells.end_s, ALWAYS.until_s, clock_text, "until_s")
_DATES = (_limit("starts_on", BEGINNING), _limit("ends_on", FOREVER))

_PRICING = Column("pricing", cells.pricing)
_PRICE = Column("price", cells.amount, write=_money)
_CONTRACTED = Column("contracted", cells.count, 0)
_SPOT = Column("spot_seconds", cells.duration_ms, REQUIRED, _seconds, "spot_ms")
_FINER_TERMS = (
    Column("plays_per_day", cells.count, 0),
    Column("share", cells.share, Decimal(0), cells.decimal_text),
    _percent("tolerance"),
    Column("weekdays", cells.weekdays, ALWAYS.weekdays, weekdays_text),
    _FROM,
    _UNTIL,
)

SCREENS = Kind(
    "screens",
    phrase("screens"),
    1,
    (
        _SCREEN_ID,
        _text("venue"),
        _text("venue_type"),
        _text("city"),
        Column("timezone", cells.zone, ""),
        _OPENS,
        _CLOSES,
        Column("audience", audience_cells.read, None, audience_cells.write),
        _limit("active_from", BEGINNING),
        _limit("active_until", FOREVER),
        Column("tags", cells.tags, (), ", ".join),
        _text("address"),
        _text("state"),
        Column("latitude", cells.latitude, None, cells.decimal_text),
        Column("longitude", cells.longitude, None, cells.decimal_text),
    ),
    derived=(("added_on", BEGINNING),),
)
HOURS = Kind("hours", phrase("hours"), 2, (_SCREEN_ID, _DAY, _OPENS, _CLOSES), ranged=True)
AUDIENCE = Kind(
    "audience",
    phrase("audience"),
    2,
    (
        _SCREEN_ID,
        _DAY,
        _FROM,
        _UNTIL,
        Column("audience", audience_cells.millionths, write=audience_cells.millionths_text),
    ),
    ranged=True,
)
ORDERS = Kind(
    "orders",
    phrase("orders"),
    1,
    (
        _ORDER_ID,
        Column("advertiser", cells.text),
        _text("tax_id"),
        _text("seller"),
        Column("starts_on", cells.day),
        Column("ends_on", cells.day),
        # An order whose items are in items.csv leaves these empty.
        replace(_PRICING, blank=""),
        replace(_PRICE, blank=None),
        _CONTRACTED,
        replace(_SPOT, blank=0),
        Column("makes_good", cells.identifier, ""),
        _text("campaign"),
        _text("agency"),
        _text("agency_tax_id"),
        _percent("agency_discount"),
        Column("due_days", cells.number_of_days, None),
        _limit("cancelled_on", None),
        _text("name"),
        *_FINER_TERMS,
    ),
    derived=(("has_bookings", False), ("has_own_bookings", False)),
)
ITEMS = Kind(
    "items",
    phrase("items"),
    2,
    (
        _ORDER_ID,
        Column("item", cells.count),
        _text("name"),
        *_DATES,
        _PRICING,
        _PRICE,
        _SPOT,
        _CONTRACTED,
        *_FINER_TERMS,
    ),
    derived=(("has_own_bookings", False),),
)
BOOKINGS = Kind(
    "bookings",
    phrase("bookings"),
    7,
    (
        _ORDER_ID,
        replace(_SCREEN_ID, blank=""),
        _ANY_ITEM,
        *map(_text, PLACES[:3]),
        Column("tag", cells.tag, ""),
        *_DATES,
    ),
    ranged=True,
)
CREATIVES = Kind(
    "creatives",
    phrase("creatives"),
    3,
    (
        _ORDER_ID,
        Column("content_id", cells.identifier),
        _ANY_ITEM,
        _text("name"),
        replace(_SPOT, name="seconds", blank=0),
    ),
)
VENUES = Kind(
    "venues",
    phrase("venues"),
    2,
    (
        Column("venue", cells.text),
        _text("city"),
        _text("owner"),
        _text("tax_id"),
        _percent("revenue_share"),
        Column("minimum", cells.amount, Decimal(0), _money),
    ),
)
NETWORK = Kind(
    "network",
    phrase("network"),
    0,
    (
        Column("name", cells.text),
        _text("tax_id"),
        _text("address"),
        Column("currency", cells.currency, "BRL"),
        _text("logo"),  # A file names the image. The term is the image itself, in base 64.
    ),
)

KINDS = {
    kind.name: kind
    for kind in (SCREENS, HOURS, ORDERS, BOOKINGS, ITEMS, CREATIVES, AUDIENCE, VENUES, NETWORK)
}

# The kinds whose entries belong to a screen, an order or an item, and go with it.
FOLLOWERS = {
    SCREENS: (HOURS, AUDIENCE, BOOKINGS),
    ORDERS: (ITEMS, BOOKINGS, CREATIVES),
    ITEMS: (BOOKINGS, CREATIVES),
}


def owner_key(owner: Kind, kind: Kind, key: Key) -> Key:
    """The key of the screen, order or item that an entry names."""
    return tuple(key[kind.key.index(name)] for name in owner.key)


def is_worked_out(terms: Terms) -> bool:
    """Whether an item's `contracted` comes from its `plays_per_day` or `share`."""
    return bool(terms.get("plays_per_day") or terms.get("share"))


def written(kind: Kind, terms: Terms) -> list[dict[str, str]]:
    """An entry's terms as the rows of a file, without its key."""
    if kind.ranged:
        return [
            {column.name: column.text(value) for column, value in zip(kind.terms, values, strict=True)}
            for values in terms["ranges"] or [(None, None)]  # A closed day has one row, with no hours.
        ]
    row = {column.name: column.text(terms[column.term]) for column in kind.terms}
    if kind is SCREENS and ALWAYS_OPEN.items() <= terms.items():
        row.update(opens="", closes="")
    if is_worked_out(terms):
        row.update(contracted="")
    return [row]
