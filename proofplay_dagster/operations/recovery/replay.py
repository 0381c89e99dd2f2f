"""Rebuilding a day's lines from `raw_uploads`, whenever they were received.

Each batch is read again as it was the first time, and compared with its checksums. Lines that are wrong
in the main tables are replaced under their first batch number, so nothing counts twice and an invoice
sees what it saw at its close.
"""

from collections.abc import Collection
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from player_agent.protocol import AIRING_TYPES
from proofplay_dagster import days
from proofplay_dagster.billing import closes
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline import voids
from proofplay_dagster.pipeline.ahead import one_ahead
from proofplay_dagster.pipeline.checks import checksums, retention
from proofplay_dagster.pipeline.checks.checksums import ByTable
from proofplay_dagster.pipeline.importing import batches, clocks, main_tables, raw, stage
from proofplay_dagster.pipeline.parsing import parser
from proofplay_dagster.pipeline.parsing.lines import TYPES, array, arrival, column, where
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = voids.filled(statements(__file__), was_forgotten=voids.covered_by(voids.EVER_FORGETTING))

_ANY_DAY = date(1970, 1, 2)  # The first day may have moved since. What it set aside is on record.
_AUDIENCE = pa.decimal128(18, 6)
_LINES_AT_ONCE = 2_000_000  # Each replacement rewrites the day's parts, so batches are gathered first.


class LinesLost(ProofplayError):
    """Some of a day's lines are wrong, and the raw uploads cannot put them right."""


@dataclass
class Replayed:
    """What became of the batches that have lines of one day."""

    from_raw: int = 0  # Read again from their raw uploads.
    from_lines: int = 0  # Not read again. Their lines still have the checksums that they were loaded with.
    reparsed: int = 0  # Today's parser reads their lines otherwise, and its reading was applied.
    kept: int = 0  # Today's parser reads their lines otherwise, but they were invoiced or are other lines.
    lines: int = 0
    restored_lines: int = 0  # That were missing.
    mended: set[int] = field(default_factory=set)  # The batches whose lines were replaced.

    @property
    def source(self) -> str:
        return source(bool(self.from_raw), bool(self.from_lines))


def source(from_raw: bool, from_lines: bool) -> str:
    """What a day was rebuilt from, in words."""
    if from_raw:
        return "raw uploads, and lines that match their checksums" if from_lines else "raw uploads"
    return "lines that match their checksums" if from_lines else "nothing, as no line was received"


@dataclass(frozen=True)
class _Reread:
    """A batch, read again."""

    rows: pa.Table  # Its lines of one day, with the columns of `plays`.
    checksums: ByTable  # Of those.
    lines_of_any_day: int


def batches_by_day(warehouse: Warehouse, received_on: date) -> dict[date, set[int]]:
    """The batches that hold uploads received on a day, by the day on which their lines start."""
    checksums.record_new(warehouse)
    rows = warehouse.rows(SQL["received"], **days.bounds(received_on, received_on, warehouse.zone))
    return {row["day"]: set(row["batches"]) for row in rows}


