"""The rows of the view `airings`: a day's lines, judged by the one rule as of that day's summaries.

As in the summaries, a refresh judges only the cells that have changed: one screen's airings of one hour. It
writes them to a draft, whose parts then join the day, or replace it, in one step.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from datetime import date
from string import Template

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster import days
from proofplay_dagster.bi import marks, views
from proofplay_dagster.bi.marks import Check, Mark
from proofplay_dagster.catalog import day_terms
from proofplay_dagster.pipeline import verdicts
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing, watermarks
from proofplay_dagster.pipeline.summaries.watermarks import Watermark
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

_LINES_AT_ONCE = 1_000_000  # Sorted in the engine's memory.


def refresh(warehouse: Warehouse, period: Sequence[date], tell: Callable[[str], None]) -> int:
    """Returns how many days were written. Queries for other days can have the lock between two of them."""
    left = _refresh_latest(warehouse, period, tell)
    for day in left[1:]:
        _refresh_latest(warehouse, [day], tell)
    return len(left)


def _refresh_latest(warehouse: Warehouse, period: Sequence[date], tell: Callable[[str], None]) -> list[date]:
    """Mark the days that are unchanged, and write the latest other. Returns all the others, latest first."""
    with warehouse.exclusive_writer(marks.writer("airings")) as writer:
        check = Check.begin(writer, "airings")
        # A refresh that was killed may have added rows that its day's mark does not account for.
        interrupted = _drafted(writer) & check.state.summaries.keys() & set(period)
        changed = {day: set[str]() for day in interrupted} | _changed_screens(check, period)
        check.publish({day: _advanced(check, day) for day in period if day not in changed})
        if day := max(changed, default=None):
            tell(f"Judging the airings of {day}.")
            check.publish({day: _write(check, day, changed[day], anew=day in interrupted)})
            writer.execute(_for_day(writer, "clear_draft", day))
    return sorted(changed, reverse=True)


def hours(warehouse: Warehouse, day: date) -> dict[int, int]:
    """The last build that has changed each Unix hour of a day."""
    rows = warehouse.rows(views.named(warehouse, SQL["hours"]), day=day)
    return {row["hour"]: row["build"] for row in rows}


def _for_day(warehouse: Warehouse, statement: str, day: date) -> str:
    return views.named(warehouse, SQL[statement], day=f"'{day}'")


def _drafted(warehouse: Warehouse) -> set[date]:
    return set(warehouse.query(views.named(warehouse, SQL["drafted"]))["day"].to_pylist())


def _advanced(check: Check, day: date) -> Mark:
    """The day's mark with today's inputs: its summaries' watermark, and the catalogue of the places."""
    watermark = check.state.summaries.get(day)
    inputs = json.dumps([astuple(watermark), check.state.version]) if watermark else ""
    return replace(check.stored.get(day, Mark()), inputs=inputs)


def _made_from(check: Check, day: date) -> tuple[Watermark, int]:
    if not (inputs := check.stored.get(day, Mark()).inputs):
        return Watermark(), 0
    watermark, places_version = json.loads(inputs)
    return Watermark(*watermark), places_version


def _changed_screens(check: Check, period: Sequence[date]) -> dict[date, set[str]]:
    """The days that need writing, each with the screens whose terms or places the catalogue has changed."""
    changed: dict[date, set[str]] = {}
    by_versions = defaultdict(list)
    for day in check.state.summaries.keys() & period:
        (old, places_version), new = _made_from(check, day), check.state.summaries[day]
        if replace(old, catalog_version=new.catalog_version) != new:
            changed[day] = set()
        if old.batch:
            by_versions[old.catalog_version, new.catalog_version, places_version].append(day)
    for (old_version, new_version, places_version), some in by_versions.items():
        rows = watermarks.screens_to_rejudge(check.warehouse, some, old_version, new_version).to_pylist()
        if places_version != check.state.version:
            rows += check.warehouse.rows(
                SQL["placed_otherwise"], days=some, old=places_version, new=check.state.version
            )
        for row in rows:
            changed.setdefault(row["day"], set()).add(row["screen_id"])
    return changed


def _write(check: Check, day: date, screens: set[str], *, anew: bool) -> Mark:
    warehouse, old, new = check.warehouse, _made_from(check, day)[0], check.state.summaries[day]
    # A correction may take airings away, which adding rows cannot do.
    in_full = (
        anew
        or not old.batch
        or (old.build, old.rules) != (new.build, new.rules)
        or warehouse.value(SQL["is_corrected"], day=day, after=old.batch, batch=new.batch)
    )
    judge = summarizing.Judge(warehouse, day, day, Stopwatch())
    rejudged = pa.table({"screen_id": pa.array(screens, pa.string())})
    cells = judge.all_cells(new) if in_full else judge.changed_cells(old, new, rejudged)
    if anew:
        warehouse.execute(_for_day(warehouse, "clear_draft", day))
    build = max(marks.new_build(), check.stored.get(day, Mark()).build + 1)
    if cells.num_rows:
        _draft(check, day, cells, build, judge.has_voids)
    mark = _advanced(check, day)
    if day in _drafted(warehouse):
        warehouse.execute(_for_day(warehouse, "replace_with_draft" if in_full else "add_draft", day))
        return replace(mark, digest=str(build), build=build)
    if in_full:
        warehouse.execute(_for_day(warehouse, "drop_day", day))
        return replace(mark, digest="")
    return mark


def _draft(check: Check, day: date, cells: pa.Table, build: int, has_voids: bool) -> None:
    warehouse, watermark = check.warehouse, check.state.summaries[day]
    stored = verdicts.STORED_AIRINGS if has_voids else verdicts.AIRINGS_WITHOUT_VOIDS
    plays = verdicts.with_earlier_end(Template(SQL["plays"]).substitute(stored=stored))
    judged = verdicts.judged(Template(SQL["airings"]).substitute(plays=plays))
    screen_ids = cells["screen_id"].unique().to_pylist()
    terms = verdicts.tables(day_terms.for_day(warehouse, day, watermark.catalog_version, screen_ids))
    runs = np.cumsum(cells["airings"].to_numpy()) // _LINES_AT_ONCE
    for run in np.unique(runs):
        some = cells.filter(runs == run).select(["hour", "screen_id"])
        warehouse.execute(
            views.named(warehouse, SQL["write"], judged=judged),
            tables={**terms, "cells": some},
            settings={**summarizing.JUDGING, "optimize_on_insert": 0},
            day=day,
            batch=watermark.batch,
            build=build,
            places_version=check.state.version,
            reasons=list(verdicts.REASONS),
            first_hour=pc.min(some["hour"]).as_py(),
            last_hour=pc.max(some["hour"]).as_py(),
            **days.bounds(day, day, warehouse.zone),
        )
