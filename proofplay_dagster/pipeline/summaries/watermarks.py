"""What each day's summaries reflect, and which days have fallen behind."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import date

import pyarrow as pa

from proofplay_dagster.catalog import terms
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

_ROW = pa.schema(
    {
        "day": pa.date32(),
        "edition": pa.uint32(),
        "grain": pa.int8(),
        "batch": pa.uint32(),
        "catalog_version": pa.uint32(),
        "plays": pa.int64(),
    }
)


@dataclass(frozen=True)
class Watermark:
    """The summaries of `day` count the lines up to `batch`, as judged by `catalog_version`."""

    day: date
    edition: int = 0
    batch: int = 0
    catalog_version: int = 0


def writer(day: date) -> str:
    """A day has one writer at a time, so a long backfill never holds up today."""
    return f"summaries-{day}"


def load_watermark(warehouse: Warehouse, day: date) -> Watermark:
    return next((Watermark(**row) for row in warehouse.rows(SQL["of_day"], day=day)), Watermark(day))


def rows(marks: Sequence[Watermark]) -> pa.Table:
    """Marks as rows for `summaries`."""
    return pa.Table.from_pylist([{**asdict(mark), "grain": 0, "plays": 1} for mark in marks], _ROW)


def stale_days(warehouse: Warehouse) -> list[date]:
    """The days that a loaded batch or a change to the catalogue has touched since their marks."""
    touched = warehouse.query(SQL["touched_by_batches"])["day"].to_pylist()
    _, changed = _judged_by_older_catalogs(warehouse, terms.current_version(warehouse))
    return sorted({*touched, *changed})


def screens_to_rejudge(
    warehouse: Warehouse, days: Sequence[date], old_version: int, new_version: int
) -> pa.Table:
    """Each `day` and `screen_id` with summarized airings on which two catalogues may disagree."""
    if old_version == new_version:
        return pa.table({"day": pa.array([], pa.date32()), "screen_id": pa.array([], pa.string())})
    changes = terms.changes(warehouse, old_version, new_version)
    return warehouse.query(SQL["touched_by_catalog"], tables={"changes": changes}, days=list(days))


def advance_untouched(warehouse: Warehouse) -> None:
    """Record that the latest catalogue changes nothing on a day, so that nobody need look again."""
    version = terms.current_version(warehouse)
    older, changed = _judged_by_older_catalogs(warehouse, version)
    for mark in older:
        if mark.day not in changed:
            with warehouse.exclusive_writer(writer(mark.day)) as day_writer:
                if load_watermark(day_writer, mark.day) == mark:
                    day_writer.insert("summaries", rows([replace(mark, catalog_version=version)]))


def _judged_by_older_catalogs(warehouse: Warehouse, version: int) -> tuple[list[Watermark], set[date]]:
    """The marks from before `version`, and those of their days on which it may change a verdict."""
    older = [Watermark(**row) for row in warehouse.rows(SQL["before_version"], version=version)]
    by_version = defaultdict(list)
    for mark in older:
        by_version[mark.catalog_version].append(mark.day)
    changed = set()
    for old_version, days in by_version.items():
        changed.update(screens_to_rejudge(warehouse, days, old_version, version)["day"].unique().to_pylist())
    return older, changed
