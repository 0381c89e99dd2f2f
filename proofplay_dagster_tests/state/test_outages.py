"""PostgreSQL goes away, or stops hearing from a lock's holder."""

import time
from contextlib import closing
from dataclasses import replace

import httpx
import pytest

from player_agent.protocol import UPLOAD_PATH
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home, LockHeld
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.key_ring import KeyRing
from proofplay_dagster.local import ports, stack
from proofplay_dagster.state import leases
from proofplay_dagster.state.connect import open_state
from proofplay_dagster.state.interface import LockLost, StateUnavailable
from proofplay_dagster_tests.faults.relay import Cable
from proofplay_dagster_tests.local.waiting import eventually
from proofplay_dagster_tests.network import plays

pytestmark = pytest.mark.service


def test_a_lock_is_kept_while_its_holder_speaks_and_lost_when_it_cannot(machines, server, monkeypatch):
    monkeypatch.setattr(leases, "LEASE_SECONDS", 4)
    with closing(Cable(machines[0].settings.postgres_url)) as cable:
        far = open_state(Home(replace(machines[0].settings, postgres_url=cable.url)))
        near = open_state(machines[1])
        with far.lock("import") as first:
            with pytest.raises(LockHeld), near.lock("import", timeout=5):
                pass
            first.check()
            cable.is_whole.clear()
            with near.lock("import", timeout=90) as second:
                cable.is_whole.set()
                with pytest.raises(LockLost):
                    first.check()
                with server.stopped(), pytest.raises(StateUnavailable), near.lock("another"):
                    pass
                for _ in range(2):  # Not even over a new connection.
                    with pytest.raises(LockLost):
                        second.check()
    with near.lock("import", timeout=0) as third:
        third.check()


def test_revocations_reach_an_endpoint_that_goes_on_without_postgres(machines, server, broker_url, tmp_path):
    office, port = machines[0], ports.free_port()
    edge = Home(replace(machines[1].settings, broker_url=broker_url, ingest_port=port))

    def statuses(*tokens):
        time.sleep(0.2)
        url, body = ports.http_url(ports.LOOPBACK, port) + UPLOAD_PATH, f"{plays(1)[0]}\n"
        headers = [{"Authorization": f"Bearer {token}"} for token in tokens]
        answers = [
            httpx.post(url, content=body, headers=each, timeout=60, trust_env=False) for each in headers
        ]
        return ["taken" if answer.is_success else answer.status_code for answer in answers]

    old_key, ring = Tokens(office).issue(["LIFT-1"])["LIFT-1"], KeyRing(office, "tokens")
    ring.rotate()
    kept, stolen = Tokens(office).issue(["LIFT-1", "LIFT-2"]).values()
    with stack.running(edge, only="ingest"):
        eventually(lambda: statuses(kept, stolen, old_key) == ["taken"] * 3)
        Tokens(office).revoke(["LIFT-2"])
        key = ring.path(1).read_bytes()
        ring.retire(1)
        ring.path(1).write_bytes(key)  # As in a folder that is mounted read-only.
        eventually(lambda: statuses(kept, stolen, old_key) == ["taken", 401, 401], 60)
    with server.stopped():
        with stack.running(edge, only="ingest"):  # It has only its home's copy.
            eventually(lambda: statuses(kept) == ["taken"])
            assert statuses(stolen, old_key) == [401, 401]
        with pytest.raises(StateUnavailable):
            Tokens(office).revoke(["LIFT-1"])
        fresh = Tokens(Home.open(replace(edge.settings, home=tmp_path / "fresh")))
        with pytest.raises(ProofplayError, match="no copy"):
            fresh.holder(stolen)

    def has_recovered():
        try:
            return fresh.holder(kept) and not fresh.holder(stolen)
        except StateUnavailable:
            return False

    eventually(has_recovered)
