"""Files as entries of the catalogue, with every problem that they have."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from proofplay_dagster.catalog import cells, header, sheets
from proofplay_dagster.catalog.cells import DAY_S, Cell, NumberFormat
from proofplay_dagster.catalog.header import Header
from proofplay_dagster.catalog.kinds import (
    ALWAYS_OPEN,
    BOOKINGS,
    HOURS,
    KINDS,
    REQUIRED,
    SCREENS,
    Column,
    Key,
    Kind,
    Terms,
)
from proofplay_dagster.catalog.phrases import phrase
from proofplay_dagster.catalog.sheets import Sheet
from proofplay_dagster.errors import ProofplayError

MAX_ROWS = 5_000_000  # In one load.
MAX_PROBLEMS = 20_000
MAX_RANGES = 1_000  # Of one entry.

_SHEET_ERROR = re.compile(r"#(N/[AD]|REF!|DIV/0!|VALUE!|VALOR!|NAME\?|NOME\?|N[UÚ]M!|NULL!|NULO!|#{3,})")
_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|totais|total geral):?")


class Problem(NamedTuple):
    place: str  # Empty if the cause names it.
    row: int
    cause: str

    @property
    def text(self) -> str:
        if not self.place:
            return self.cause
        return phrase("%(place)s, row %(row)s: %(cause)s.", place=self.place, row=self.row, cause=self.cause)

    def __str__(self) -> str:
        return str(self.text)


class Refused(ProofplayError):
    """Everything that stands in the way of a change to the catalogue."""

    def __init__(self, problems: Iterable[Problem], ending: str = "") -> None:
        self.problems = sorted(problems, key=lambda problem: problem[:2])
        self.ending = ending
        joint = " " if len(self.problems) == 1 else "\n"
        super().__init__(joint.join([*map(str, self.problems), ending or "Nothing was loaded."]))


class Entry(NamedTuple):
    place: str
    row: int
    terms: Terms  # Only those that the file has a column for.


@dataclass
class Reading:
    zone: ZoneInfo
    sources: list[str] = field(default_factory=list)
    entries: dict[Kind, dict[Key, Entry]] = field(default_factory=lambda: {k: {} for k in KINDS.values()})
    faulty: set[tuple[Kind, Key]] = field(default_factory=set)  # Named by a row that has a problem.
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rows: int = 0

    def refuse(self, place: str, row: int, cause: str) -> None:
        self.problems.append(Problem(place, row, cause))
        if len(self.problems) >= MAX_PROBLEMS:
            raise Refused(
                self.problems,
                phrase("Stopped after %(most)s problems. Nothing was loaded.", most=f"{MAX_PROBLEMS:,}"),
            )


def read(paths: Iterable[Path], zone: ZoneInfo) -> Reading:
    """Raises `Refused` if a whole file cannot be read. Bad rows are left in `problems`."""
    reading = Reading(zone)
    unreadable = []
    for path in sheets.files(paths):
        try:
            _read_file(reading, path)
        except Refused:
            raise
        except ProofplayError as error:
            unreadable.append(Problem("", 0, error.args[0]))
    if unreadable:
        raise Refused(unreadable + reading.problems)
    return reading


def _read_file(reading: Reading, path: Path) -> None:
    found = False
    for sheet in sheets.read(path):
        if not sheet.hidden and (head := header.find(sheet)):
            found = True
            _read_sheet(reading, sheet, head)
        else:
            reading.notes.append(
                phrase("%(place)s: skipped, as it is hidden or has no catalogue columns.", place=sheet.place)
            )
    if not found:
        raise ProofplayError(
            phrase(
                "%(place)s: it is empty, or its first %(most)s rows have no header with "
                "screen_id or order_id.",
                place=path.name,
                most=header.MAX_ROWS_ABOVE,
            )
        )
    reading.sources.append(path.name.encode(errors="replace").decode())  # A name need not be UTF-8.


def _read_sheet(reading: Reading, sheet: Sheet, head: Header) -> None:
    kind, place = head.kind, sheet.place
    if head.ignored:
        reading.notes.append(
            phrase(
                "%(place)s: ignored the column %(names)s.",
                place=place,
                names=", ".join(map(repr, head.ignored)),
            )
        )
    columns = [column for column in kind.columns if column.name in head.positions]
    numbers, rows, distinct = _rows(reading, sheet, head, [head.positions[column.name] for column in columns])
    if not rows:
        reading.notes.append(phrase("%(place)s: there are no rows under the header.", place=place))

    # Each distinct cell, and each distinct set of terms, is read once: bookings repeat a few of them.
    def read_by(*readers: object) -> list[Cell]:
        chosen = [seen for column, seen in zip(columns, distinct, strict=True) if column.read in readers]
        return [sheets.tidy(cell, head.separator) for seen in chosen for cell in seen]

    habits = NumberFormat.of(
        head.separator,
        numbers=read_by(cells.amount, cells.count, cells.duration_ms),
        days=read_by(cells.day, cells.weekday_or_day),
    )
    values = [
        {cell: _value(column, sheets.tidy(cell, head.separator), habits) for cell in seen}
        for column, seen in zip(columns, distinct, strict=True)
    ]
    size = len(kind.key)
    known: dict[tuple[Cell, ...], Terms | list[str]] = {}
    for number, row in zip(numbers, rows, strict=True):
        key = tuple(map(dict.__getitem__, values, row[:size]))
        if (terms := known.get(row[size:])) is None:
            parts = zip(columns[size:], values[size:], row[size:], strict=True)
            terms = known[row[size:]] = _terms(
                kind, {c.term: read[cell] for c, read, cell in parts}, reading.zone
            )
        causes = [part.args[0] for part in key if isinstance(part, ValueError)]
        if kind is SCREENS and not causes and _TOTAL.fullmatch(key[0]):
            causes.append(
                phrase("%(id)s looks like a row of totals, not a screen. Delete or rename it", id=key[0])
            )
        if isinstance(terms, list):
            causes += terms
        elif not causes:
            causes = _add(reading.entries[kind], kind, key, Entry(place, number, terms))
        for cause in causes:
            reading.faulty.add((kind, key))
            reading.refuse(place, number, cause)


def _rows(
    reading: Reading, sheet: Sheet, head: Header, positions: list[int]
) -> tuple[list[int], list[tuple[Cell, ...]], list[dict[Cell, Cell]]]:
    """The numbers and cells of the rows under the header, and each column's distinct cells."""
    numbers, rows = [], []
    distinct: list[dict[Cell, Cell]] = [{} for _ in positions]
    titles = None
    for number, row in sheet.rows[head.separator]():
        if number == head.row:
            titles = row
        if number <= head.row or row == titles or not _filled(row):
            continue
        if len(row) != head.width:
            # In a CSV file, a cell too many or too few has moved the others into the wrong columns.
            if head.separator and (
                _filled(row[head.width :]) or (len(row) < head.width and not head.kind.ranged)
            ):
                cause = phrase(
                    "it has %(cells)s cells, the header %(width)s", cells=len(row), width=head.width
                )
                if len(row) > head.width:
                    cause = phrase(
                        "%(cause)s. Put quotes around a value that has a %(mark)s",
                        cause=cause,
                        mark=repr(head.separator),
                    )
                reading.refuse(sheet.place, number, cause)
                continue
            row = [*row, *[""] * (head.width - len(row))]
        picked = [row[position] for position in positions]
        if head.separator or _filled(picked):
            numbers.append(number)
            rows.append(tuple(map(dict.setdefault, distinct, picked, picked)))
        if reading.rows + len(rows) > MAX_ROWS:
            raise Refused(
                [
                    Problem(
                        sheet.place,
                        number,
                        phrase("a load takes up to %(most)s rows. Split it", most=f"{MAX_ROWS:,}"),
                    )
                ]
            )
    reading.rows += len(rows)
    return numbers, rows, distinct


