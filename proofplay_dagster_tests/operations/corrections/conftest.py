import pytest

from proofplay_dagster.gaps import mapping
from proofplay_dagster.operations.corrections import correcting
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing, watermarks
from proofplay_dagster_tests.billing.conftest import Finance

_SUMS = """
    SELECT day, toString(grain), order_id, item, screen_id, toUInt32(window), content_id, toString(reason),
        sum(plays) AS n, sum(airtime_ms) AS ms, sum(impressions) AS audience
    FROM current_summaries WHERE grain != 'mark'
    GROUP BY ALL HAVING n != 0 OR ms != 0 OR audience != 0 ORDER BY ALL
"""
_MAP = """
    SELECT toString(kind), day, screen_id, start_ms, end_ms, lines FROM gap_map
    WHERE kind != 'mark' ORDER BY ALL
"""


class Corrector(Finance):
    def correct(self, request):
        """Preview and apply. Returns what the preview said of each month's amount."""
        last_batch = self.warehouse.value("SELECT max(batch) FROM raw_batches")
        preview = correcting.preview(self.warehouse, request)
        assert self.warehouse.value("SELECT max(batch) FROM raw_batches") == last_batch
        assert correcting.apply(self.warehouse, request, "ana", "A mistake").lines == preview.lines
        self.carry_on()
        return {effect.month: str(effect.change) for effect in preview.effects}

    def verdicts(self):
        sql = """
            SELECT toString(reason) AS why, sum(plays) AS n FROM current_summaries
            WHERE grain = 'daily_delivery' GROUP BY why HAVING n != 0
        """
        return {row["why"]: row["n"] for row in self.warehouse.rows(sql)}

    def gap_map(self):
        mapping.refresh(self.warehouse, None)
        return [tuple(row.values()) for row in self.warehouse.rows(_MAP)]

    def check_against_recalculation(self):
        """After every merge that could come, the books balance and a recalculation changes nothing."""
        before = self.warehouse.rows(_SUMS), self.gap_map()
        for table in ("plays", "screen_events", "summaries"):
            self.warehouse.execute(f"OPTIMIZE TABLE {table} FINAL")
        self.books()
        days = list(watermarks.load_watermarks(self.warehouse))
        for day in days:
            summarizing.recalculate(self.warehouse, day, Stopwatch())
        mapping.recalculate(self.warehouse, days[0], days[-1])
        assert (self.warehouse.rows(_SUMS), self.gap_map()) == before


@pytest.fixture
def books(network, tmp_path):
    books = Corrector(network.warehouse, tmp_path)
    books.soda(price="1.00")
    return books
