"""The short run of the fault suite. `make faults` is the long one."""

from dataclasses import replace

import pytest

from proofplay_dagster.simulator.faults import FAULTS
from proofplay_dagster_tests.faults.audit import audit
from proofplay_dagster_tests.faults.storm import Plan, storm

STRIKES = ("endpoint killed", "warehouse killed", "broker killed", "disk full")
SHORT = Plan(
    screens=60,
    hours=3,
    agents=len(FAULTS),
    few=2,
    accidents=10,
    hangs=0,
    strikes=dict.fromkeys(STRIKES, 1),
    dagster_strikes={"Dagster daemon killed": 1},
    disk_megabytes=400,
)


@pytest.mark.service
@pytest.mark.timeout(900)
def test_after_a_storm_every_play_is_billed_once_or_is_in_a_gap(tmp_path):
    with storm(SHORT, tmp_path, print) as over:
        outcome, warehouse = over.outcome, over.network.warehouse
        assert outcome.audit.is_clean, outcome.audit
        assert {"held", "power_cut", "lost"} <= outcome.audit.mapped.keys()
        assert outcome.books["balanced"] and outcome.books["duplicates"]
        assert outcome.server.total() > SHORT.accidents + len(STRIKES)

        # The audit notices plays that are lost outside any gap, and plays that are doubled.
        warehouse.execute("ALTER TABLE plays DELETE WHERE seq = 7 SETTINGS mutations_sync = 2")
        warehouse.execute("SYSTEM STOP MERGES plays")
        warehouse.execute("INSERT INTO plays SELECT * FROM plays WHERE seq = 8")
        spoilt = audit(warehouse, over.players)
        assert min(spoilt.confirmed_and_lost, spoilt.counted_twice) >= SHORT.screens
        assert spoilt.unmapped


@pytest.mark.service
@pytest.mark.timeout(900)
def test_on_rabbitmq_nothing_confirmed_is_lost_or_doubled(tmp_path):
    plan = replace(SHORT, broker="rabbitmq", agents=3, strikes={"broker killed": 1}, dagster_strikes=None)
    with storm(plan, tmp_path, print) as over:
        outcome = over.outcome
        assert outcome.audit.is_clean, outcome.audit
        assert outcome.books["balanced"] and outcome.books["duplicates"] and not outcome.books["dead_letters"]
        assert outcome.server["broker killed"] == 1 and outcome.steps.total() >= plan.accidents
        assert outcome.link["request dropped"] and outcome.link["answer dropped"]
