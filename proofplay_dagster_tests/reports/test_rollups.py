"""Whatever the rollups hold, and however far behind they are, reports say what the summaries do."""

from datetime import date

import pytest

from proofplay_dagster import days
from proofplay_dagster.billing import drafts
from proofplay_dagster.catalog.places import Places
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing
from proofplay_dagster.pipeline.summaries.rollups import refreshing, screen_days
from proofplay_dagster.pipeline.summaries.rollups.refreshing import Refreshed
from proofplay_dagster.reports import occupancy
from proofplay_dagster_tests.network import an_upload, at, plays
from proofplay_dagster_tests.reports.stories import an_order, load_catalog
from proofplay_verify.months import Month

FIFTH, SIXTH = date(2026, 10, 5), date(2026, 10, 6)
LIFT = {"screen_id": "LIFT-1", "venue": "Ipê", "city": "Recife", "opens": "08:00", "closes": "12:00"}
MALL = {**LIFT, "screen_id": "MALL-1", "venue": "Rio", "city": "Manaus"}


@pytest.fixture
def rolled_up(network):
    """Two days. The order meets its contract on the second."""
    load_catalog(
        network,
        screens=[{**screen, "audience": "2.5"} for screen in (LIFT, MALL)],
        orders=[an_order(pricing="cpm", price="333.33", contracted=40)],
    )
    house = plays(9, "2026-10-05 07:59", screen="MALL-1", order="")
    lift = plays(6) + plays(12, "2026-10-06 09:59", first_seq=50)
    network.receive(an_upload(lift), an_upload(house), an_upload(plays(2, screen="STRAY")))
    assert refreshing.refresh(network.warehouse) == Refreshed(whole_days=2)
    return network


def check(warehouse):
    """Returns what October comes to."""

    def occupied():
        asked = [("screen", Places()), ("hour_of_week", Places()), ("hour", Places(cities=("Recife",)))]
        return [occupancy.report(warehouse, FIFTH, SIXTH, *each).rows for each in asked]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(days, "now_ms", lambda: at("2026-10-06 10:40"))
        kept = occupied()
        patch.setattr(occupancy.builds, "compare", lambda *_: [])  # As if nothing were rolled up.
        assert kept == occupied()
    october = Month.containing(FIFTH)
    draft = drafts.preview(warehouse, october)
    assert draft == drafts.preview(warehouse, october, by_day=True)
    return [(str(own.billed_units + own.bonus_units), str(own.amount)) for own in draft.invoices]


def test_late_lines_and_new_terms_show_at_once_and_only_they_are_worked_out_again(rolled_up):
    warehouse = rolled_up.warehouse
    assert check(warehouse) == [("45", "13.33")]

    rolled_up.receive(an_upload(plays(2, "2026-10-05 11:00", first_seq=20)))
    assert check(warehouse) == [("50", "13.33")]
    assert refreshing.refresh(warehouse) == Refreshed(amended_days=1, amended_screens=1)

    moved = {**LIFT, "venue": "Jacarandá", "closes": "10:00", "audience": "1"}
    load_catalog(rolled_up, SIXTH, screens=[moved])
    load_catalog(rolled_up, screens=[{**MALL, "screen_id": "STRAY", "audience": "3"}])
    assert check(warehouse) == [("50", "13.33")]  # Not judged again yet.
    assert refreshing.refresh(warehouse) == Refreshed(amended_days=2, amended_screens=3)
    rolled_up.carry_on()
    assert check(warehouse) == [("32", "10.67")]  # The stray's 6 for the 6 after closing.
    assert refreshing.refresh(warehouse) == Refreshed(amended_days=2, amended_screens=2)
    assert check(warehouse) == [("32", "10.67")]

    load_catalog(rolled_up, orders=[an_order(order_id="NEW")])
    assert refreshing.refresh(warehouse) == Refreshed()


def test_a_refresh_that_dies_counts_for_nothing_and_is_cleared_away(rolled_up, monkeypatch):
    warehouse = rolled_up.warehouse
    summarizing.recalculate(warehouse, FIFTH, Stopwatch())
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(screen_days, "write", lambda *_: 1 / 0)
        refreshing.refresh(warehouse)
    assert refreshing.refresh(warehouse) == Refreshed(whole_days=1)

    monkeypatch.setattr(refreshing, "GRACE_SECONDS", 0)
    assert refreshing.refresh(warehouse) == Refreshed()
    for table in ("order_days", "screen_days", "city_hours"):
        assert warehouse.value(f"SELECT uniqExact(generation) FROM {table}") == 2
    assert check(warehouse) == [("45", "13.33")]

    for _ in range(2):  # Each takes the slot that the build before the last has left.
        summarizing.recalculate(warehouse, FIFTH, Stopwatch())
        assert refreshing.refresh(warehouse) == Refreshed(whole_days=1)
        assert warehouse.value("SELECT max(_partition_value.2) FROM screen_days") <= 2
    assert warehouse.value("SELECT max(generation % 16) FROM rollup_marks FINAL") == 1
    assert check(warehouse) == [("45", "13.33")]
