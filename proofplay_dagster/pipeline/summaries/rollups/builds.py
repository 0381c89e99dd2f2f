"""What each day's rollups were made from, and what has changed since."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.pipeline.summaries.watermarks import Watermark, screens_to_rejudge
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)


@dataclass(frozen=True)
class Inputs:
    summaries: Watermark
    catalog_version: int  # Of the opening hours and places, which may be newer than the summaries'.


@dataclass(frozen=True)
class RollupDay:
    """A day that has summaries, and how its rollups stand against them."""

    day: date
    now: Inputs
    build: int  # Of the rollups, or 0 if there is none.
    made_from: Inputs
    changed_screens: frozenset[str] = frozenset()  # Those whose rows in the build no longer hold.
    changed_orders: bool = False  # Whether some order's rows may no longer hold.

    @property
    def is_kept(self) -> bool:
        """Whether rollups have been made from this build of the summaries, however long ago."""
        return bool(self.build) and self.made_from.summaries.build == self.now.summaries.build

    @property
    def is_current(self) -> bool:
        return self.is_kept and not self.changed_screens


def compare(warehouse: Warehouse, first: date, last: date, version: int) -> list[RollupDay]:
    """Compares each day's rollups with its summaries and a catalogue. One query, unless something changed."""
    by_day = {
        row["day"]: RollupDay(
            row["day"],
            Inputs(Watermark(*row["summaries"].values()), version),
            row["build"],
            Inputs(Watermark(*row["made_from"].values()), row["catalog_version"]),
        )
        for row in warehouse.rows(SQL["days"], first=first, last=last)
    }

    def note(day: date, screen_ids: list[str], orders: bool) -> None:
        rollup = by_day[day]
        by_day[day] = replace(
            rollup,
            changed_screens=rollup.changed_screens.union(screen_ids),
            changed_orders=rollup.changed_orders or (orders and bool(screen_ids)),
        )

    rejudged, amended = defaultdict(list), defaultdict(list)
    for rollup in [rollup for rollup in by_day.values() if rollup.is_kept]:
        old, new = rollup.made_from.summaries, rollup.now.summaries
        if old.batch != new.batch:
            note(rollup.day, _screens_with_lines(warehouse, rollup.day, old.batch, new.batch), orders=True)
        if old.catalog_version != new.catalog_version:
            rejudged[old.catalog_version, new.catalog_version].append(rollup.day)
        if rollup.made_from.catalog_version != version:
            amended[rollup.made_from.catalog_version].append(rollup.day)
    for versions, its_days in rejudged.items():
        screens = screens_to_rejudge(warehouse, its_days, *sorted(versions)).group_by("day")
        for row in screens.aggregate([("screen_id", "list")]).to_pylist():
            note(row["day"], row["screen_id_list"], orders=True)
    for old_version, its_days in amended.items():
        after, through = sorted((old_version, version))
        for row in warehouse.rows(SQL["amended_screens"], after=after, through=through):
            for day in its_days:
                if day >= row["first_day"]:
                    note(day, row["screen_ids"], orders=False)
    return list(by_day.values())


def numbers(rollups: Sequence[RollupDay]) -> list[int]:
    return [rollup.build for rollup in rollups]


def record(warehouse: Warehouse, rollups: Sequence[RollupDay]) -> None:
    """Record that each day's build holds for its present inputs. This never displaces a later build."""
    rows = [
        {
            "day": rollup.day,
            "generation": rollup.build,
            "edition": rollup.now.summaries.build,
            "batch": rollup.now.summaries.batch,
            "judged_by": rollup.now.summaries.catalog_version,
            "rules": rollup.now.summaries.rules,
            "catalog_version": rollup.now.catalog_version,
        }
        for rollup in rollups
    ]
    warehouse.insert("rollup_marks", pa.Table.from_pylist(rows))


def _screens_with_lines(warehouse: Warehouse, day: date, after: int, through: int) -> list[str]:
    screen_ids: list[str] = warehouse.query(
        SQL["screens_with_lines"],
        day=day,
        after=after,
        through=through,
        **days.bounds(day, day, warehouse.zone),
    )["id"].to_pylist()
    return screen_ids