def _filled(row: Iterable[Cell]) -> bool:
    return any(map(str.strip, map(str, row)))


def _value(column: Column, cell: Cell, habits: NumberFormat) -> Any:
    """What the cell says, or the `ValueError` that says why it cannot be read."""
    if cell == "":
        return (
            ValueError(phrase("%(name)s is empty", name=column.name))
            if column.blank is REQUIRED
            else column.blank
        )
    try:
        if isinstance(cell, str) and _SHEET_ERROR.fullmatch(cell):
            raise ValueError(phrase("is a spreadsheet's error, not a value"))
        return column.read(cell, habits)
    except ValueError as error:
        shown = cells.as_written(cell)
        shown = repr(shown[:80])[1:-1] + "…" * (len(shown) > 80)
        return ValueError(
            phrase("%(name)s (%(cell)s) %(fault)s", name=column.name, cell=shown, fault=error.args[0])
        )


def _terms(kind: Kind, values: dict[str, Any], zone: ZoneInfo) -> Terms | list[str]:
    """One row's terms, or what is wrong with them."""
    causes = [value.args[0] for value in values.values() if isinstance(value, ValueError)]
    values = {term: value for term, value in values.items() if not isinstance(value, ValueError)}
    causes += contradictions(values)
    if values.keys() >= ALWAYS_OPEN.keys():
        opens, closes = values["opens_s"], values["closes_s"]
        if (opens is None) != (closes is None):
            causes.append(phrase("opens and closes go together. Fill in both, or neither"))
        elif opens is not None and opens == closes:
            causes.append(
                phrase("opens and closes are the same time. For the whole day, write 00:00 and 24:00")
            )
        elif opens is not None:
            values.update(opens_s=opens % DAY_S, closes_s=closes or DAY_S)
        elif kind is SCREENS:
            values.update(ALWAYS_OPEN)
    if causes:
        return causes
    if kind is HOURS:
        return {"ranges": () if values.get("opens_s") is None else ((values["opens_s"], values["closes_s"]),)}
    if kind is BOOKINGS:
        return {"ranges": ((values.get("starts_on"), values.get("ends_on")),)}  # None without the column.
    if values.get("timezone") == "":
        values["timezone"] = zone.key
    return values


