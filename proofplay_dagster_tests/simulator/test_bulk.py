import gzip
from collections import Counter
from itertools import pairwise
from uuid import UUID

import pytest

from proofplay_dagster.days import HOUR_MS
from proofplay_dagster.simulator.bulk import BulkFleet

START_MS = 1_791_205_200_000


def records(upload):
    return [tuple(line.split(";")) for line in gzip.decompress(upload.body).decode().splitlines()]


@pytest.mark.parametrize(("uuids", "version"), [("agent", 8), ("random", 4)])
def test_bulk_fleet_knows_exactly_what_it_generated(uuids, version):
    fleet = BulkFleet(60, 40, start_ms=START_MS, uuids=uuids, resent=0.2, seed=3)
    uploads = [upload for number in range(3) for upload in fleet.cycle(number)]
    lines = {line for upload in uploads for line in records(upload)}

    assert len(lines) == len({line[8] for line in lines}) == fleet.unique_lines(3)
    assert sum(upload.newlines for upload in uploads) > len(lines) * 1.1
    assert Counter(line[2] for line in lines) == fleet.plays_by_order(3)
    assert {(line[2], line[7]) for line in lines if line[2]} == set(fleet.bookings())
    assert {UUID(line[8]).version for line in lines} == {version}
    assert all(upload.inflated_bytes == len(gzip.decompress(upload.body)) for upload in uploads)


def test_bulk_plays_are_whole_never_overlap_and_end_before_they_are_received():
    fleet = BulkFleet(60, 40, start_ms=START_MS, resent=0, late=0.2, seed=4)
    uploads = [upload for number in range(9) for upload in fleet.cycle(number)]
    ages = [upload.received_ms - int(records(upload)[-1][6]) for upload in uploads]
    assert min(ages) > 0
    assert 0.05 < sum(age > HOUR_MS for age in ages) / len(ages) < 0.4

    for screen in fleet.screens:
        lines = [line for upload in uploads if upload.screen_id == screen for line in records(upload)]
        assert [int(line[1]) for line in lines] == list(range(1, len(lines) + 1))
        assert all(int(first[6]) <= int(second[5]) for first, second in pairwise(lines))
        extra = {
            int(line[6]) - int(line[5]) - fleet.spot_seconds[line[2]] * 1000 for line in lines if line[2]
        }
        assert extra <= set(range(40))