class DayReplay:
    """Replays one day. Its caller keeps `locks` until the summaries have followed the lines."""

    def __init__(self, warehouse: Warehouse, day: date, watch: Stopwatch, locks: ExitStack) -> None:
        self._warehouse, self._day, self._watch, self._locks = warehouse, day, watch, locks
        self._bounds = days.bounds(day, day, warehouse.zone)
        locks.enter_context(warehouse.exclusive_writer(f"replay-{day}"))
        with watch.timing("compare"):
            loaded = checksums.record_new(warehouse)
            self._due = checksums.recorded(warehouse, [day], loaded)[day]
            self._held = checksums.held(warehouse, [day], loaded)[day]
        self._numbers = sorted(self._due.keys() | self._held.keys())
        self._damaged = {batch for batch in self._numbers if self._due.get(batch) != self._held.get(batch)}
        self._waiting: dict[int, _Reread] = {}
        self._last_close: list[closes.Close] | None = None
        self._done = Replayed()

    def run(self, only: Collection[int] | None = None) -> Replayed:
        """Read every batch again, or `only` some and the damaged. It mends what it can before it raises."""
        done, lost = self._done, []
        wanted = {"wanted": pa.table({"batch": pa.array(self._numbers, pa.uint32())})}
        ledger = self._warehouse.rows(SQL["batches"], tables=wanted) if self._numbers else []
        asked = set(self._numbers if only is None else only)
        # These loaded no line of this day.
        strays = {row["batch"] for row in ledger if row["checksummed_lines"] == row["loaded_lines"]}
        strays -= self._due.keys()
        readable = {row["batch"] for row in ledger if row["has_raw"]} & (asked | self._damaged) - strays
        with closing(one_ahead(map(self._parse, sorted(readable)))) as each_parsed:
            for row in ledger:
                if (batch := row["batch"]) in strays:
                    self._waiting[batch] = _Reread(pa.table({}), {}, 0)
                elif batch in readable:
                    done.from_raw += 1
                    lost += [] if self._replay(batch, next(each_parsed), row["loaded_lines"]) else [batch]
                elif batch in self._damaged:
                    lost.append(batch)
                else:
                    done.from_lines += 1
                done.lines += checksums.count(self._due.get(batch, {})) if batch in asked else 0
                if sum(reread.rows.num_rows for reread in self._waiting.values()) >= _LINES_AT_ONCE:
                    self._replace_waiting()
        self._replace_waiting()
        if lost:
            raise LinesLost(
                f"Lines of {self._day} are missing or wrong in {len(lost):,} of its batches, from batch "
                f"{lost[0]} on. Raw uploads are kept for {retention.KEPT_DAYS['raw_uploads']} days, and no "
                "longer give them. The day's summaries were left as they are. Restore a backup."
            )
        return done

    def _replay(self, batch: int, parsed: parser.Parsed, loaded_lines: int) -> bool:
        """Returns whether the batch is whole, or will be once the waiting lines are in."""
        due, reread = self._due.get(batch, {}), self._read(batch, parsed)
        if self._waiting and _identities(reread.checksums) != _identities(due):
            self._replace_waiting()  # It may repeat lines that an earlier batch had lost.
            reread = self._read(batch, parsed)

        if reread.checksums == due and batch not in self._damaged:
            return True
        if reread.checksums != due:
            if not due or any(checksum.contents == checksums.UNKNOWN for checksum in due.values()):
                if reread.lines_of_any_day != loaded_lines:
                    return False
            elif _identities(reread.checksums) == _identities(due) and not self._is_invoiced(batch):
                self._done.reparsed += 1
            else:
                self._done.kept += 1
                return batch not in self._damaged
        self._waiting[batch] = reread
        return True

    def _is_invoiced(self, batch: int) -> bool:
        """Whether a close has counted the batch's lines of this day. From here on, no month can close."""
        if self._last_close is None:
            self._locks.enter_context(self._warehouse.exclusive_writer(closes.WRITER))
            self._last_close = closes.ledger(self._warehouse)[-1:]
        return any(batch <= close.batch and self._day <= close.month.last_day for close in self._last_close)

    def _parse(self, batch: int) -> parser.Parsed:
        with self._watch.timing("parse"):
            return parser.parse(raw.read(self._warehouse, batch))

    def _read(self, batch: int, parsed: parser.Parsed) -> _Reread:
        lines = _accepted_lines(self._warehouse, batch, parsed, self._watch)
        start = column(lines, "start_ms")
        is_of_day = (start >= self._bounds["start_ms"]) & (start < self._bounds["end_ms"])
        rows = _as_rows(batch, where(lines, is_of_day), parsed)
        with self._watch.timing("compare"):
            audience = rows["audience"].fill_null(Decimal(-1))
            hashed = rows.drop_columns(["uuid", "audience"]).append_column("audience", audience)
            return _Reread(rows, checksums.of_lines(self._warehouse, hashed), lines.num_rows)

    def _replace_waiting(self) -> None:
        if not (waiting := self._waiting):
            return
        of_day = {"batches": list(waiting), **self._bounds}
        rows = [reread.rows for reread in waiting.values() if reread.rows.num_rows]
        with self._watch.timing("insert"), self._warehouse.exclusive_writer(batches.WRITER) as writer:
            if rows:
                self._refuse_if_accepted_again(pa.concat_tables(rows))
            revised = {
                batch: each for batch, each in waiting.items() if each.checksums != self._due.get(batch, {})
            }
            if revised:  # First, so that after a crash below the day is seen to be damaged.
                longest_ms = max(column(each.rows, "duration_ms").max(initial=0) for each in revised.values())
                writer.execute(
                    SQL["widen_spans"], batches=list(revised), longest_ms=int(longest_ms), **self._bounds
                )
                checksums.revise(
                    writer, self._day, {batch: each.checksums for batch, each in revised.items()}
                )
            for table in main_tables.TABLES:
                if writer.value(SQL["count"], table=table, **of_day):
                    writer.execute(SQL["delete"], table=table, **of_day)
            if rows:
                every = pa.concat_tables(rows)
                is_airing = pc.field("type").isin(AIRING_TYPES)
                writer.insert("plays", every.filter(is_airing))
                events = every.filter(~is_airing).drop_columns(["order_id", "content_id", "audience"])
                writer.insert("screen_events", events)
        for batch, reread in waiting.items():
            missing = reread.rows.num_rows - checksums.count(self._held.get(batch, {}))
            self._done.restored_lines += max(missing, 0)
        self._done.mended.update(waiting)
        waiting.clear()

    def _refuse_if_accepted_again(self, rows: pa.Table) -> None:
        """While a line was missing, a copy of it may have been taken for a new line."""
        keys = {"given": rows.select(["screen_id", "started_at", "boot", "seq", "clock_offset_ms", "batch"])}
        replaced = sorted(self._damaged | self._waiting.keys())
        if later := self._warehouse.value(SQL["copies"], tables=keys, batches=replaced, **self._bounds):
            raise LinesLost(
                f"Batch {later} accepted copies of lines of {self._day} while they were missing, so putting "
                "them back would count them twice. Restore a backup."
            )


