"""Finding a sheet's header, and from it the kind of file and its separator."""

import difflib
import re
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from proofplay_dagster.catalog.kinds import (
    AUDIENCE,
    BOOKINGS,
    FOLLOWERS,
    HOURS,
    KINDS,
    NETWORK,
    ORDERS,
    PLACES,
    REQUIRED,
    SCREENS,
    Kind,
)
from proofplay_dagster.catalog.sheets import MAX_COLUMNS, Sheet
from proofplay_dagster.catalog.titles import KINDS_IN_PORTUGUESE, bare, column_titles
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.translation.phrases import phrase

MAX_ROWS_ABOVE = 50

# The name of each column of a kind, by each of its titles.
_NAMES = {
    kind: {title: column.name for column in kind.columns for title in column_titles(column.name)}
    for kind in KINDS.values()
}

# Any file may carry these as notes of its own. Dropping one alters neither a verdict nor a price.
_DESCRIPTIVE = {"tipo"}.union(
    *map(column_titles, ("name", "address", "state", "latitude", "longitude", "owner", "campaign"))
)


@dataclass(frozen=True)
class Header:
    kind: Kind
    separator: str
    row: int
    width: int  # Up to the last column that has a name.
    positions: dict[str, int]
    ignored: list[str]


def find(sheet: Sheet) -> Header | None:
    """The row that has the most columns of one kind of file, if any row could be a header."""
    words = {bare(word) for word in re.split(r"[-_.\s\d]+", sheet.name)}
    named = {KINDS[name] for word in words if (name := KINDS_IN_PORTUGUESE.get(word, word)) in KINDS}
    candidates = []
    for separator, rows in sheet.rows.items():
        # Quotes look misplaced under the wrong separator. Under the right one, reading the rows says so.
        with suppress(ProofplayError):
            for number, row in islice(rows(), MAX_ROWS_ABOVE + 1):
                cells = {bare(str(cell)[:100]) for cell in row[:MAX_COLUMNS]}
                for kind, by_title in _NAMES.items():
                    names = {by_title[title] for title in cells & by_title.keys()}
                    if names and (kind in named or _could_be(kind, names)):
                        rank = (len(names), not _missing(kind, names), kind in named, kind.key_size, -number)
                        candidates.append((rank, kind, names, separator, number, row))
    if not candidates:
        return None
    _, kind, names, separator, number, row = max(candidates, key=lambda candidate: candidate[0])
    # A file called bookings that has lost a column of its key must not pass for screens or for orders.
    if len(named) == 1 and (
        _missing(kind, names)
        or (kind is SCREENS and words & {BOOKINGS.name, HOURS.name, ORDERS.name})
        or (kind is ORDERS and "advertiser" not in names and named <= set(FOLLOWERS[ORDERS]))
    ):
        (kind,) = named
    titles = [str(cell).strip() for cell in row]
    width = max(position for position, title in enumerate(titles) if title) + 1
    try:
        positions, ignored = _columns(kind, titles[:width])
    except ValueError as error:
        raise ProofplayError(
            phrase("%(place)s, row %(row)s: %(cause)s.", place=sheet.place, row=number, cause=error.args[0])
        ) from None
    return Header(kind, separator, number, width, positions, ignored)


def _could_be(kind: Kind, names: Set[str]) -> bool:
    """Whether these columns tell a sheet from one that holds something else, such as a list of contacts."""
    if kind is NETWORK:
        return len(names - {"address"}) > 1
    return len(names) > 1 or names <= {"screen_id", "order_id"}


def _missing(kind: Kind, names: Set[str]) -> list[str]:
    """The columns without which no row of this kind makes sense."""
    needed = [column.name for column in kind.columns[: kind.key_size] if column.blank is REQUIRED]
    if kind is BOOKINGS and names.isdisjoint(PLACES):
        needed.append("screen_id")
    needed += ["audience"] * (kind is AUDIENCE) + ["opens", "closes"] * bool(names & {"opens", "closes"})
    return [name for name in needed if name not in names]


def _columns(kind: Kind, titles: list[str]) -> tuple[dict[str, int], list[str]]:
    """The position of each known column, and the titles of the others."""
    if len(titles) > MAX_COLUMNS:
        raise ValueError(
            phrase("there are more than %(most)s columns. Delete those not needed", most=MAX_COLUMNS)
        )
    positions: dict[str, int] = {}
    ignored = []
    for position, title in enumerate(titles):
        if not (name := _NAMES[kind].get(bare(title))):
            ignored += [title] * bool(title)
        elif positions.setdefault(name, position) != position:
            raise ValueError(phrase("there are two columns called %(name)s. Keep one", name=name))
    absent = {title: name for title, name in _NAMES[kind].items() if name not in positions}
    for title in ignored:
        # Ignoring a misspelt `audience` would bill every screen at the default.
        for meant in difflib.get_close_matches(bare(re.sub(r"\(.*\)", "", title[:100])), absent, 1, 0.8):
            raise ValueError(
                phrase(
                    "the column %(title)s looks like %(name)s. Call it that, or something else if it is not",
                    title=repr(title[:100]),
                    name=absent[meant],
                )
            )
    if missing := _missing(kind, positions.keys()):
        raise ValueError(
            phrase(
                "a file of %(kind)s needs the column %(names)s", kind=kind.plural, names=", ".join(missing)
            )
        )
    for title in ignored:
        # A state in a booking would be meant to narrow it.
        if bare(title) not in _DESCRIPTIVE or (kind is BOOKINGS and bare(title) in column_titles("state")):
            for other in (other for other in KINDS.values() if bare(title) in _NAMES[other]):
                raise ValueError(
                    phrase(
                        "the column %(title)s belongs in a file of %(other)s, and would have no effect in "
                        "one of %(kind)s. Move it, or call it something else",
                        title=repr(title),
                        other=other.plural,
                        kind=kind.plural,
                    )
                )
    return positions, ignored
