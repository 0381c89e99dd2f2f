"""What a backfill does: a day's lines from the raw uploads, then all that is made of them."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import date

from proofplay_dagster.billing import audit
from proofplay_dagster.gaps import mapping
from proofplay_dagster.operations.recovery import replay
from proofplay_dagster.pipeline.checks import findings, reconciliation
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing
from proofplay_dagster.pipeline.summaries.rollups import refreshing
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_verify.months import Month

INVOICES_CHECK = "invoices:equals_lines_at_close"


@dataclass
class Rebuild:
    """Rebuilds days one by one, and remembers what it wrote."""

    warehouse: Warehouse
    recalculated: set[date] = field(default_factory=set)
    mended_batches: set[int] = field(default_factory=set)
    has_lost_lines: bool = False

    def day(self, day: date, watch: Stopwatch, only: Collection[int] | None = None) -> replay.Replayed:
        """Replay a day and recalculate it. Raises `LinesLost` rather than lower its summaries.

        Given `only` some batches, it recalculates the day only if its lines or its summaries were wrong.
        """
        with ExitStack() as locks:
            try:
                done = replay.DayReplay(self.warehouse, day, watch, locks).run(only)
            except replay.LinesLost:
                self.has_lost_lines = True
                raise
            self.mended_batches |= done.mended
            if done.mended or (only is None and done.lines) or reconciliation.summaries(self.warehouse, day):
                summarizing.recalculate(self.warehouse, day, watch)
                self.recalculated.add(day)
                reconciliation.check_day(self.warehouse, day)
        return done

    def day_of_receipt(self, received_on: date, watch: Stopwatch) -> dict[str, int | str]:
        """Replay the batches that hold uploads received on a day, whichever days their lines are of."""
        by_day = replay.batches_by_day(self.warehouse, received_on)
        each_day, failures = [], []
        for day, only in by_day.items():
            try:
                each_day.append(self.day(day, watch, only))
            except replay.LinesLost as failure:  # The other days can still be mended.
                failures.append(failure)
        if failures:
            raise failures[0]
        from_raw = any(done.from_raw for done in each_day)
        return {
            "batches": len(set().union(*by_day.values())),
            "lines": sum(done.lines for done in each_day),
            "restored": sum(done.restored_lines for done in each_day),
            "rebuilt_from": replay.source(from_raw, from_lines=bool(each_day) and not from_raw),
        }


@contextmanager
def rebuilding(warehouse: Warehouse) -> Iterator[Rebuild]:
    """Once the block has rebuilt its days, or some of them, their rollups, gaps and findings follow."""
    rebuild = Rebuild(warehouse)
    try:
        yield rebuild
    finally:
        if rebuild.recalculated:
            first, last = min(rebuild.recalculated), max(rebuild.recalculated)
            refreshing.refresh(warehouse, first, last)
            mapping.recalculate(warehouse, first, last)
        if rebuild.has_lost_lines or findings.standing(warehouse, reconciliation.CHECKS):
            reconciliation.everything(warehouse, quick=True)


def audit_month(warehouse: Warehouse, month: Month) -> list[str]:
    """Recount a closed month's invoices from the lines, and record the result as that month's finding."""
    earlier = findings.standing(warehouse, [INVOICES_CHECK], str(month))
    problems = audit.problems(warehouse, month)
    advice = f"Mend what `proofplay reconcile` names, then run it again to recount {month}."
    described = [f"{findings.described(problems)} {advice}"] if problems else []
    findings.record(warehouse, findings.as_one(INVOICES_CHECK, str(month), described), earlier)
    return problems
