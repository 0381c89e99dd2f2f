"""Keeps the gap map up to date with the lines.

New lines are digested to a few runs for each screen and day. Each screen with new lines is then traced
again from its last earlier day with airings, so the work follows the new lines and how late they are.
The runs, the gaps and the watermark change in one insert, so a reader sees the map before or after a
refresh. Opening hours, prices and the present are applied only when the map is read.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta

from proofplay_dagster import days
from proofplay_dagster.broker.interface import BrokerUnavailable, Reader
from proofplay_dagster.gaps import digests, entries, joining, tracing
from proofplay_dagster.gaps.digests import LineRange
from proofplay_dagster.gaps.entries import NO_DAY, RUNS, MapEntry, MapWatermark, day_number
from proofplay_dagster.pipeline.importing import batches, raw
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

WRITER = "gaps"

DUE_MS = 1_800_000  # A line is due this long after its start: a flush, an upload cycle and a retry.

_BUSY_UPLOADS = 200  # When this many uploads came within `DUE_MS` and then none, the fault is ours.
_SPANS_AT_ONCE = 200_000
_SCREENS_AT_ONCE = 1000


@dataclass
class Mapped:
    mark: MapWatermark
    batches: range = range(0)  # Those that were new.
    screens: int = 0  # Traced again.
    entries_read: int = 0


@dataclass
class _Change:
    old: set[MapEntry] = field(default_factory=set)
    new: set[MapEntry] = field(default_factory=set)


def refresh(warehouse: Warehouse, reader: Reader | None) -> Mapped:
    """Bring the map up to the last loaded batch.

    Only the broker can tell that nothing more has come. Without its answer, no screen is called silent
    for the time since it was last asked.
    """
    with warehouse.exclusive_writer(WRITER) as warehouse:
        done = Mapped(entries.load_watermark(warehouse))
        goal = _goal(warehouse, reader, done.mark)
        done.batches = range(done.mark.batch + 1, goal.batch + 1)
        while done.mark != goal:
            steps = warehouse.rows(
                SQL["next_step"], after=done.mark.batch, through=goal.batch, spans=_SPANS_AT_ONCE
            )
            is_partway = steps and steps[0]["batch"] < goal.batch
            mark = replace(goal, batch=steps[0]["batch"], heard_ms=done.mark.heard_ms) if is_partway else goal
            change = _Change(done.mark.entries(), mark.entries())
            if done.mark.batch and not done.mark.is_refreshable:  # The first rules lacked only these runs.
                change.new.update(digests.digest_batches(warehouse, LineRange(0, done.mark.batch), ["long"]))
            if mark.batch != done.mark.batch:
                lines = LineRange(done.mark.batch, mark.batch)
                new = digests.digest_batches(warehouse, lines)
                new = _retrace_corrected(warehouse, lines, new, change, done)
                _retrace(warehouse, _first_days(warehouse, new), new, range(0), change, done)
                change.new.update(digests.find_outages(warehouse, lines))
            entries.change(warehouse, change.old, change.new)
            done.mark = mark
        return done


def recalculate(warehouse: Warehouse, first: date, last: date) -> Mapped:
    """Digest some days again from their lines, and trace every screen again from there on."""
    with warehouse.exclusive_writer(WRITER) as warehouse:
        done, change = refresh(warehouse, None), _Change()
        bounds = days.bounds(first, last, warehouse.zone)
        screens = warehouse.query(SQL["screens"], no_day=NO_DAY, **bounds)["id"].to_pylist()
        _redigest(warehouse, screens, (first, last), done.mark.batch, [], change, done)
        entries.change(warehouse, change.old, change.new)
        return done


def _retrace_corrected(
    warehouse: Warehouse, lines: LineRange, new: list[MapEntry], change: _Change, done: Mapped
) -> list[MapEntry]:
    """Trace again the screens that the new batches have corrected. Returns the other screens' new runs."""
    corrected = warehouse.row(SQL["corrected"], after=lines.after, through=lines.through)
    if not (screens := corrected["screens"]):
        return new
    _redigest(warehouse, screens, (corrected["first"], corrected["last"]), lines.through, new, change, done)
    traced = set(screens)
    return [run for run in new if run.screen_id not in traced]


def _redigest(
    warehouse: Warehouse,
    screens: list[str],
    period: tuple[date, date],
    batch: int,
    new: Sequence[MapEntry],
    change: _Change,
    done: Mapped,
) -> None:
    """Digest a period again for some sorted screens, and add their `new` runs that are outside it."""
    replaced = range(day_number(period[0]), day_number(period[1]) + 1)
    at_once = _screens_at_once(warehouse, len(screens), period[0])
    for place in range(0, len(screens), at_once):
        first_days = dict.fromkeys(screens[place : place + at_once], replaced.start)
        lines = LineRange(0, batch, min(first_days), max(first_days))
        runs = [run for run in new if run.screen_id in first_days and run.day not in replaced]
        for screen_id, day in _first_days(warehouse, runs).items() if runs else ():
            first_days[screen_id] = min(day, replaced.start)
        for part in _periods(warehouse, lines, *period):
            for screen_id, its_runs in entries.by_screen(
                digests.digest_days(warehouse, lines, *part)
            ).items():
                runs += joining.join(its_runs) if screen_id in first_days else []
        _retrace(warehouse, first_days, runs, replaced, change, done)


