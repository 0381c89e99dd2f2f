"""One screen's gaps, as a pure function of its runs. `reading` applies opening hours and the present."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from player_agent.protocol import MAX_CLOCK_SKEW_MS
from proofplay_dagster.gaps import intervals, joining
from proofplay_dagster.gaps.entries import NO_DAY, NO_END_MS, MapEntry
from proofplay_dagster.gaps.intervals import Interval
from proofplay_dagster.gaps.joining import IDLE_MS, Boot

FLUSH_MS = 300_000  # An agent that is running writes a line at least this often.

_LAST_SEQ = 2**64 - 1


def trace_gaps(screen_id: str, its_runs: Iterable[MapEntry]) -> list[MapEntry]:
    return _Trace(screen_id, its_runs).gaps


class _Trace:
    def __init__(self, screen_id: str, its_runs: Iterable[MapEntry]) -> None:
        of_kind = defaultdict(list)
        for run in its_runs:
            of_kind[run.kind].append(run)
        self.gaps: list[MapEntry] = []
        self._screen_id = screen_id
        self._aired = joining.join_aired(of_kind["aired"])
        self._boots = joining.boots(of_kind["numbered"])
        self._held: dict[int, list[MapEntry]] = defaultdict(list)
        for run in joining.join_set_aside(of_kind["set_aside"]):
            self._held[run.boot].append(run)
        self._held_seqs = {number: list(map(joining.seqs, held)) for number, held in self._held.items()}
        self._latest = {boot.runs[0].boot: boot for boot in self._boots}
        # The boots of which no line was accepted, by their first receipt.
        self._unplaced = sorted(
            (min(run.received_ms for run in held), number)
            for number, held in self._held.items()
            if number not in self._latest
        )
        self._pauses = [
            (before.end_ms if before else 0, after.start_ms if after else NO_END_MS)
            for before, after in pairwise([None, *self._aired, None])
        ]
        self._accounted = [(boot.start_ms, boot.end_ms) for boot in self._boots]  # By the player's own lines.
        self._switched_off: list[Interval] = []

        before = None
        for boot in self._boots:
            self._between(before, boot)
            self._inside(boot)
            if not before or boot.end_ms >= before.end_ms:
                before = boot
        self._between(before, None)
        self._idle()

    def _inside(self, boot: Boot) -> None:
        for run in boot.runs:
            if run.lines:
                self._scattered(run)
        latest_ms = 0
        for below, above in pairwise(boot.runs):
            latest_ms = max(latest_ms, below.end_ms)
            if above.first_seq > below.last_seq + 1:
                edges = sorted((below.last_end_ms or latest_ms, above.start_ms))  # Airings may overlap.
                hole = self._gap("lost", above.day, *edges)._replace(
                    received_ms=below.last_received_ms, last_received_ms=above.received_ms
                )
                self._hole(hole, below.boot, (below.last_seq + 1, above.first_seq))

    def _scattered(self, run: MapEntry) -> None:
        """The holes of a ragged run, as one gap of held lines and one of lost lines."""
        meeting = intervals.meeting(joining.seqs(run), self._held_seqs.get(run.boot, ()))
        held = min(sum(map(joining.line_count, self._held.get(run.boot, [])[meeting])), run.lines)
        for kind, lines in (("held", held), ("lost", run.lines - held)):
            if lines:
                gap = self._gap(kind, run.day, run.start_ms, run.end_ms)
                self.gaps.append(
                    gap._replace(boot=run.boot, first_seq=run.first_seq, last_seq=run.last_seq, lines=lines)
                )

    def _between(self, before: Boot | None, after: Boot | None) -> None:
        """The gaps from one boot to the next. `before` is None for the first, and `after` past the last."""
        last, first = before.runs[-1] if before else None, after.runs[0] if after else None
        start, end = before.end_ms if before else 0, after.start_ms if after else NO_END_MS
        day = min(run.day for run in after.runs) if after else NO_DAY
        receipts = (last.last_received_ms if last else 0, first.received_ms if first else NO_END_MS)
        # Another system's log may have airings in between. Then neither boot tells of the time beyond them.
        pauses = intervals.within((start, end), self._pauses)
        is_unbroken = len(pauses) <= 1 and (end - start < IDLE_MS or pauses == [(start, end)])
        is_next = bool(before and after) and is_unbroken and end >= start - MAX_CLOCK_SKEW_MS
        if is_next:
            self._accounted.append((start, end))
            self._switched_off.append((start, end))
        start = min(start if is_unbroken or not pauses else pauses[-1][0], end)

        has_ended = bool(last and last.shut_down)
        unaccepted = self._unaccepted(before, receipts[1])
        if first and first.first_seq > 1:
            # Each missing line stands for one flush interval at most. A power cut keeps the one after it.
            soonest = start + FLUSH_MS if is_next and not has_ended and not unaccepted else start
            begun = min(max(soonest, end - first.first_seq * FLUSH_MS), end)
            hole = self._gap("lost", day, begun, end)._replace(
                received_ms=receipts[0] or receipts[1], last_received_ms=receipts[1]
            )
            self._hole(hole, first.boot, (1, first.first_seq))
            end = begun
        for number, seqs in unaccepted:
            until = end if after else max(start, *(run.end_ms for run in self._held[number]))
            begun = start or max(until - seqs[1] * FLUSH_MS, 0)
            self._hole(self._gap("lost", day, begun, until), number, seqs)
        if last and is_next and not has_ended and all(number != last.boot for number, _ in unaccepted):
            until = min(end, start + FLUSH_MS) if unaccepted else end
            cut = self._gap("power_cut", day, start, until)
            self.gaps.append(cut._replace(boot=last.boot, first_seq=last.last_seq + 1, last_seq=_LAST_SEQ))

    def _unaccepted(self, before: Boot | None, next_received_ms: int) -> list[tuple[int, Interval]]:
        """The set-aside seq at the end of a boot, and the wholly set-aside boots that came after it.

        A backlog is sent oldest first, so the order of receipt places a boot whose times mean nothing.
        """
        last = before.runs[-1] if before else None
        begin = bisect_left(self._unplaced, (last.received_ms if last else 0,))
        between = slice(begin, bisect_left(self._unplaced, (next_received_ms,)))
        firsts = [(number, 1) for _, number in self._unplaced[between]]
        del self._unplaced[between]  # Each is placed once, even if the boots came out of order.
        if last and last.boot in self._held and self._latest[last.boot] is before:
            firsts.append((last.boot, last.last_seq + 1))
        ranges = [(number, (first, self._held[number][-1].last_seq + 1)) for number, first in firsts]
        return [(number, (first, end)) for number, (first, end) in ranges if first < end]

    def _hole(self, gap: MapEntry, number: int, seqs: Interval) -> None:
        """Seq that no accepted line has: `held` where they were set aside, and otherwise lost."""
        held = self._held_seqs.get(number, ())
        for first, end in intervals.without(seqs, held):
            kind = "lost_start" if first == 1 else "lost"
            self.gaps.append(
                gap._replace(kind=kind, boot=number, first_seq=first, last_seq=end - 1, lines=end - first)
            )
        if some := intervals.within(seqs, held):
            first, last, lines = some[0][0], some[-1][1] - 1, intervals.length(some)
            self.gaps.append(
                gap._replace(kind="held", boot=number, first_seq=first, last_seq=last, lines=lines)
            )

    def _idle(self) -> None:
        """The rest of the time without airings is `dark` where the player accounts for it."""
        explained = intervals.union((gap.start_ms, gap.end_ms) for gap in self.gaps)
        accounted, switched_off = intervals.union(self._accounted), intervals.union(self._switched_off)
        for pause, day in zip(self._pauses, [*(run.day for run in self._aired), NO_DAY], strict=True):
            for rest in intervals.without(pause, explained):
                for start, end in intervals.within(rest, accounted):
                    if end - start >= IDLE_MS:
                        was_off = bool(intervals.within((start, end), switched_off))
                        self.gaps.append(self._gap("dark", day, start, end)._replace(shut_down=was_off))
                self.gaps += [self._gap("silent", day, *part) for part in intervals.without(rest, accounted)]

    def _gap(self, kind: str, day: int, start_ms: int, end_ms: int) -> MapEntry:
        return MapEntry(kind, day, self._screen_id, start_ms, end_ms)