def _identities(by_table: ByTable) -> dict[str, int]:
    return {name: checksum.identities for name, checksum in by_table.items()}


def _accepted_lines(warehouse: Warehouse, batch: int, parsed: parser.Parsed, watch: Stopwatch) -> pa.Table:
    """The lines that the stage would take from a batch now, but for those that it set aside then."""
    lines, _ = clocks.settle(warehouse, batch, parsed, clocks.ranges_of(parsed), _ANY_DAY)
    lines = where(lines, ~np.isin(arrival(lines), arrival(warehouse.query(SQL["set_aside"], batch=batch))))
    return stage.new_lines(warehouse, batch, lines, parsed, watch)[0]


def _as_rows(batch: int, lines: pa.Table, parsed: parser.Parsed) -> pa.Table:
    """Texts stay dictionaries, so that the engine receives and hashes each distinct one once."""
    start, is_airing = column(lines, "start_ms"), column(lines, "type") < len(AIRING_TYPES)

    def of_airings(ids: pa.DictionaryArray) -> pa.DictionaryArray:
        texts = pa.concat_arrays([ids.dictionary, pa.array([b""])])
        return pa.DictionaryArray.from_arrays(pc.if_else(is_airing, ids.indices, len(texts) - 1), texts)

    audience = pa.nulls(lines.num_rows, _AUDIENCE)
    if "audience" in lines.column_names:
        audience = pc.if_else(is_airing, lines["audience"].cast(_AUDIENCE), None)
    rows = {
        **{name: lines[name] for name in ("boot", "seq", "duration_ms")},
        **{name: of_airings(array(lines, name)) for name in ("order_id", "content_id")},
        "hour": (start // days.HOUR_MS).astype(np.uint32),
        "screen_id": pa.DictionaryArray.from_arrays(array(lines, "screen"), parsed.screens),
        "started_at": pa.array(start, raw.INSTANT),
        "type": pa.DictionaryArray.from_arrays(array(lines, "type"), TYPES),
        "clock_offset_ms": start - column(lines, "sent_ms"),
        "uuid": lines["uuid"].cast(pa.uuid()),
        "source": pa.DictionaryArray.from_arrays(np.zeros(lines.num_rows, np.int8), [parsed.source]),
        "received_at": parsed.uploads["received_ms"].take(lines["upload"]).cast(raw.INSTANT),
        "batch": np.full(lines.num_rows, batch, np.uint32),
        "audience": audience,
    }
    return pa.table(rows)
