"""Digests lines to the few runs a day from which a screen's gaps are traced.

An `aired` run is time filled with airings, of any source. A `numbered` run is a range of seq of one boot
that were accepted, and a `set_aside` run is a range that were not. A `long` run is one airing of an order
that lasted long enough to hide a gap, if it was a frozen spot.
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import date
from string import Template
from typing import Any

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.gaps import entries
from proofplay_dagster.gaps.entries import NO_DAY, MapEntry, day_number
from proofplay_dagster.gaps.joining import IDLE_MS
from proofplay_dagster.pipeline import voids
from proofplay_dagster.pipeline.importing.raw import PLAYER
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = voids.filled(
    statements(__file__),
    is_voided=voids.is_voided("{through:UInt32}"),
    is_unnumbered=voids.is_voided("{through:UInt32}", voids.UNNUMBERING),
)

_TRUE_SEQ_SOURCES = [PLAYER]  # A card's lines too. Other systems' logs get their seq from the import.
_MAX_RUNS_AN_HOUR = 16  # Of one boot. Past this, the query makes one ragged run of them.


@dataclass(frozen=True)
class LineRange:
    """The lines of the batches after one and through another, on a range of screens."""

    after: int
    through: int
    first_screen: str = ""
    last_screen: str = "\U0010ffff" * 65


def digest_batches(
    warehouse: Warehouse, lines: LineRange, kinds: Iterable[str] = entries.RUNS
) -> list[MapEntry]:
    """Returns short runs, which are not joined yet."""
    return _digest(warehouse, lines, kinds, warehouse.query(SQL["hours"], **asdict(lines)), range(NO_DAY))


def digest_days(warehouse: Warehouse, lines: LineRange, first: date, last: date) -> list[MapEntry]:
    """Like `digest_batches`, but only the runs that start on some network days."""
    bounds = days.bounds(first, last, warehouse.zone)
    hours = range(bounds["start_ms"] // days.HOUR_MS, (bounds["end_ms"] - 1) // days.HOUR_MS + 1)
    numbers = range(day_number(first), day_number(last) + 1)
    runs = _digest(warehouse, lines, entries.RUNS, pa.table({"hour": pa.array(hours, pa.uint32())}), numbers)
    return [run for run in runs if run.day in numbers]


def find_outages(warehouse: Warehouse, lines: LineRange) -> list[MapEntry]:
    return entries.from_rows(warehouse.query(SQL["outages"], **asdict(lines)))


def _digest(
    warehouse: Warehouse, lines: LineRange, kinds: Iterable[str], hours: pa.Table, day_numbers: range
) -> list[MapEntry]:
    values: dict[str, Any] = {
        **asdict(lines),
        "first_day": day_numbers[0],
        "last_day": day_numbers[-1],
        "zone": warehouse.zone.key,
        "sources": _TRUE_SEQ_SOURCES,
        "idle_ms": IDLE_MS,
        "max_runs": _MAX_RUNS_AN_HOUR,
    }

    def query(name: str, **tables: pa.Table) -> pa.Table:
        sql = Template(SQL[name]).substitute(chosen=SQL["chosen"])
        return warehouse.query(sql, tables={"hours": hours, **tables}, **values)

    return [
        run
        for kind in kinds
        for run in entries.from_rows(query(kind, spans=query("spans")) if kind == "numbered" else query(kind))
    ]