def _screens_at_once(warehouse: Warehouse, screens: int, first: date) -> int:
    """Each group costs ten queries, so it takes more screens if they have few spans from a day on."""
    if screens <= _SCREENS_AT_ONCE:
        return _SCREENS_AT_ONCE
    spans = warehouse.value(SQL["spans_since"], start_ms=days.start_ms(first, warehouse.zone))
    return max(_SCREENS_AT_ONCE, screens * _SPANS_AT_ONCE // max(int(spans), screens))


def _periods(warehouse: Warehouse, lines: LineRange, first: date, last: date) -> Iterator[tuple[date, date]]:
    """Cut some days into periods of a bounded number of spans, so that a day with few lines costs little."""
    for row in warehouse.rows(
        SQL["period_ends"],
        first_screen=lines.first_screen,
        last_screen=lines.last_screen,
        zone=warehouse.zone.key,
        spans=_SPANS_AT_ONCE,
        **days.bounds(first, last, warehouse.zone),
    )[:-1]:
        yield first, row["last_day"]
        first = row["last_day"] + timedelta(days=1)
    yield first, last


def _goal(warehouse: Warehouse, reader: Reader | None, old: MapWatermark) -> MapWatermark:
    # Ask the broker before the warehouse, as an upload moves, so that none slips between the two.
    asked_ms = _waiting_since(warehouse, reader)
    loaded = batches.progress(warehouse).loaded
    if asked_ms is None:
        return MapWatermark(loaded, heard_ms=old.heard_ms)
    receipts = warehouse.row(SQL["receipts"], loaded=loaded, due_ms=DUE_MS)
    heard_ms = min(asked_ms, receipts["unloaded_ms"] or asked_ms)
    if receipts["last_uploads"] >= _BUSY_UPLOADS:  # If they have stopped, the endpoint is out of reach.
        heard_ms = min(heard_ms, receipts["last_received_ms"])
    return MapWatermark(loaded, heard_ms=heard_ms)


def _waiting_since(warehouse: Warehouse, reader: Reader | None) -> int | None:
    """The broker has nothing unread from before this instant. None if that cannot be told."""
    now_ms, position = days.now_ms(), raw.position(warehouse)
    try:
        lag = reader.lag(position) if reader else None
    except BrokerUnavailable:
        return None
    if lag is None or not lag.is_exact or position.topic_id not in ("", lag.end.topic_id):
        return None
    return lag.oldest_received_ms if lag.uploads else now_ms


def _first_days(warehouse: Warehouse, new: Sequence[MapEntry]) -> dict[str, int]:
    """For each screen, the first day whose gaps its new runs may change."""
    first_ms = entries.earliest_holes(warehouse, [run for run in new if run.first_seq])
    for run in new:
        first_ms[run.screen_id] = min(run.start_ms, first_ms.get(run.screen_id, run.start_ms))
    # The next line by seq may have started up to an hour sooner.
    return {
        screen_id: day_number(days.instant(max(ms - days.HOUR_MS, days.DAY_MS), warehouse.zone).date())
        for screen_id, ms in first_ms.items()
    }


def _retrace(
    warehouse: Warehouse,
    first_days: Mapping[str, int],
    new: Sequence[MapEntry],
    replaced: range,
    change: _Change,
    done: Mapped,
) -> None:
    """Add runs to some screens, in the place of those of the `replaced` days, and trace their gaps again.

    Tracing starts at each screen's anchor, its last day with airings before the change. A gap that ends
    after that day depends on no earlier run, except those of its own boot.
    """
    if not first_days:
        return
    anchors = entries.last_aired_before(warehouse, first_days)
    stored, added = entries.by_screen(entries.since(warehouse, anchors)), entries.by_screen(new)
    runs_by_screen = {
        screen_id: joining.join(
            [run for run in stored[screen_id] if run.kind in RUNS and run.day not in replaced]
            + added[screen_id]
        )
        for screen_id in anchors
    }
    rootless = [
        run for screen_id, runs in runs_by_screen.items() for run in _rootless(runs, anchors[screen_id])
    ]
    earlier = entries.by_screen(entries.numbered_runs(warehouse, rootless))
    for screen_id, anchor in anchors.items():
        context = [run for run in earlier[screen_id] if run.day < anchor]
        gaps = tracing.trace_gaps(screen_id, context + runs_by_screen[screen_id])
        old = {entry for entry in stored[screen_id] if entry.kind in RUNS or entry.day > anchor}
        now = {*runs_by_screen[screen_id], *(gap for gap in gaps if gap.day > anchor)}
        change.old |= old - now
        change.new |= now - old
        done.entries_read += len(stored[screen_id]) + len(earlier[screen_id])
    done.screens += len(anchors)


def _rootless(digest: Sequence[MapEntry], anchor: int) -> list[MapEntry]:
    """The runs whose boots may have lines before the day `anchor` that are not in the digest."""
    rooted = {
        run.boot for run in digest if run.kind == "numbered" and (run.first_seq <= 1 or run.day <= anchor)
    }
    return [run for run in digest if anchor and run.first_seq and run.boot not in rooted]
