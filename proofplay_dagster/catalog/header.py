"""Finding a sheet's header, and from it the kind of file and its separator."""

import difflib
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from proofplay_dagster.catalog.cells import Cell
from proofplay_dagster.catalog.kinds import KINDS, Kind
from proofplay_dagster.catalog.phrases import phrase
from proofplay_dagster.catalog.sheets import MAX_COLUMNS, Sheet
from proofplay_dagster.errors import ProofplayError

MAX_ROWS_ABOVE = 50


@dataclass(frozen=True)
class Header:
    kind: Kind
    separator: str
    row: int
    width: int  # Up to the last column that has a name.
    positions: dict[str, int]
    ignored: list[str]


def find(sheet: Sheet) -> Header | None:
    """The row that has the most columns of one kind of file, if any row has one."""
    candidates = []
    for separator, rows in sheet.rows.items():
        # Quotes look misplaced under the wrong separator. Under the right one, reading the rows says so.
        with suppress(ProofplayError):
            for number, row in islice(rows(), MAX_ROWS_ABOVE + 1):
                names = {_bare(cell) for cell in row[:MAX_COLUMNS]}
                for kind in KINDS.values():
                    if known := sum(_bare(column.name) in names for column in kind.columns):
                        whole = all(_bare(name) in names for name in kind.required)
                        candidates.append(((known, whole, -number), kind, separator, number, row))
    if not candidates:
        return None
    (_, whole, _), kind, separator, number, row = max(candidates, key=lambda candidate: candidate[0])
    place = phrase("%(place)s, row %(row)s", place=sheet.place, row=number)
    titles = [str(cell).strip() for cell in row]
    width = max(position for position, title in enumerate(titles) if title) + 1
    if width > MAX_COLUMNS:
        raise ProofplayError(
            phrase(
                "%(place)s: there are more than %(most)s columns. Delete those not needed.",
                place=place,
                most=MAX_COLUMNS,
            )
        )

    # A file called bookings that has lost its order_id must not pass for a list of screens.
    named = KINDS.keys() & re.findall("[a-z]+", sheet.name.lower())
    if len(named) == 1 and (kind.name == "screens" or not whole):
        kind = KINDS[named.pop()]

    columns = {_bare(column.name): column.name for column in kind.columns}
    positions: dict[str, int] = {}
    for position, title in enumerate(titles[:width]):
        if (name := columns.get(_bare(title))) and positions.setdefault(name, position) != position:
            raise ProofplayError(
                phrase("%(place)s: there are two columns called %(name)s. Keep one.", place=place, name=name)
            )
    ignored = [title for title in titles if title and _bare(title) not in columns]
    absent = [bare for bare, name in columns.items() if name not in positions]
    for title in ignored:
        # Ignoring a misspelt `audience` would bill every screen at the default.
        bare = _bare(re.sub(r"\(.*\)", "", title[:100]))
        for meant in difflib.get_close_matches(bare, absent, n=1, cutoff=0.8):
            raise ProofplayError(
                phrase(
                    "%(place)s: the column %(title)s looks like %(name)s. Call it that, or "
                    "something else if it is not.",
                    place=place,
                    title=repr(title[:100]),
                    name=columns[meant],
                )
            )
    needed = kind.required + ["opens", "closes"] * bool(positions.keys() & {"opens", "closes"})
    if missing := [name for name in needed if name not in positions]:
        raise ProofplayError(
            phrase(
                "%(place)s: a file of %(kind)s needs the column %(names)s.",
                place=place,
                kind=kind.plural,
                names=", ".join(missing),
            )
        )
    return Header(kind, separator, number, width, positions, ignored)


def _bare(title: Cell) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", str(title)).lower())
