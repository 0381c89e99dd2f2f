"""Checks each day's billable plays and impressions against a recount of its lines, by verdict.

A recount of a month reads billions of lines, so it is done a night at a time. `recounted_days` keeps a
fingerprint of each screen's figures that a recount has confirmed. The next one reads only the screens whose
lines, terms or summaries have changed since, which leaves a close little to do.
"""

from collections.abc import Collection
from datetime import date, timedelta
from string import Template

import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.billing import closes, recount
from proofplay_dagster.catalog import day_terms, terms
from proofplay_dagster.pipeline.summaries import watermarks
from proofplay_dagster.pipeline.summaries.watermarks import Watermark
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

_OF_SUMMARIES = Template(SQL["fingerprints"]).substitute(delivered=SQL["summarized"])
_OF_LINES = Template(SQL["fingerprints"]).substitute(delivered=recount.billable_by_screen())
_ROW = pa.schema(
    {
        "day": pa.date32(),
        "batch": pa.uint32(),
        "catalog_version": pa.uint32(),
        "rules": pa.uint8(),
        "screen_ids": pa.list_(pa.string()),
        "fingerprints": pa.list_(pa.uint64()),
    }
)


def catch_up(warehouse: Warehouse) -> list[str]:
    """Recount every day that has ended and that the next close may read. Returns what differs."""
    last_closed, yesterday = closes.last_closed_day(warehouse), days.today(warehouse.zone) - timedelta(days=1)
    first = terms.BEGINNING
    if last_closed:  # A close prices its orders' whole flights, so it reads their closed days too.
        orders = terms.orders(warehouse, terms.current_version(warehouse)).values()
        first = min([last_closed, *(order.starts_on for order in orders if order.ends_on > last_closed)])
    return problems(warehouse, watermarks.load_watermarks(warehouse, first, yesterday))


def problems(warehouse: Warehouse, some_days: Collection[date]) -> list[str]:
    """A sentence for each of these days whose summaries do not give what its lines do."""
    reader = day_terms.Reader(warehouse, some_days)
    return [
        f"The summaries of {day} differ from a recount of its lines on {len(screen_ids):,} of its screens, "
        f"such as {screen_ids[0]!r}. Run `proofplay recalculate --from {day} --to {day}`."
        for day in some_days
        if (screen_ids := _misstated_screens(warehouse, day, reader))
    ]


def _misstated_screens(warehouse: Warehouse, day: date, reader: day_terms.Reader) -> list[str]:
    with warehouse.exclusive_writer(watermarks.writer(day)):  # No refresh may come between the two.
        watermark = watermarks.load_watermark(warehouse, day)
        stated = _fingerprints(warehouse.query(_OF_SUMMARIES, day=day))
    if not watermark.is_refreshable:  # It is about to be recalculated, and no close reads it before that.
        return []
    changed = _changed_screens(warehouse, day, watermark, stated)
    if changed == set():
        return []

    among = None if changed is None else pa.table({"screen_id": sorted(changed)})
    screens = recount.screens(warehouse, day, watermark.batch, among)
    version, counted = watermark.catalog_version, dict[str, int]()
    for arguments in recount.queries(
        warehouse,
        day,
        watermark.batch,
        version,
        screens,
        list(terms.orders(warehouse, version)),
        reader=reader,
    ):
        counted |= _fingerprints(warehouse.query(_OF_LINES, **arguments))
    misstated = [name for name in changed or {*stated, *counted} if stated.get(name) != counted.get(name)]
    if not misstated:
        row = vars(watermark) | {
            "day": day,
            "screen_ids": list(stated),
            "fingerprints": list(stated.values()),
        }
        with warehouse.exclusive_writer(watermarks.writer(day)) as writer:
            writer.insert("recounted_days", pa.Table.from_pylist([row], _ROW))
    return sorted(misstated)


def _changed_screens(
    warehouse: Warehouse, day: date, watermark: Watermark, stated: dict[str, int]
) -> set[str] | None:
    """The screens that have changed since the day's last recount, or None if there has been none."""
    for last in warehouse.rows(SQL["last_recount"], day=day, **vars(watermark)):
        proven = dict(zip(last["screen_ids"], last["fingerprints"], strict=True))
        rejudged = watermarks.screens_to_rejudge(
            warehouse, [day], last["catalog_version"], watermark.catalog_version
        )
        return {
            *(screen_id for screen_id, _ in proven.items() ^ stated.items()),
            *with_new_lines(warehouse, day, last["batch"], watermark.batch),
            *rejudged["screen_id"].to_pylist(),
        }
    return None


def with_new_lines(warehouse: Warehouse, day: date, after: int, batch: int) -> set[str]:
    """The screens whose verdicts on a day the batches from `after` + 1 to `batch` may have changed."""
    if batch <= after:
        return set()
    bounds = days.bounds(day, day, warehouse.zone)
    rows = warehouse.query(SQL["with_new_lines"], day=day, after=after, batch=batch, **bounds)
    return set(rows["screen_id"].to_pylist())


def _fingerprints(rows: pa.Table) -> dict[str, int]:
    return dict(zip(rows["screen_id"].to_pylist(), rows["fingerprint"].to_pylist(), strict=True))
