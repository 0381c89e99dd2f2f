"""The marks that say what each day of a view was made from. A day without a current one cannot be read."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.bi import views
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps import entries
from proofplay_dagster.pipeline.checks import freshness
from proofplay_dagster.pipeline.summaries import watermarks
from proofplay_dagster.pipeline.summaries.watermarks import Watermark
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

PATIENCE_MS = 3_600_000  # Summaries are refreshed every 10 minutes. This far behind, they are not shown.
TICK_MS = 600_000  # Gaps grow with the clock too, by steps of this.

_PASSES = 10
_ROW = pa.schema(
    {"day": pa.date32(), "inputs": pa.string(), "digest": pa.string()}
    | dict.fromkeys(("build", "previous_build"), pa.uint64())
)


@dataclass(frozen=True)
class Mark:
    inputs: str = ""  # While these stay the same, so do the day's rows.
    digest: str = ""  # Changes when the rows do. Empty if there are none.
    build: int = 0


@dataclass(frozen=True)
class State:
    """All that the views rest on, at the moment `asked_ms` of the server's clock."""

    asked_ms: int
    version: int
    summaries: dict[date, Watermark]
    overdue: frozenset[date]  # The days whose summaries have long been waiting for a refresh.
    gap_map: entries.MapWatermark

    @property
    def stamp(self) -> str:
        """Marks with the same one need no checking."""
        tick = self.asked_ms // TICK_MS
        return views.fingerprint(tick, self.version, self.summaries, sorted(self.overdue), self.gap_map)


def writer(view: str) -> str:
    return f"bi-{view}"


def state(warehouse: Warehouse) -> State:
    row = warehouse.row(SQL["state"], patience_ms=PATIENCE_MS)
    summaries = watermarks.load_watermarks(warehouse)
    overdue = set(row["overdue"])
    if row["is_version_old"]:
        overdue |= watermarks.judged_otherwise(warehouse, summaries)
    gap_map = entries.load_watermark(warehouse)
    return State(row["asked_ms"], row["version"], summaries, frozenset(overdue), gap_map)


def load(warehouse: Warehouse, view: str) -> dict[date, Mark]:
    rows = warehouse.rows(views.named(warehouse, SQL["marks"]), view=view)
    return {row.pop("day"): Mark(**row) for row in rows}


@dataclass(frozen=True)
class Check:
    """One refresh of a view, by the holder of its lock."""

    warehouse: Warehouse
    view: str
    state: State
    through_ms: int  # When the newest upload that it counts was received.
    stored: dict[date, Mark]

    @classmethod
    def begin(cls, warehouse: Warehouse, view: str) -> "Check":
        summarized_ms = warehouse.row(freshness.SQL["received_through"])["summarized"]
        now = state(warehouse)
        through_ms = now.gap_map.heard_ms if view == "gaps" else summarized_ms
        return cls(warehouse, view, now, through_ms, load(warehouse, view))

    def publish(self, by_day: Mapping[date, Mark]) -> None:
        """Readers see all of these days change at once."""
        if not by_day:
            return
        rows = [
            {"day": day, **vars(mark), "previous_build": self.stored.get(day, mark).build}
            for day, mark in by_day.items()
        ]
        self.warehouse.execute(
            views.named(self.warehouse, SQL["publish"]),
            tables={"published": pa.Table.from_pylist(rows, _ROW)},
            view=self.view,
            stamp=self.state.stamp,
            asked_ms=self.state.asked_ms,
            through_ms=self.through_ms,
        )


# Each day's inputs as they are now.
Inputs = Callable[[Warehouse, State, Sequence[date]], dict[date, str]]
# Writes some days' rows, and yields each build with its days.
Write = Callable[[Warehouse, State, Sequence[date]], Iterator[tuple[int, Sequence[date]]]]


def new_build() -> int:
    return time.time_ns()


def rebuild(warehouse: Warehouse, view: str, period: Sequence[date], inputs: Inputs, write: Write) -> int:
    """Write anew the days whose inputs have changed, and publish them together. Returns how many they were.

    Writing takes several queries, so a day counts only if its inputs are still the same afterwards.
    """
    with warehouse.exclusive_writer(writer(view)) as warehouse:

        def sql(name: str) -> str:
            return views.named(warehouse, SQL[name], view=view)

        for unused in warehouse.rows(sql("unused_builds"), view=view, **views.databases(warehouse)):
            warehouse.execute(sql("drop_build"), **unused)
        written: dict[date, Mark] = {}
        for _ in range(_PASSES):
            check = Check.begin(warehouse, view)
            wanted, known = inputs(warehouse, check.state, period), check.stored | written
            if not (changed := [day for day in period if known.get(day, Mark()).inputs != wanted[day]]):
                check.publish({day: known[day] for day in period})
                return len(written)
            for build, its_days in write(warehouse, check.state, changed):
                digests = {row["day"]: row["digest"] for row in warehouse.rows(sql("digests"), build=build)}
                written |= {day: Mark(wanted[day], digests.get(day, ""), build) for day in its_days}
    raise ProofplayError(f"What the view {view} rests on keeps changing. Try again after the backfill.")


def today(warehouse: Warehouse, now: State) -> date:
    return days.instant(now.asked_ms, warehouse.zone).date()
