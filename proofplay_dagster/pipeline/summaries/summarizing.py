"""`plays` to the summaries of a day: `daily_delivery`, `order_windows` and `screen_windows`.

A verdict is a function of the lines up to a batch, a catalogue version and a version of the rules. A day's
watermark names all three, so a refresh knows what the summaries hold without reading them, and adds the
difference.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cache
from string import Template
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster import days
from proofplay_dagster.catalog import day_terms, terms
from proofplay_dagster.pipeline import verdicts, voids
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.pipeline.parsing.lines import column, timeline
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import watermarks
from proofplay_dagster.pipeline.summaries.watermarks import Watermark
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import QuerySettings, Warehouse

SQL = voids.filled(
    statements(__file__), is_voided=voids.is_voided(), was_voided=voids.is_voided("{after:UInt32}")
)

_LINES_SORTED_AT_ONCE = 4_000_000  # In the engine's memory, to find overlaps.
_LINES_SUMMED_AT_ONCE = 40_000_000  # Their totals become one part. A larger refresh recalculates.

JUDGING: QuerySettings = {
    "short_circuit_function_evaluation": "disable",  # Every test of the rule is cheaper than skipping it.
    "enable_lazy_columns_replication": 0,  # The rule reads all that it repeats for each item.
    "max_block_size": 2**18,  # Each block pays anew for the size of the day's terms.
    "preferred_block_size_bytes": 0,
    "group_by_two_level_threshold": 0,  # The totals are few beside the lines.
    "group_by_two_level_threshold_bytes": 0,
}
_AS_ONE_PART = {
    "max_insert_block_size": 2**31,
    "min_insert_block_size_rows": 2**31,
    "min_insert_block_size_bytes": 0,
    "optimize_on_insert": 0,  # Merges add the rows up, and readers do meanwhile.
}
# Those of `insert_totals`. A column that some rows lack is read as 0 or as empty.
_COLUMNS = pa.schema(
    {
        "day": pa.date32(),
        "edition": pa.uint32(),
        "rules": pa.uint8(),
        "grain": pa.int8(),
        "order_id": pa.string(),
        "screen_id": pa.string(),
        "window": pa.uint32(),
        "content_id": pa.string(),
        "reason": pa.int8(),
        "item": pa.uint64(),
        "plays": pa.int64(),
        "airtime_ms": pa.int64(),
        "frozen_ms": pa.int64(),
        "impressions": pa.decimal128(38, 6),
        "default_audience_plays": pa.int64(),
        "batch": pa.uint32(),
        "catalog_version": pa.uint32(),
    }
)

NEW, _CELLS = "new", "cell"  # Which airings to add up. Each has its own `_plays` and `_airings` in `SQL`.


@cache
def totals_of(which: str, source: str) -> str:
    """A query for rows of `summaries`, from the airings of the query `source`."""
    stored = Template(SQL[f"{which}_plays"]).substitute(stored=source)
    plays = verdicts.with_earlier_end(stored) if which == _CELLS else stored
    judged = verdicts.judged(Template(SQL[f"{which}_airings"]).substitute(plays=plays))
    return Template(SQL["totals"]).substitute(plays=stored, judged=judged)


@dataclass(frozen=True)
class Summarized:
    watermark: Watermark
    lines_judged: int
    in_full: bool


@dataclass(frozen=True)
class DayTotals:
    airings: int
    billable_plays: int


def refresh(warehouse: Warehouse, day: date, watch: Stopwatch) -> Summarized:
    """Bring a day up to the last loaded batch and the latest catalogue, reading only what changed.

    A day that older rules summarized is recalculated, as today's rule cannot take those sums back.
    """
    with warehouse.exclusive_writer(watermarks.writer(day)) as warehouse:
        old = watermarks.load_watermark(warehouse, day)
        if not old.is_refreshable:
            return recalculate(warehouse, day, watch)
        new = latest(warehouse, old.build)
        if new == old:
            return Summarized(old, 0, in_full=False)
        judge = Judge(warehouse, day, day, watch)
        with watch.timing("plan"):
            judged_by = (old if old.batch else new).catalog_version
            screens = watermarks.screens_to_rejudge(warehouse, [day], judged_by, new.catalog_version)
            cells = judge.changed_cells(old, new, screens)
        judge.screen_ids = cells["screen_id"].unique().to_pylist()
        again = cells.filter(pc.field("again"))
        new_lines = _sum(cells.filter(~pc.field("again"))["new_airings"])
        lines = new_lines + 2 * _sum(again["airings"]) - _sum(again["new_airings"])
        if lines > _LINES_SUMMED_AT_ONCE:
            return recalculate(warehouse, day, watch)

        # Nearly always, new lines overlap nothing, and the others' verdicts stay as they are.
        rows = [watermarks.rows({day: new}), *judge.voided_totals(new, after=old.batch)]
        for some in _in_runs(again, _LINES_SORTED_AT_ONCE):
            rows.append(judge.cell_totals(new, some))
            if old.batch:
                rows.append(judge.cell_totals(old, some, sign=-1))
        if new_lines:
            judge.store_new_totals(new, again, *rows, after=old.batch)
        else:
            with watch.timing("insert"):
                store(warehouse, *rows)
        return Summarized(new, lines, in_full=False)


def recalculate(warehouse: Warehouse, day: date, watch: Stopwatch) -> Summarized:
    """Rebuild a day from its lines alone. Readers see the old build until the new one is whole."""
    with warehouse.exclusive_writer(watermarks.writer(day)) as warehouse:
        new = latest(warehouse, warehouse.value(SQL["next_build"], day=day))
        judge = Judge(warehouse, day, day, watch)
        with watch.timing("plan"):
            cells = judge.all_cells(new)
        overlapping = cells.filter(pc.field("may_overlap"))
        hours = cells.group_by("hour").aggregate([("airings", "sum")]).sort_by("hour")

        def add(rows: pa.Table) -> None:
            with watch.timing("insert"):
                store(warehouse, rows)

        for some in _in_runs(hours.rename_columns({"airings_sum": "airings"}), _LINES_SUMMED_AT_ONCE):
            first, last = some["hour"][0].as_py(), some["hour"][-1].as_py()
            judge.store_new_totals(new, overlapping, after=0, first_hour=first, last_hour=last)
        for some in _in_runs(overlapping, _LINES_SORTED_AT_ONCE):
            add(judge.cell_totals(new, some))
        for rows in judge.voided_totals(new, after=0):
            add(rows)
        add(watermarks.rows({day: new}))  # A crash above this line leaves a build that nobody reads.
        for old in warehouse.rows(SQL["other_builds"], day=day, build=new.build):
            warehouse.execute(SQL["drop_partition"], **old)
        return Summarized(new, _sum(cells["airings"]), in_full=True)


def store(writer: Warehouse, *rows: pa.Table) -> None:
    """Insert a day's rows as one part. It appears whole or not at all, so a watermark in it fits its sums."""
    writer.insert("summaries", pa.concat_tables(rows, promote_options="default"), _AS_ONE_PART)


