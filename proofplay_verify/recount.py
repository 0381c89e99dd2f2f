"""Judges a block's airings again, and adds them up."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import msgspec

from proofplay_verify import days, pricing, records
from proofplay_verify.blocks import Block, Run
from proofplay_verify.contracts import Item
from proofplay_verify.envelope import Rejected
from proofplay_verify.opening import ALWAYS, Daypart
from proofplay_verify.records import AnyHeader, FirstAiring, ScreenDay
from proofplay_verify.verdicts import FIRST_RULES, Rule, Setting, Takes

# Not strict, so that a boot is read as the number that it quotes.
_DECODERS = {rules: msgspec.json.Decoder(kind, strict=False) for rules, kind in records.AIRINGS.items()}
_ONE = Decimal(1)


class Scope(NamedTuple):
    """What a recount of one day needs of the header."""

    rules: int
    batch: int
    timezone: str
    items: list[Item]  # Those in flight.


@dataclass
class Counted:
    day: date
    verdicts: Counter[str] = field(default_factory=Counter)
    plays: Counter[int] = field(default_factory=Counter)  # Billable, by item.
    millionths: Counter[int] = field(default_factory=Counter)  # Of their impressions.


@dataclass(slots=True)
class _Outcome:
    """A verdict and an item, and the sums of the airings that got them."""

    verdict: str
    item: int
    airings: int = 0
    millionths: int = 0


def scope(header: AnyHeader, day: date) -> Scope:
    flying: list[Item] = [
        terms
        for terms in header.contract
        if max(terms.first_day, terms.starts_on) <= day <= min(terms.last_day, terms.flies_until)
    ]
    return Scope(header.rules, header.batch, header.timezone, flying)


def count(scope: Scope, block: Block) -> Counted:
    """Raises `Rejected` at the first airing that is out of place, or that the rule judges otherwise."""
    judge, counted = _Judge(scope, block), Counted(block.order.day)
    for run in block.runs:
        judge.check(run)
    for outcome in judge.outcomes.values():
        if outcome.airings:
            counted.verdicts[outcome.verdict] += outcome.airings
            if outcome.verdict == "billable":
                counted.plays[outcome.item] += outcome.airings
                counted.millionths[outcome.item] += outcome.millionths
    return counted


class _Judge:
    def __init__(self, scope: Scope, block: Block) -> None:
        creatives: dict[int, dict[str, Takes]] = {}
        for each in block.order.creatives:
            creatives.setdefault(each.item, {})[each.content_id] = Takes(each.spot_ms, each.is_own)
        self.outcomes: dict[tuple[str, int], _Outcome] = {}
        self._scope, self._rule = scope, Rule(scope.rules, block.order.listed, scope.items, creatives)
        zone, self._day = ZoneInfo(scope.timezone), block.order.day
        self._bounds = days.start_ms(self._day, zone), days.end_ms(self._day, zone)
        self._answers: dict[Setting, dict[tuple[str, str, str, int], _Outcome]] = {}
        self._settings: dict[tuple[Any, ...], tuple[list[int], list[Setting]]] = {}

    def check(self, run: Run) -> None:
        """This loop runs once for each line of the file, so all that it can do less often is elsewhere."""
        screen_id, batch, rule = run.screen.screen_id, self._scope.batch, self._rule
        states_item, moments = rule.version != FIRST_RULES, self._moments(run.screen)
        last: Any = _DECODERS[rule.version].decode(run.before) if run.before else None
        last_start = last.start_ms if last else self._bounds[0] - 1
        earlier_end, until = last_start + last.duration_ms if last else 0, -1
        has_offsets = False

        for airing in self._airings(run):
            start, duration = airing.start_ms, airing.duration_ms
            if airing.screen_id != screen_id or airing.batch > batch:
                raise self._stray(run)
            if start <= last_start:
                if start < self._bounds[0]:
                    raise self._stray(run)
                if _place(airing) <= _place(last):
                    raise self._rejected(run, "an airing is there twice, or out of order")
            while start >= until:
                if not (moment := next(moments, None)):
                    raise self._stray(run)
                until, setting, listed_audience = moment
                answers = self._answers.setdefault(setting, {})
                audience, millionths = _audience(listed_audience)
            if airing.clock_offset_ms:
                has_offsets = True

            key = airing.type, airing.content_id, airing.source, duration
            outcome = answers.get(key) or answers.setdefault(key, self._outcome(*rule.judge(setting, *key)))
            if start < earlier_end or airing.overlap_ms:
                # An overlap with another order's airing is taken as stated. One within the file is not.
                overlap_ms = max(earlier_end - start, airing.overlap_ms)
                if outcome.verdict == "billable" and overlap_ms > rule.tolerated_overlap_ms(duration):
                    outcome = self._outcome("overlap", outcome.item)
                earlier_end = max(earlier_end, start + duration)
            else:
                earlier_end = start + duration

            if listed_audience is None:
                audience, millionths = _audience(airing.logged_audience)
            if airing.verdict != outcome.verdict or (
                states_item and (airing.item != outcome.item or airing.audience != audience)
            ):
                raise self._misjudged(run, airing, outcome, millionths)
            outcome.airings += 1
            outcome.millionths += millionths
            last, last_start = airing, start

        if has_offsets:  # Without them, the order of the airings shows that none is there twice.
            as_sent = Counter((a.boot, a.seq, a.start_ms - a.clock_offset_ms) for a in self._airings(run))
            if len(as_sent) < as_sent.total():
                raise self._rejected(run, "an airing is there twice, or out of order")

    def _airings(self, run: Run) -> Iterator[Any]:
        return chain.from_iterable(map(_DECODERS[self._rule.version].decode_lines, run.airings))

    def _outcome(self, verdict: str, item: int) -> _Outcome:
        return self.outcomes.setdefault((verdict, item), _Outcome(verdict, item))

    def _moments(self, screen: ScreenDay) -> Iterator[tuple[int, Setting, Decimal | None]]:
        """The day, cut wherever the screen's setting or audience may change. Each part has its end."""
        start, end = self._bounds
        key = screen.listed, screen.timezone, tuple(screen.booked), tuple(screen.open_ms)
        edges, settings = self._settings.get(key) or self._settings.setdefault(key, self._settings_on(screen))
        audiences = dict(screen.audiences if screen.listed or self._rule.version == FIRST_RULES else ())
        changes = [-1, *sorted(audiences)]
        for until in sorted({*edges[1:], *(ms for ms in changes if start < ms < end), end}):
            audience = audiences.get(changes[bisect_right(changes, start) - 1])
            yield until, settings[bisect_right(edges, start) - 1], audience
            start = until

    def _settings_on(self, screen: ScreenDay) -> tuple[list[int], list[Setting]]:
        """The instants of the day from which each of a screen's settings holds, and those."""
        (start, end), items = self._bounds, self._scope.items
        named = screen.booked if screen.listed else []
        booked = frozenset(i.item for i in items if not i.needs_booking or 0 in named or i.item in named)
        times = {
            item.item: _daypart_times(item.daypart, screen.timezone if screen.listed else None, start, end)
            for item in items
        }
        cuts = chain.from_iterable(chain(screen.open_ms, *times.values()))
        edges = sorted({start, *(ms for ms in cuts if start < ms < end)})
        return edges, [
            Setting(
                screen.listed,
                _covers(screen.open_ms, edge),
                booked,
                frozenset(item for item, its_times in times.items() if _covers(its_times, edge)),
            )
            for edge in edges
        ]

    def _rejected(self, run: Run, fault: str) -> Rejected:
        return Rejected(f"is signed, but on screen {run.screen.screen_id[:80]!r} on {self._day}, {fault}.")

    def _stray(self, run: Run) -> Rejected:
        return self._rejected(run, "an airing belongs to another screen or day, or came after the close")

    def _misjudged(self, run: Run, airing: Any, outcome: _Outcome, millionths: int) -> Rejected:
        given, ruled = repr(airing.verdict[:80]), repr(outcome.verdict)
        if self._rule.version != FIRST_RULES:
            given += f" (item {airing.item}, audience {airing.audience:.15g})"
            ruled += f" (item {outcome.item}, audience {pricing.plain(Decimal(millionths).scaleb(-6))})"
        fault = f"boot {airing.boot} seq {airing.seq} is given as {given}, and the rule says {ruled}"
        return self._rejected(run, fault)


def _place(airing: FirstAiring) -> tuple[int, ...]:
    return airing.start_ms, airing.boot, airing.seq, airing.clock_offset_ms


def _covers(times: list[tuple[int, int]], instant: int) -> bool:
    return any(start <= instant < end for start, end in times)


@lru_cache(maxsize=1024)
def _daypart_times(daypart: Daypart, timezone: str | None, start: int, end: int) -> list[tuple[int, int]]:
    """A screen that is not in the catalogue has no zone, and so is in no daypart."""
    if daypart == ALWAYS:
        return [(start, end)]
    return [] if timezone is None else daypart.intervals(ZoneInfo(timezone), start, end)


@lru_cache(maxsize=16_384)
def _audience(given: Decimal | None) -> tuple[float, int]:
    """As an airing states it, and in millionths. With none given, it is 1."""
    records.check_amounts(audience := _ONE if given is None else given)
    return float(audience), int(audience.scaleb(6))