def contradictions(terms: Terms) -> list[str]:
    """What cannot hold together, among the terms that are there."""
    causes: list[str] = [
        phrase(
            "%(last)s (%(end)s) is before %(first)s (%(start)s)",
            last=last,
            end=terms[last],
            first=first,
            start=terms[first],
        )
        for first, last in (("starts_on", "ends_on"), ("active_from", "active_until"))
        if first in terms and last in terms and terms[last] < terms[first]
    ]
    if terms.get("makes_good") and terms.get("price", Decimal(0)):
        causes.append(phrase("it makes good %(id)s, so its price must be 0", id=terms["makes_good"]))
    return causes


def _add(entries: dict[Key, Entry], kind: Kind, key: Key, entry: Entry) -> list[str]:
    """Add a row to its entry, or say why it cannot stand beside an earlier row."""
    if (first := entries.setdefault(key, entry)) is entry or first.terms == entry.terms:
        return []
    earlier = (
        phrase("row %(row)s", row=first.row)
        if first.place == entry.place
        else phrase("%(place)s, row %(row)s", place=first.place, row=first.row)
    )
    terms = {**first.terms, **entry.terms}
    if not kind.ranged:
        for column in kind.terms:
            if column.term in first.terms and first.terms[column.term] != terms[column.term]:
                return [
                    phrase(
                        "%(entry)s is also in %(earlier)s, with another %(name)s. Keep one",
                        entry=kind.label(key),
                        earlier=earlier,
                        name=column.name,
                    )
                ]
    elif not (first.terms["ranges"] and entry.terms["ranges"]):
        return [
            phrase(
                "%(id)s is both open and closed on %(day)s, here and in %(earlier)s. Keep one",
                id=key[0],
                day=key[1],
                earlier=earlier,
            )
        ]
    elif len(first.terms["ranges"]) >= MAX_RANGES:
        return [
            phrase(
                "the %(entry)s has more than %(most)s rows. Join them",
                entry=kind.label(key),
                most=f"{MAX_RANGES:,}",
            )
        ]
    else:
        terms["ranges"] = tuple(dict.fromkeys(first.terms["ranges"] + entry.terms["ranges"]))
    entries[key] = first._replace(terms=terms)
    return []
