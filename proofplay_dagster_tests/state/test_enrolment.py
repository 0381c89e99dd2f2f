from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from proofplay_dagster.ingest.enrolment import Enrolment, WrongCode
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster_tests.local.waiting import eventually


@pytest.mark.service
def test_a_code_works_once_among_all_endpoints_and_each_learns_of_the_replacement(machines):
    endpoints = [Tokens(home) for home in machines]
    old = endpoints[0].issue(["A"])["A"]
    assert all(endpoint.holder(old) for endpoint in endpoints)
    code = Enrolment(machines[0]).make_codes(["A", "B"], "ana")[0]["code"]

    def race(home):
        with suppress(WrongCode):
            return Enrolment(home).redeem(code)[1]

    with ThreadPoolExecutor(4) as threads:
        [new] = filter(None, threads.map(race, machines * 2))
    assert all(endpoint.holder(new) and not endpoint.replaced_ms("A", new) for endpoint in endpoints)
    eventually(lambda: all(endpoint.replaced_ms("A", old) for endpoint in endpoints))
    assert Enrolment(machines[1]).cancel(["A", "B"], "ana") == ["B"]
    assert [row["screen_id"] for row in Enrolment(machines[0]).states()] == ["A"]
