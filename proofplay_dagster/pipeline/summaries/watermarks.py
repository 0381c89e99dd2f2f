"""Watermarks, which say what derived rows were made from, and the days whose summaries have fallen behind.

The summaries, the rollups and the gap map follow one scheme. Their rows count only together with a
`Watermark`, which is written with them or after them. A refresh adds what has changed since the watermark.
It can do so only under the rules that made the rows, so after a change of rules it makes a new build.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

import pyarrow as pa

from proofplay_dagster.catalog import terms
from proofplay_dagster.pipeline.verdicts import RULES
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

NO_SCREENS = pa.schema({"day": pa.date32(), "screen_id": pa.string()}).empty_table()

_ROW = pa.schema(
    {
        "day": pa.date32(),
        "edition": pa.uint32(),
        "rules": pa.uint8(),
        "grain": pa.int8(),
        "batch": pa.uint32(),
        "catalog_version": pa.uint32(),
        "plays": pa.int64(),
    }
)


@dataclass(frozen=True)
class Watermark:
    """The rows of `build` count the lines up to `batch`, as judged by `catalog_version` under `rules`."""

    batch: int = 0
    catalog_version: int = 0
    rules: int = RULES
    build: int = 0

    @property
    def is_refreshable(self) -> bool:
        """Whether today's rules made the rows. If not, they must be built again from the lines."""
        return self.rules == RULES


def writer(day: date) -> str:
    """The name of a day's lock. Each day has its own, so a long backfill never holds up today."""
    return f"summaries-{day}"


def load_watermarks(
    warehouse: Warehouse, first: date = terms.BEGINNING, last: date = terms.FOREVER
) -> dict[date, Watermark]:
    """The watermark of each day that has summaries, earliest first."""
    return {
        row.pop("day"): Watermark(**row) for row in warehouse.rows(SQL["of_days"], first=first, last=last)
    }


def load_watermark(warehouse: Warehouse, day: date) -> Watermark:
    return load_watermarks(warehouse, day, day).get(day, Watermark())


def rows(by_day: Mapping[date, Watermark]) -> pa.Table:
    """Watermarks as rows for `summaries`."""
    return pa.Table.from_pylist(
        [
            {**vars(watermark), "day": day, "edition": watermark.build, "grain": 0, "plays": 1}
            for day, watermark in by_day.items()
        ],
        _ROW,
    )


def stale_days(warehouse: Warehouse) -> list[date]:
    """The days that new lines, a change to the catalogue or new rules have touched since their watermarks."""
    touched = warehouse.query(SQL["touched_by_batches"])["day"].to_pylist()
    return sorted({*touched, *judged_otherwise(warehouse, load_watermarks(warehouse))})


def screens_to_rejudge(
    warehouse: Warehouse, days: Sequence[date], old_version: int, new_version: int
) -> pa.Table:
    """Each `day` and `screen_id` with summarized airings on which two catalogues may disagree."""
    if old_version == new_version:
        return NO_SCREENS
    changes = terms.changes(warehouse, old_version, new_version)
    return warehouse.query(SQL["touched_by_catalog"], tables={"changes": changes}, days=list(days))


def advance_untouched(warehouse: Warehouse) -> None:
    """Record on which days the latest catalogue changes nothing, so that they need no checking again."""
    version, by_day = terms.current_version(warehouse), load_watermarks(warehouse)
    changed = judged_otherwise(warehouse, by_day)
    for day, watermark in by_day.items():
        if watermark.catalog_version < version and day not in changed:
            with warehouse.exclusive_writer(writer(day)) as day_writer:
                if load_watermark(day_writer, day) == watermark:
                    day_writer.insert("summaries", rows({day: replace(watermark, catalog_version=version)}))


def judged_otherwise(warehouse: Warehouse, by_day: Mapping[date, Watermark]) -> set[date]:
    """The days whose airings today's rules or the latest catalogue may judge otherwise."""
    version = terms.current_version(warehouse)
    changed, by_version = set(), defaultdict(list)
    for day, watermark in by_day.items():
        if watermark.is_refreshable:
            by_version[watermark.catalog_version].append(day)
        else:
            changed.add(day)
    for old_version, days in by_version.items():
        changed.update(screens_to_rejudge(warehouse, days, old_version, version)["day"].unique().to_pylist())
    return changed
