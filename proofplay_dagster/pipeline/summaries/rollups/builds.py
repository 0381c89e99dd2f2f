"""What each day's rollups were made from, and what has changed since."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.pipeline.summaries.watermarks import screens_to_rejudge
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)


@dataclass(frozen=True)
class Inputs:
    """The `rollup_marks` table describes each field."""

    edition: int
    batch: int
    judged_by: int
    catalog_version: int


@dataclass(frozen=True)
class Day:
    """A day that has summaries."""

    day: date
    now: Inputs
    generation: int  # 0 if there is none.
    made_from: Inputs
    changed_screens: frozenset[str] = frozenset()  # Those whose rows in the generation no longer hold.
    changed_orders: bool = False  # Whether some order's may not.

    @property
    def is_kept(self) -> bool:
        """Whether there is a generation of these summaries, however far behind."""
        return bool(self.generation) and self.made_from.edition == self.now.edition

    @property
    def is_current(self) -> bool:
        return self.is_kept and not self.changed_screens


def compare(warehouse: Warehouse, first: date, last: date, version: int) -> list[Day]:
    """The days with summaries, each against those and a catalogue. One query, unless something changed."""
    found = {
        row["day"]: Day(
            row["day"],
            Inputs(row["edition"], row["batch"], row["judged_by"], version),
            row["generation"],
            Inputs(*row["made_from"].values()),
        )
        for row in warehouse.rows(SQL["days"], first=first, last=last)
    }

    def note(day: date, screen_ids: list[str], orders: bool) -> None:
        own = found[day]
        found[day] = replace(
            own,
            changed_screens=own.changed_screens.union(screen_ids),
            changed_orders=own.changed_orders or (orders and bool(screen_ids)),
        )

    rejudged, amended = defaultdict(list), defaultdict(list)
    for own in [own for own in found.values() if own.is_kept]:
        old, new = own.made_from, own.now
        if old.batch != new.batch:
            note(own.day, _screens_with_lines(warehouse, own), orders=True)
        if old.judged_by != new.judged_by:
            rejudged[old.judged_by, new.judged_by].append(own.day)
        if old.catalog_version != version:
            amended[old.catalog_version].append(own.day)
    for versions, its_days in rejudged.items():
        by_day = screens_to_rejudge(warehouse, its_days, *sorted(versions)).group_by("day")
        for row in by_day.aggregate([("screen_id", "list")]).to_pylist():
            note(row["day"], row["screen_id_list"], orders=True)
    for old_version, its_days in amended.items():
        after, through = sorted((old_version, version))
        for row in warehouse.rows(SQL["amended_screens"], after=after, through=through):
            for day in its_days:
                if day >= row["first_day"]:
                    note(day, row["screen_ids"], orders=row["alters_impressions"])
    return list(found.values())


def generations(some: Sequence[Day]) -> list[int]:
    return [own.generation for own in some]


def record(warehouse: Warehouse, some: list[Day]) -> None:
    """State that each day's generation holds for its inputs of now. This never displaces a later one."""
    rows = [{"day": own.day, "generation": own.generation, **asdict(own.now)} for own in some]
    warehouse.insert("rollup_marks", pa.Table.from_pylist(rows))


def _screens_with_lines(warehouse: Warehouse, own: Day) -> list[str]:
    start, end = days.start_ms(own.day, warehouse.zone), days.end_ms(own.day, warehouse.zone)
    screen_ids: list[str] = warehouse.query(
        SQL["screens_with_lines"],
        first_hour=start // days.HOUR_MS - 1,  # An airing of that hour may overlap the day's first.
        last_hour=(end - 1) // days.HOUR_MS,
        after=own.made_from.batch,
        through=own.now.batch,
    )["id"].to_pylist()
    return screen_ids
