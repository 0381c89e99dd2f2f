"""Checksums of the lines that each batch loaded, by day, and of the lines that the main tables hold now.

A checksum is a sum of one hash for each line, so those of batches, parts and days add up in any order.
The import does not take them. The next check does, from the stage, which is a second copy of the lines.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from string import Template
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from player_agent.protocol import AIRING_TYPES
from proofplay_dagster import days
from proofplay_dagster.pipeline.importing import batches, main_tables
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

_RAW = statements(__file__)
_FRAGMENTS = {name: _RAW[name] for name in ("checksum_columns", "main_lines")}
SQL = {name: Template(sql).safe_substitute(_FRAGMENTS) for name, sql in _RAW.items()}

UNKNOWN = 0  # The `contents` of lines of which some were lost before their checksum was taken.

_BATCHES_AT_ONCE = 2000
_DAYS_AT_ONCE, _LINES_AT_ONCE = 100, 20_000_000
_ROWS_AT_ONCE = 1_000_000_000  # Of parts, so that a long first reading that is stopped keeps its progress.
_LEDGER_ROW = pa.schema(
    {"day": pa.date32(), "batch": pa.uint32(), "name": pa.string()}
    | dict.fromkeys(("lines", "airtime_ms", "identities", "contents", "revision"), pa.uint64())
)


@dataclass(frozen=True)
class Checksum:
    """`line_checksums` describes each field."""

    lines: int
    airtime_ms: int
    identities: int
    contents: int


ByTable = Mapping[str, Checksum]

_NONE = Checksum(0, 0, 0, 0)


def count(*by_table: ByTable) -> int:
    """The lines of some batches."""
    return sum(checksum.lines for each in by_table for checksum in each.values())


def record_new(warehouse: Warehouse) -> int:
    """Take the checksums of the loaded batches that have none. Returns the last loaded batch.

    A batch that has left the stage is taken as the main tables hold it, if it has the right number of lines.
    """
    loaded = batches.progress(warehouse).loaded
    for first in range(warehouse.value(SQL["last_recorded"]) + 1, loaded + 1, _BATCHES_AT_ONCE):
        counts = warehouse.rows(SQL["loaded"], first=first, last=min(first + _BATCHES_AT_ONCE - 1, loaded))
        waiting = {row["batch"]: row["lines"] for row in counts}
        taken = [_LEDGER_ROW.empty_table()]
        for source in ("staged_batches", "held_batches", "spanned_batches"):
            if not waiting:
                break
            rows = warehouse.query(SQL[source], batches=list(waiting), **_values(warehouse))
            totals = rows.group_by("batch").aggregate([("lines", "sum")]).to_pylist()
            whole = [row["batch"] for row in totals if row["lines_sum"] == waiting[row["batch"]]]
            waiting = {batch: waiting[batch] for batch in waiting.keys() - whole}
            rows = rows.filter(pc.is_in(rows["batch"], pa.array(whole, pa.uint32())))
            taken.append(rows.append_column("revision", pa.repeat(0, rows.num_rows)).cast(_LEDGER_ROW))
        warehouse.insert("line_checksums", pa.concat_tables(taken))
    return loaded


def revise(warehouse: Warehouse, day: date, by_batch: Mapping[int, ByTable]) -> None:
    """Put other checksums in the place of those that some batches have for a day."""
    rows = [
        {
            "day": day,
            "batch": batch,
            "name": name,
            "revision": days.now_ms(),
            **asdict(by_table.get(name, _NONE)),
        }
        for batch, by_table in by_batch.items()
        for name in main_tables.TABLES
    ]
    warehouse.insert("line_checksums", pa.Table.from_pylist(rows, _LEDGER_ROW))


def recorded(warehouse: Warehouse, period: Sequence[date], loaded: int) -> dict[date, dict[int, ByTable]]:
    """What each batch up to `loaded` should hold of each of some consecutive days."""
    return _by_day(period, warehouse.rows(SQL["recorded"], first=period[0], last=period[-1], loaded=loaded))


def held(warehouse: Warehouse, period: Sequence[date], loaded: int) -> dict[date, dict[int, ByTable]]:
    """What each batch up to `loaded` does hold of those days. It reads all of their lines."""
    bounds = days.bounds(period[0], period[-1], warehouse.zone)
    return _by_day(period, warehouse.rows(SQL["held_days"], loaded=loaded, **bounds, **_values(warehouse)))


def periods(warehouse: Warehouse, some: Collection[date]) -> list[list[date]]:
    """The days in order. Consecutive ones with few lines come together, so that they can share queries."""
    lines = {row["day"]: row["lines"] for row in warehouse.rows(SQL["lines_by_day"])} if some else {}
    groups: list[list[date]] = []
    for day in sorted(some):
        last = groups[-1] if groups else []
        is_next = 0 < len(last) < _DAYS_AT_ONCE and (day - last[-1]).days == 1
        if is_next and sum(lines.get(each, 0) for each in (*last, day)) <= _LINES_AT_ONCE:
            last.append(day)
        else:
            groups.append([day])
    return groups


def of_lines(warehouse: Warehouse, lines: pa.Table) -> ByTable:
    """The checksums of some lines of one batch and day, with the columns of `plays`."""
    rows = warehouse.rows(SQL["given_lines"], tables={"given": lines}, **_values(warehouse))
    return next(iter(_by_batch(rows).values()), {})


def suspect_days(warehouse: Warehouse) -> tuple[int, list[dict[str, Any]]]:
    """The last loaded batch, and each `day` whose parts do not add up to its checksums.

    Only parts that have not been read before are read. A day can be suspect and whole, when an import
    or a merge was under way, so the caller looks at its lines. `is_summary` says which tables to look at.
    """
    for _ in range(2):  # The first reading can take minutes, during which the import goes on.
        loaded = record_new(warehouse)
        parts = warehouse.query(SQL["parts"])
        unread = warehouse.rows(SQL["unread_parts"], tables={"parts": parts}, rows=_ROWS_AT_ONCE)
        for some in unread:
            statement = SQL["read_summary_parts" if some["table"] == "summaries" else "read_line_parts"]
            warehouse.execute(statement, **some, **_values(warehouse))
        if not unread:
            break
    return loaded, warehouse.rows(SQL["suspect_days"], tables={"parts": parts}, loaded=loaded)


def days_with_lines(warehouse: Warehouse) -> list[date]:
    """Every day that has, or should have, a line or a summary."""
    return [row["day"] for row in warehouse.rows(SQL["days"], **_values(warehouse))]


def _values(warehouse: Warehouse) -> dict[str, Any]:
    return {"zone": warehouse.zone.key, "airing_types": list(AIRING_TYPES)}


def _by_day(period: Sequence[date], rows: Iterable[dict[str, Any]]) -> dict[date, dict[int, ByTable]]:
    of_day = defaultdict(list)
    for row in rows:
        of_day[row["day"]].append(row)
    return {day: _by_batch(of_day[day]) for day in period}


def _by_batch(rows: Iterable[dict[str, Any]]) -> dict[int, ByTable]:
    by_batch: dict[int, dict[str, Checksum]] = {}
    for row in rows:
        checksum = Checksum(row["lines"], row["airtime_ms"], row["identities"], row["contents"])
        by_batch.setdefault(row["batch"], {})[row["name"]] = checksum
    return dict(by_batch)
