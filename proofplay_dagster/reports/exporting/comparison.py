"""A legacy dump beside the warehouse: complete plays by screen and network day. Nothing is stored."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.files import intake, logs
from proofplay_dagster.pipeline.files.zones import Zones
from proofplay_dagster.pipeline.importing import batches, raw
from proofplay_dagster.pipeline.parsing import parser
from proofplay_dagster.pipeline.parsing.lines import OFFSET, TYPES, column
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

_QUARTER_MS = 900_000  # Every zone's days begin on one.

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
    broken_rows: int  # Of the dump. They are on no day.


def compare(
    warehouse: Warehouse, paths: list[Path], options: logs.Options, first: date | None, last: date | None
) -> Comparison:
    """The days are those of the dump's first and last play, unless given."""
    dumped: Plays = Counter()
    broken = 0
    for parsed in _parsed(warehouse, paths, options):
        broken += parsed.received - parsed.lines.num_rows
        lines = parsed.lines.filter(column(parsed.lines, "type") == TYPES.index("play"))
        quarters = pa.table({"screen": lines["screen"], "quarter": column(lines, "sent_ms") // _QUARTER_MS})
        quarters = quarters.group_by(["screen", "quarter"]).aggregate([([], "count_all")])
        quarters = quarters.append_column("screen_id", parsed.screens.take(quarters["screen"]))
        dumped += _plays(warehouse, "days", {"quarters": quarters.rename_columns({"count_all": "count"})})
    if not dumped and not (first and last):
        raise ProofplayError("The dump has no plays. To compare it all the same, give --from and --to.")
    first, last = first or min(day for _, day in dumped), last or max(day for _, day in dumped)
    held = _plays(
        warehouse,
        "warehouse",
        {},
        loaded=batches.progress(warehouse).loaded,
        start_ms=days.start_ms(first, warehouse.zone),
        end_ms=days.end_ms(last, warehouse.zone),
    )
    keys = sorted(key for key in dumped.keys() | held.keys() if first <= key[1] <= last)
    return Comparison(
        [ScreenDay(*key, dumped[key], held[key], held[key] - dumped[key]) for key in keys], broken
    )


def _parsed(warehouse: Warehouse, paths: list[Path], options: logs.Options) -> Iterator[parser.Parsed]:
    def refuse(path: Path, why: str) -> None:
        raise ProofplayError(f"{path}: {why}")

    zones = Zones(warehouse, options.timezone)
    settled = zones.settled()  # As an export has them.
    found = (each for part in logs.read(paths, options, refuse, lambda _: None) for each in part)
    uploads = logs.uploads(found, options, lambda screen_id: settled.get(screen_id, zones.default))
    for batch in intake.in_batches(uploads):
        # An hour that happened twice is counted, as its first time.
        vouched = [replace(upload, headers={**upload.headers, OFFSET: "0"}) for _, upload in batch]
        yield parser.parse(raw.table(vouched, [origin for origin, _ in batch], options.source))


def _plays(warehouse: Warehouse, name: str, tables: dict[str, pa.Table], **values: int) -> Plays:
    rows = warehouse.rows(SQL[name], tables=tables, zone=warehouse.zone.key, **values)
    return Counter({(row["screen_id"], row["day"]): row["plays"] for row in rows})
