"""The rows of `gap_map`: reading them, and changing them all at once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.gaps.kinds import KINDS
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

RUNS = ("aired", "numbered", "set_aside")

NO_END_MS = 2**42 - 1
NO_DAY = 2**16 - 1
EPOCH = date(1970, 1, 1)

_AS_ONE_PART = {
    "max_insert_block_size": 2**31,
    "min_insert_block_size_rows": 2**31,
    "min_insert_block_size_bytes": 0,
}


class Entry(NamedTuple):
    """The `gap_entries` table describes each field."""

    kind: str
    day: int
    screen_id: str
    start_ms: int
    end_ms: int
    boot: int = 0
    first_seq: int = 0
    last_seq: int = 0
    lines: int = 0
    last_end_ms: int = 0
    shut_down: bool = False
    received_ms: int = 0
    last_received_ms: int = 0


_TYPES = {"kind": pa.string(), "screen_id": pa.string(), "shut_down": pa.bool_(), "day": pa.uint16()}
_SCHEMA = pa.schema(
    {name: _TYPES.get(name, pa.int64() if name.endswith("_ms") else pa.uint64()) for name in Entry._fields}
)


@dataclass(frozen=True)
class Watermark:
    """The map has the lines up to `batch`, which are all those received before `heard_ms`."""

    batch: int = 0
    heard_ms: int = 0

    def entry(self) -> Entry:
        return Entry("mark", NO_DAY, "", 0, self.heard_ms, last_seq=self.batch)


def mark(warehouse: Warehouse) -> Watermark:
    return Watermark(**warehouse.row(SQL["mark"]))


def day_of(ms: int, zone: ZoneInfo) -> int:
    return (days.instant(ms, zone).date() - EPOCH).days


def of(rows: pa.Table) -> list[Entry]:
    """The rows of a query that has at least the fields without a default."""
    columns = (
        rows[name].to_numpy().tolist()
        if name in rows.column_names
        else [Entry._field_defaults[name]] * len(rows)
        for name in Entry._fields
    )
    return list(map(Entry._make, zip(*columns, strict=True)))


def table(entries: Sequence[Entry]) -> pa.Table:
    return pa.table(list(zip(*entries, strict=True)), schema=_SCHEMA) if entries else _SCHEMA.empty_table()


def by_screen(entries: Iterable[Entry]) -> defaultdict[str, list[Entry]]:
    found = defaultdict(list)
    for entry in entries:
        found[entry.screen_id].append(entry)
    return found


def since(warehouse: Warehouse, first_days: Mapping[str, int]) -> list[Entry]:
    """The runs and gaps of some screens, each from a day of its own on."""
    return of(warehouse.query(SQL["since"], tables={"wanted": _days(first_days)}, kinds=[*RUNS, *KINDS]))


def last_aired_before(warehouse: Warehouse, first_days: Mapping[str, int]) -> dict[str, int]:
    """For each screen, the last day with airings before a day of its own, or 0."""
    found: dict[str, int] = {}
    for reach in (1, 16, NO_DAY):  # Nearly every screen aired the day before.
        if wanted := {screen: day for screen, day in first_days.items() if screen not in found}:
            rows = warehouse.query(SQL["last_aired"], tables={"wanted": _days(wanted)}, reach=reach)
            found.update(zip(rows["id"].to_pylist(), rows["last_day"].to_pylist(), strict=True))
    return dict.fromkeys(first_days, 0) | found


def of_boots(warehouse: Warehouse, kinds: Sequence[str], runs: Sequence[Entry]) -> list[Entry]:
    """The entries of some kinds that share a screen and a boot number with any of `runs`."""
    if not runs:
        return []
    wanted = table(runs).select(["screen_id", "boot"])
    return of(warehouse.query(SQL["of_boots"], tables={"wanted": wanted}, kinds=list(kinds)))


def change(warehouse: Warehouse, old: set[Entry], new: set[Entry]) -> None:
    """Put `new` in the place of `old`. One part appears whole or not at all."""
    gone, added = list(old - new), list(new - old)
    copies = pa.array([-1] * len(gone) + [1] * len(added), pa.int32())
    warehouse.insert("gap_entries", table(gone + added).append_column("copies", copies), _AS_ONE_PART)


def _days(first_days: Mapping[str, int]) -> pa.Table:
    return pa.table(
        {"id": pa.array(first_days, pa.string()), "first_day": pa.array(first_days.values(), pa.int32())}
    )
