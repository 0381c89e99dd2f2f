"""Keeping the gap map up with the lines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from proofplay_dagster import days
from proofplay_dagster.broker.interface import BrokerUnavailable, Reader
from proofplay_dagster.gaps import digests, entries, tracing
from proofplay_dagster.gaps.digests import Lines
from proofplay_dagster.gaps.entries import EPOCH, NO_DAY, RUNS, Entry, Watermark
from proofplay_dagster.pipeline.importing import batches, raw
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

WRITER = "gaps"

DUE_MS = 1_800_000  # A line is due this long after its start: a flush, an upload cycle and a retry.

_BUSY_UPLOADS = 200  # So many within `DUE_MS` do not all stop by themselves.
_SPANS_AT_ONCE = 200_000
_SCREENS_AT_ONCE = 1000


@dataclass
class Mapped:
    mark: Watermark
    batches: range = range(0)  # Those that were new.
    screens: int = 0  # Traced again.
    entries_read: int = 0


@dataclass
class _Change:
    old: set[Entry] = field(default_factory=set)
    new: set[Entry] = field(default_factory=set)


def refresh(warehouse: Warehouse, reader: Reader | None) -> Mapped:
    """Bring the map up to the last loaded batch.

    Only the broker can tell that nothing more has come. Without its answer, the time since it was
    last asked stays ours, and no screen's.
    """
    with warehouse.exclusive_writer(WRITER) as warehouse:
        done = Mapped(entries.mark(warehouse))
        goal = _goal(warehouse, reader, done.mark)
        done.batches = range(done.mark.batch + 1, goal.batch + 1)
        while done.mark != goal:
            steps = warehouse.rows(
                SQL["next_step"], after=done.mark.batch, through=goal.batch, spans=_SPANS_AT_ONCE
            )
            mark = (
                Watermark(steps[0]["batch"], done.mark.heard_ms)
                if steps and steps[0]["batch"] < goal.batch
                else goal
            )
            change = _Change({done.mark.entry()} if done.mark != Watermark() else set(), {mark.entry()})
            if mark.batch != done.mark.batch:
                lines = Lines(done.mark.batch, mark.batch)
                new = digests.of_batches(warehouse, lines)
                _retrace(warehouse, _first_days(warehouse, new), new, range(0), change, done)
                change.new.update(digests.outages(warehouse, lines))
            entries.change(warehouse, change.old, change.new)
            done.mark = mark
        return done


def recalculate(warehouse: Warehouse, first: date, last: date) -> Mapped:
    """Digest some days again from their lines, and trace every screen again from there on."""
    with warehouse.exclusive_writer(WRITER) as warehouse:
        done, change = refresh(warehouse, None), _Change()
        replaced = range((first - EPOCH).days, (last - EPOCH).days + 1)
        screens = warehouse.query(
            SQL["screens"],
            no_day=NO_DAY,
            first_hour=days.start_ms(first, warehouse.zone) // days.HOUR_MS,
            last_hour=days.end_ms(last, warehouse.zone) // days.HOUR_MS,
        )["id"].to_pylist()
        for place in range(0, len(screens), _SCREENS_AT_ONCE):
            some = screens[place : place + _SCREENS_AT_ONCE]
            lines = Lines(0, done.mark.batch, some[0], some[-1])
            new = [
                run
                for day in days.between(first, last)
                for screen_id, own in entries.by_screen(digests.of_day(warehouse, lines, day)).items()
                for run in digests.joined(own)
            ]
            _retrace(warehouse, dict.fromkeys(some, replaced.start), new, replaced, change, done)
        entries.change(warehouse, change.old, change.new)
        return done


def _goal(warehouse: Warehouse, reader: Reader | None, old: Watermark) -> Watermark:
    # In the order that an upload moves, so that none slips between two looks.
    asked_ms = _waiting_since(warehouse, reader)
    loaded = batches.progress(warehouse).loaded
    if asked_ms is None:
        return Watermark(loaded, old.heard_ms)
    receipts = warehouse.row(SQL["receipts"], loaded=loaded, due_ms=DUE_MS)
    heard_ms = min(asked_ms, receipts["unloaded_ms"] or asked_ms)
    if receipts["last_uploads"] >= _BUSY_UPLOADS:  # If they have stopped, the endpoint is out of reach.
        heard_ms = min(heard_ms, receipts["last_received_ms"])
    return Watermark(loaded, heard_ms)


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


def _first_days(warehouse: Warehouse, new: Sequence[Entry]) -> dict[str, int]:
    """For each screen, the first day whose gaps its new runs may change."""
    first_ms: dict[str, int] = {}
    for run in new:
        first_ms[run.screen_id] = min(run.start_ms, first_ms.get(run.screen_id, run.start_ms))
    # Set-aside lines have no time of their own, so their seq leads to their gaps.
    for kind, holes in (("set_aside", ["lost", "lost_start", "held", "power_cut"]), ("numbered", ["held"])):
        some = [run for run in new if run.kind == kind]
        of_screen = entries.by_screen(some)
        for gap in entries.of_boots(warehouse, holes, some):
            if any(
                run.boot == gap.boot and run.first_seq <= gap.last_seq and gap.first_seq <= run.last_seq
                for run in of_screen[gap.screen_id]
            ):
                first_ms[gap.screen_id] = min(first_ms[gap.screen_id], gap.start_ms)
    # The next line by seq may have started up to an hour sooner.
    return {
        screen_id: entries.day_of(max(ms - days.HOUR_MS, days.DAY_MS), warehouse.zone)
        for screen_id, ms in first_ms.items()
    }


def _retrace(
    warehouse: Warehouse,
    first_days: Mapping[str, int],
    new: Sequence[Entry],
    replaced: range,
    change: _Change,
    done: Mapped,
) -> None:
    """Add runs to some screens, in the place of those of the `replaced` days, and trace their gaps again.

    A gap that ends after a day with airings rests on no run before that day, but for those of its own boot.
    """
    if not first_days:
        return
    anchors = entries.last_aired_before(warehouse, first_days)
    stored, added = entries.by_screen(entries.since(warehouse, anchors)), entries.by_screen(new)
    runs_by_screen = {
        screen_id: digests.joined(
            [run for run in stored[screen_id] if run.kind in RUNS and run.day not in replaced]
            + added[screen_id]
        )
        for screen_id in anchors
    }
    rootless = [
        run for screen_id, own in runs_by_screen.items() for run in _rootless(own, anchors[screen_id])
    ]
    earlier = entries.by_screen(entries.of_boots(warehouse, ["numbered"], rootless))
    for screen_id, anchor in anchors.items():
        context = [run for run in earlier[screen_id] if run.day < anchor]
        gaps = tracing.gaps(screen_id, context + runs_by_screen[screen_id])
        old = {entry for entry in stored[screen_id] if entry.kind in RUNS or entry.day > anchor}
        now = {*runs_by_screen[screen_id], *(gap for gap in gaps if gap.day > anchor)}
        change.old |= old - now
        change.new |= now - old
        done.entries_read += len(stored[screen_id]) + len(earlier[screen_id])
    done.screens += len(anchors)


def _rootless(digest: Sequence[Entry], anchor: int) -> list[Entry]:
    """The runs whose boots may have lines before the day `anchor` that are not in the digest."""
    rooted = {
        run.boot for run in digest if run.kind == "numbered" and (run.first_seq <= 1 or run.day <= anchor)
    }
    return [run for run in digest if anchor and run.kind != "aired" and run.boot not in rooted]
