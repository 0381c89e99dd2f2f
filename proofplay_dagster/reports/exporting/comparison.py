"""A legacy dump beside the warehouse: complete plays by screen and network day. Nothing is stored."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline import voids
from proofplay_dagster.pipeline.files import intake, logs
from proofplay_dagster.pipeline.files.screen_rows import ImportReport
from proofplay_dagster.pipeline.files.ties import Ties
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.pipeline.parsing import parser
from proofplay_dagster.pipeline.parsing.lines import OFFSET, TYPES, Reason, column
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = voids.filled(statements(__file__), is_voided=voids.is_voided(voids.LOADED))

_QUARTER_MS = 900_000  # Every zone's days begin on a quarter hour.

Plays = Counter[tuple[str, date]]


@dataclass(frozen=True)
class ScreenDay:
    screen_id: str
    day: date
    dump: int
    warehouse: int
    difference: int  # What the warehouse has more.


@dataclass(frozen=True)
class Comparison:
    days: list[ScreenDay]
    broken_rows: int  # These rows of the dump are on no day.
    unknown_types: int  # Nor are these, whose code is not mapped.


def compare(
    warehouse: Warehouse, paths: list[Path], options: logs.Options, first: date | None, last: date | None
) -> Comparison:
    """The days are those of the dump's first and last play, unless given."""
    dumped: Plays = Counter()
    broken = unknown = 0
    for parsed in _parsed(warehouse, paths, options):
        is_unknown = column(parsed.rejects.table(), "reason") == Reason.UNKNOWN_TYPE
        broken, unknown = broken + int((~is_unknown).sum()), unknown + int(is_unknown.sum())
        lines = parsed.lines.filter(column(parsed.lines, "type") == TYPES.index("play"))
        quarters = pa.table({"screen": lines["screen"], "quarter": column(lines, "sent_ms") // _QUARTER_MS})
        quarters = quarters.group_by(["screen", "quarter"]).aggregate([([], "count_all")])
        quarters = quarters.append_column("screen_id", parsed.screens.take(quarters["screen"]))
        dumped += _plays(warehouse, "days", {"quarters": quarters.rename_columns({"count_all": "count"})})
    if not dumped and not (first and last):
        raise ProofplayError(
            "The dump has no plays. Map their code with --type, or give the days with --from and --to."
        )
    first, last = first or min(day for _, day in dumped), last or max(day for _, day in dumped)
    held = _plays(
        warehouse,
        "warehouse",
        {},
        loaded=batches.progress(warehouse).loaded,
        **days.bounds(first, last, warehouse.zone),
    )
    keys = sorted(key for key in dumped.keys() | held.keys() if first <= key[1] <= last)
    return Comparison(
        [ScreenDay(*key, dumped[key], held[key], held[key] - dumped[key]) for key in keys], broken, unknown
    )


def _parsed(warehouse: Warehouse, paths: list[Path], options: logs.Options) -> Iterator[parser.Parsed]:
    ties, report = Ties(warehouse, options.timezone), ImportReport()
    zones = ties.screen_zones()  # As an export has them.
    each_screen = (rows for part in logs.read(paths, options, report, lambda _: None) for rows in part)
    # With an offset, a time that happened twice is counted, as its first occurrence.
    uploads = logs.uploads(
        each_screen, options, lambda rows: zones.get(rows.screen_id, ties.default_zone), {OFFSET: "0"}
    )
    for batch in intake.in_batches(uploads):
        yield parser.parse(intake.table(batch, options.source))
    if report.refused:
        raise ProofplayError(" ".join(f"{path}: {why}" for path, why in report.refused.items()))


def _plays(warehouse: Warehouse, name: str, tables: dict[str, pa.Table], **values: int) -> Plays:
    rows = warehouse.rows(SQL[name], tables=tables, zone=warehouse.zone.key, **values)
    return Counter({(row["screen_id"], row["day"]): row["plays"] for row in rows})