def day_totals(warehouse: Warehouse, day: date) -> DayTotals:
    """What a day's summaries add up to."""
    return DayTotals(**warehouse.row(SQL["day_totals"], day=day))


def latest(warehouse: Warehouse, build: int) -> Watermark:
    return Watermark(batches.progress(warehouse).loaded, terms.current_version(warehouse), build=build)


class Judge:
    """Runs the queries over one day's airings. A cell is one screen's airings of one hour.

    With a later `last_day`, `changed_cells` and `has_voids` cover all the days up to it.
    """

    def __init__(self, warehouse: Warehouse, day: date, last_day: date, watch: Stopwatch) -> None:
        self._warehouse, self._watch = warehouse, watch
        self.screen_ids: list[str] = []  # If any are given, only their terms are needed.
        self._terms = cache(
            lambda version: verdicts.tables(day_terms.for_day(warehouse, day, version, self.screen_ids))
        )
        bounds = days.bounds(day, last_day, warehouse.zone)
        self._day: dict[str, Any] = {
            "day": day,
            "last_day": last_day,
            **bounds,
            "first_hour": bounds["start_ms"] // days.HOUR_MS,
            "last_hour": (bounds["end_ms"] - 1) // days.HOUR_MS,
        }
        self.has_voids = bool(warehouse.value(SQL["has_voids"], **self._day))
        self._airings = verdicts.STORED_AIRINGS if self.has_voids else verdicts.AIRINGS_WITHOUT_VOIDS

    def changed_cells(self, old: Watermark, new: Watermark, rejudged: pa.Table) -> pa.Table:
        """The cells that differ between two watermarks, in order of screen, as `line_spans` tells."""
        values = {"after": old.batch, "batch": new.batch, **self._day}
        return self._warehouse.query(SQL["changed_cells"], tables={"rejudged": rejudged}, **values)

    def all_cells(self, watermark: Watermark) -> pa.Table:
        """Every cell, from the lines alone: its `airings`, and whether any of them `may_overlap`."""
        hours = self._warehouse.query(SQL["hours"], **self._day)["hour"].to_pylist()
        values: dict[str, Any] = {"batch": watermark.batch, "tolerance_ms": verdicts.OVERLAP_TOLERANCE_MS}
        cells = pa.concat_tables(
            self._warehouse.query(SQL["hour_cells"], hour=hour, **values)
            for hour in hours or [self._day["first_hour"]]
        ).sort_by([("screen_id", "ascending"), ("hour", "ascending")])
        screen = pc.dictionary_encode(cells["screen_id"].combine_chunks()).indices.to_numpy()
        clear_by, end = (timeline(screen, column(cells, name)) for name in ("clear_by_ms", "last_end_ms"))
        may_overlap = column(cells, "may_overlap").copy()
        may_overlap[1:] |= clear_by[1:] < np.maximum.accumulate(end)[:-1]
        cells = cells.drop_columns("may_overlap").append_column("may_overlap", pa.array(may_overlap))
        return cells.filter(pc.field("hour") >= self._day["first_hour"])

    def store_new_totals(self, watermark: Watermark, cells: pa.Table, *rows: pa.Table, **values: Any) -> None:
        """Add up the airings since the batch `after`, but for those of `cells`, and `store` them with `rows`.

        These are nearly all of a day's totals, so they do not leave the engine.
        """
        sql = Template(SQL["insert_totals"]).substitute(
            columns=", ".join(_COLUMNS.names), totals=totals_of(NEW, self._airings)
        )
        others = pa.concat_tables([_COLUMNS.empty_table(), *rows], promote_options="default")
        tables = self._tables(watermark, cells) | {"others": others}
        values = vars(watermark) | self._day | values
        with self._watch.timing("judge"):
            self._warehouse.execute(
                sql, tables=tables, settings={**JUDGING, **_AS_ONE_PART}, sign=1, **values
            )

    def cell_totals(self, watermark: Watermark, cells: pa.Table, sign: int = 1) -> pa.Table:
        """Rows for `summaries` from all the airings of `cells`, as things stood at a watermark."""
        sql, tables = totals_of(_CELLS, self._airings), self._tables(watermark, cells)
        with self._watch.timing("judge"):
            return self._warehouse.query(
                sql, tables=tables, settings=JUDGING, sign=sign, **vars(watermark) | self._day
            )

    def voided_totals(self, watermark: Watermark, after: int) -> list[pa.Table]:
        """Rows for `summaries`: by how much the voided airings have changed since the batch `after`."""
        if not self.has_voids:
            return []
        with self._watch.timing("judge"):
            return [self._warehouse.query(SQL["voided_totals"], after=after, **vars(watermark) | self._day)]

    def _tables(self, watermark: Watermark, cells: pa.Table) -> dict[str, pa.Table]:
        with self._watch.timing("terms"):
            return self._terms(watermark.catalog_version) | {"cells": cells.select(["hour", "screen_id"])}


def _sum(values: pa.ChunkedArray) -> int:
    return int(pc.sum(values, min_count=0).as_py())


def _in_runs(rows: pa.Table, airings: int) -> Iterator[pa.Table]:
    """The rows in runs of about so many `airings`."""
    runs = np.cumsum(rows["airings"].to_numpy()) // airings
    for run in np.unique(runs):
        yield rows.filter(runs == run)
