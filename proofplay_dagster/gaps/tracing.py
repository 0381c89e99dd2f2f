"""One screen's gaps, as a pure function of its runs. Opening hours and the present are for the reader."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from player_agent.protocol import MAX_CLOCK_SKEW_MS
from proofplay_dagster.gaps import digests, intervals
from proofplay_dagster.gaps.digests import IDLE_MS, Life
from proofplay_dagster.gaps.entries import NO_DAY, NO_END_MS, Entry
from proofplay_dagster.gaps.intervals import Interval

FLUSH_MS = 300_000  # An agent that is running writes a line at least this often.

_LAST_SEQ = 2**64 - 1


def gaps(screen_id: str, its_runs: Iterable[Entry]) -> list[Entry]:
    return _Trace(screen_id, its_runs).gaps


class _Trace:
    def __init__(self, screen_id: str, its_runs: Iterable[Entry]) -> None:
        of_kind = defaultdict(list)
        for run in its_runs:
            of_kind[run.kind].append(run)
        self.gaps: list[Entry] = []
        self._screen_id = screen_id
        self._aired = digests.aired(of_kind["aired"])
        self._lives = digests.lives(of_kind["numbered"])
        self._held: dict[int, list[Entry]] = defaultdict(list)
        for run in digests.set_aside(of_kind["set_aside"]):
            self._held[run.boot].append(run)
        self._held_seqs = {
            boot: [(run.first_seq, run.last_seq + 1) for run in held] for boot, held in self._held.items()
        }
        self._latest = {life.runs[0].boot: life for life in self._lives}
        self._pauses = [
            (before.end_ms if before else 0, after.start_ms if after else NO_END_MS)
            for before, after in pairwise([None, *self._aired, None])
        ]
        self._accounted = [(life.start_ms, life.end_ms) for life in self._lives]  # By the player's own lines.
        self._switched_off: list[Interval] = []

        before = None
        for life in self._lives:
            self._between(before, life)
            self._inside(life)
            if not before or life.end_ms >= before.end_ms:
                before = life
        self._between(before, None)
        self._idle()

    def _inside(self, life: Life) -> None:
        latest_ms = 0
        for below, above in pairwise(life.runs):
            latest_ms = max(latest_ms, below.end_ms)
            if above.first_seq > below.last_seq + 1:
                edges = sorted((below.last_end_ms or latest_ms, above.start_ms))  # Airings may overlap.
                hole = self._gap("lost", above.day, *edges)._replace(
                    received_ms=below.last_received_ms, last_received_ms=above.received_ms
                )
                self._hole(hole, below.boot, (below.last_seq + 1, above.first_seq))

    def _between(self, before: Life | None, after: Life | None) -> None:
        """From one boot to the next. There is none before the first, and none yet after the last."""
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
            # It cannot have run for longer than its lines last, and a cut keeps the time of its own loss.
            soonest = start + FLUSH_MS if is_next and not has_ended and not unaccepted else start
            begun = min(max(soonest, end - first.first_seq * FLUSH_MS), end)
            hole = self._gap("lost", day, begun, end)._replace(
                received_ms=receipts[0] or receipts[1], last_received_ms=receipts[1]
            )
            self._hole(hole, first.boot, (1, first.first_seq))
            end = begun
        for boot, seqs in unaccepted:
            until = end if after else max(start, *(run.end_ms for run in self._held[boot]))
            begun = start or max(until - seqs[1] * FLUSH_MS, 0)
            self._hole(self._gap("lost", day, begun, until), boot, seqs)
        if last and is_next and not has_ended and all(boot != last.boot for boot, _ in unaccepted):
            until = min(end, start + FLUSH_MS) if unaccepted else end
            cut = self._gap("power_cut", day, start, until)
            self.gaps.append(cut._replace(boot=last.boot, first_seq=last.last_seq + 1, last_seq=_LAST_SEQ))

    def _unaccepted(self, before: Life | None, next_received_ms: int) -> list[tuple[int, Interval]]:
        """Boots and seqs that end in set-aside lines: the end of a boot, and whole boots that came after it.

        A backlog is sent oldest first, so the order of receipt places a boot whose times mean nothing.
        """
        found = []
        for boot, held in self._held.items():
            end = held[-1].last_seq + 1
            if boot not in self._latest:
                after_ms = before.runs[-1].received_ms if before else 0
                if after_ms <= min(run.received_ms for run in held) < next_received_ms:
                    found.append((boot, (1, end)))
            elif self._latest[boot] is before and before.runs[-1].last_seq + 1 < end:
                found.append((boot, (before.runs[-1].last_seq + 1, end)))
        return found

    def _hole(self, gap: Entry, boot: int, seqs: Interval) -> None:
        """Seq that no accepted line has: `held` where they were set aside, and otherwise lost."""
        held = self._held_seqs.get(boot, ())
        for first, end in intervals.without(seqs, held):
            kind = "lost_start" if first == 1 else "lost"
            self.gaps.append(
                gap._replace(kind=kind, boot=boot, first_seq=first, last_seq=end - 1, lines=end - first)
            )
        if some := intervals.within(seqs, held):
            first, last, lines = some[0][0], some[-1][1] - 1, intervals.length(some)
            self.gaps.append(
                gap._replace(kind="held", boot=boot, first_seq=first, last_seq=last, lines=lines)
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

    def _gap(self, kind: str, day: int, start_ms: int, end_ms: int) -> Entry:
        return Entry(kind, day, self._screen_id, start_ms, end_ms)
