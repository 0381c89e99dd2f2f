"""The rows of `gap_map`: reading them, and changing them all at once."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import pyarrow as pa

from proofplay_dagster.gaps.kinds import KINDS
from proofplay_dagster.pipeline.summaries.watermarks import Watermark
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

RUNS = ("aired", "numbered", "set_aside", "long")

NO_END_MS = 2**42 - 1
NO_DAY = 2**16 - 1
EPOCH = date(1970, 1, 1)

_AS_ONE_PART = {
    "max_insert_block_size": 2**31,
    "min_insert_block_size_rows": 2**31,
    "min_insert_block_size_bytes": 0,
}


class MapEntry(NamedTuple):
    """A gap, a run, an outage or the watermark. The `gap_entries` table describes each field.

    Besides, `lines` of a `numbered` or `set_aside` run is the number of seq in its range that it lacks.
    """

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
    {name: _TYPES.get(name, pa.int64() if name.endswith("_ms") else pa.uint64()) for name in MapEntry._fields}
)


@dataclass(frozen=True)
class MapWatermark(Watermark):
    """The map has the lines up to `batch`, which are all those received before `heard_ms`.

    The map is changed in place and the catalogue is applied when it is read, so it has no build or version.
    """

    heard_ms: int = 0

    def entries(self) -> set[MapEntry]:
        """Its row in the map. The first release stored 0 for its rules, and an empty map has no row."""
        row = MapEntry("mark", NO_DAY, "", 0, self.heard_ms, first_seq=self.rules - 1, last_seq=self.batch)
        return {row} if row.end_ms or row.first_seq or row.last_seq else set()


def load_watermark(warehouse: Warehouse) -> MapWatermark:
    return MapWatermark(**warehouse.row(SQL["watermark"]))


def dark_since(warehouse: Warehouse) -> dict[str, int]:
    """For each screen that has been dark since its last airing, when that began."""
    return {row["id"]: row["since_ms"] for row in warehouse.rows(SQL["dark_since"], no_day=NO_DAY)}


def day_number(day: date) -> int:
    """A day as the map stores it."""
    return (day - EPOCH).days


def from_rows(rows: pa.Table) -> list[MapEntry]:
    """The rows of a query that has at least the fields without a default."""
    columns = (
        rows[name].to_numpy().tolist()
        if name in rows.column_names
        else [MapEntry._field_defaults[name]] * len(rows)
        for name in MapEntry._fields
    )
    return list(map(MapEntry._make, zip(*columns, strict=True)))


def by_screen(entries: Iterable[MapEntry]) -> defaultdict[str, list[MapEntry]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.screen_id].append(entry)
    return groups


def since(warehouse: Warehouse, first_days: Mapping[str, int]) -> list[MapEntry]:
    """The runs and gaps of some screens, each from its first day on."""
    return from_rows(
        warehouse.query(SQL["since"], tables={"wanted": _days(first_days)}, kinds=[*RUNS, *KINDS])
    )


def last_aired_before(warehouse: Warehouse, first_days: Mapping[str, int]) -> dict[str, int]:
    """For each screen, the last day with airings before its first day, or 0."""
    last_days: dict[str, int] = {}
    for reach in (1, 16, NO_DAY):  # Nearly every screen aired the day before.
        if wanted := {screen: day for screen, day in first_days.items() if screen not in last_days}:
            rows = warehouse.query(SQL["last_aired"], tables={"wanted": _days(wanted)}, reach=reach)
            last_days.update(zip(rows["id"].to_pylist(), rows["last_day"].to_pylist(), strict=True))
    return dict.fromkeys(first_days, 0) | last_days


def numbered_runs(warehouse: Warehouse, runs: Sequence[MapEntry]) -> list[MapEntry]:
    """The stored `numbered` runs that share a screen and a boot number with any of `runs`."""
    if not runs:
        return []
    wanted = _table(runs).select(["screen_id", "boot"])
    return from_rows(warehouse.query(SQL["numbered_runs"], tables={"wanted": wanted}))


def earliest_holes(warehouse: Warehouse, runs: Sequence[MapEntry]) -> dict[str, int]:
    """For each screen, the start of its earliest stored gap whose missing seq are among these runs'."""
    wanted = _table(runs).select(["kind", "screen_id", "boot", "first_seq", "last_seq"])
    rows = warehouse.query(SQL["earliest_holes"], tables={"wanted": wanted})
    return dict(zip(rows["id"].to_pylist(), rows["first_ms"].to_pylist(), strict=True))


def change(warehouse: Warehouse, old: set[MapEntry], new: set[MapEntry]) -> None:
    """Put `new` in the place of `old`. One part appears whole or not at all."""
    gone, added = list(old - new), list(new - old)
    copies = pa.array([-1] * len(gone) + [1] * len(added), pa.int32())
    warehouse.insert("gap_entries", _table(gone + added).append_column("copies", copies), _AS_ONE_PART)


def _table(entries: Sequence[MapEntry]) -> pa.Table:
    return pa.Table.from_struct_array(pa.array(entries, pa.struct(_SCHEMA)))


def _days(first_days: Mapping[str, int]) -> pa.Table:
    return pa.table(
        {"id": pa.array(first_days, pa.string()), "first_day": pa.array(first_days.values(), pa.int32())}
    )
