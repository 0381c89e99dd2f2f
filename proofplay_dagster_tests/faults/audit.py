"""What the warehouse holds, against what the screens truly played."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import pyarrow as pa

from proofplay_dagster.cli.demo.comparison import compare
from proofplay_dagster.gaps import reading

_GENERATED = """
SELECT count() AS rows, uniqExactIf(seq, seq BETWEEN 1 AND {lines:UInt64}) AS different
FROM plays WHERE screen_id IN (SELECT id FROM screens) GROUP BY screen_id"""
_BILLABLE = """
SELECT toString(order_id) AS id, sum(plays) AS plays FROM daily_delivery
WHERE toString(reason) = 'billable' GROUP BY id"""
_OF_AGENTS = "SELECT screen_id, boot, seq FROM plays WHERE screen_id IN (SELECT id FROM screens)"


@dataclass
class Audit:
    played: int = 0
    confirmed_and_lost: int = 0
    counted_twice: int = 0  # Or counted, though they should not be.
    mapped: Counter = field(default_factory=Counter)  # The airings that are missing, by their gap's kind.
    unmapped: int = 0
    wrong_reports: list = field(default_factory=list)

    @property
    def is_clean(self):
        return not (self.confirmed_and_lost or self.counted_twice or self.unmapped or self.wrong_reports)


def audit(warehouse, players):
    found = audit_generated(warehouse, players.generated)
    _audit_agents(warehouse, players.agents, players.ledger, found)
    return found


def audit_generated(warehouse, generated):
    found = Audit()
    billable = Counter({row["id"]: row["plays"] for row in warehouse.rows(_BILLABLE)})
    for each in generated:
        due = each.fleet.unique_lines(each.cycles)
        screens = warehouse.rows(
            _GENERATED, tables=_screens(each.fleet.screens), lines=due // len(each.fleet.screens)
        )
        found.played += due
        found.confirmed_and_lost += due - sum(row["different"] for row in screens)
        found.counted_twice += sum(row["rows"] - row["different"] for row in screens)
        # A merge would hide a second copy in `plays`, but not in the summaries.
        found.wrong_reports += [
            f"{order}: {plays:,} plays due, {billable[order]:,} billable."
            for order, plays in each.fleet.plays_by_order(each.cycles).items()
            if order and billable[order] != plays
        ]
    return found


def _screens(ids):
    return {"screens": pa.table({"id": ids})}


def _audit_agents(warehouse, fleet, ledger, found):
    plays = warehouse.query(_OF_AGENTS, tables=_screens(fleet.screen_ids))
    stored = Counter(zip(*plays.to_pydict().values(), strict=True))
    due = Counter((each.screen_id, each.boot, each.seq) for each in ledger.airings if each.fate == "counted")
    found.played += len(ledger.airings)
    found.confirmed_and_lost += (due - stored).total()
    found.counted_twice += (stored - due).total()
    found.wrong_reports += compare(
        warehouse, ledger.tally(fleet.zone), fleet.days[0], fleet.days[-1]
    ).problems

    gap_map, gaps = reading.read(warehouse, fleet.days[0], fleet.days[-1]), defaultdict(list)
    for gap in gap_map.gaps.itertuples():
        if gap.kind != "dark":  # That would say that nothing played.
            gaps[gap_map.screens["screen_id"][gap.screen]].append(gap)
    for airing in ledger.airings:
        if (airing.screen_id, airing.boot, airing.seq) not in stored:
            middle_ms = (airing.start_ms + airing.end_ms) // 2
            around = [gap for gap in gaps[airing.screen_id] if gap.start_ms <= middle_ms <= gap.end_ms]
            found.mapped.update(gap.kind for gap in around[:1])
            found.unmapped += not around
