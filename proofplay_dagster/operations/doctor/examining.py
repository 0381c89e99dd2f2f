"""Checking a deployment: all of it for `doctor`, and what is quick and writes nothing for `up`."""

import shutil
from collections.abc import Iterable, Iterator

from clickhouse_connect.driver.exceptions import DatabaseError

from proofplay_dagster.broker.interface import BrokerUnavailable
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.local import services
from proofplay_dagster.logs import Censor
from proofplay_dagster.operations.doctor import broker, clickhouse, machines
from proofplay_dagster.operations.doctor.findings import Finding, State
from proofplay_dagster.state.connect import open_state
from proofplay_dagster.state.interface import StateUnavailable
from proofplay_dagster.warehouse import handover
from proofplay_dagster.warehouse.connect import open_server, open_warehouse
from proofplay_dagster.warehouse.errors import AnotherHome, WarehouseUnavailable

_POSTGRES_NOW = "SELECT extract(epoch FROM clock_timestamp()) AS seconds"


def examine(home: Home) -> Iterator[Finding]:
    """Every check. The embedded services are started for it, if need be."""
    yield from _machine(home)
    yield from _guarded(home, "topic", _broker(home))
    yield from _guarded(home, "warehouse", _warehouse(home, thorough=True))


def before_starting(home: Home, role: str | None) -> list[Finding]:
    """Check the servers that a role, or every role, would use. Raises if one is unsafe.

    One that does not answer is no reason to refuse: the endpoint must run through an outage of the others.
    """
    settings, findings = home.settings, list[Finding]()
    if settings.broker_url and role in (None, "ingest"):  # What an unsafe topic holds is still imported.
        findings += _guarded(home, "topic", _broker(home))
    if settings.clickhouse_url and role != "ingest":
        findings += _guarded(home, "warehouse", _warehouse(home, thorough=False))
    if unsafe := [finding.detail for finding in findings if finding.state == "unsafe"]:
        raise ProofplayError(" ".join([*unsafe, "Nothing was started."]))
    return [finding for finding in findings if finding.state != "ok"]


def _guarded(home: Home, check: str, findings: Iterable[Finding]) -> Iterator[Finding]:
    """A check that fails is a finding too, and the others go on."""
    try:
        yield from findings
    except (WarehouseUnavailable, BrokerUnavailable, StateUnavailable) as error:
        yield Finding(check, "unknown", str(error))
    except ProofplayError as error:
        yield Finding(check, "unsafe", str(error))
    except DatabaseError as error:
        reason = Censor(home.settings)(str(error)).rpartition("DB::Exception: ")[2].partition("\n")[0]
        state: State = "unsafe" if error.name == "ACCESS_DENIED" else "unknown"
        yield Finding(check, state, f"ClickHouse refused a check: {reason[:400]}")


def _machine(home: Home) -> Iterator[Finding]:
    usage = shutil.disk_usage(home.path)
    yield machines.disk("The home's disk", usage.free, usage.total)
    if home.settings.postgres_url:
        yield from _guarded(home, "state", _postgres(home))


def _postgres(home: Home) -> Iterator[Finding]:
    state = open_state(home)
    yield machines.clock("PostgreSQL", lambda: float(state.run(_POSTGRES_NOW)[0]["seconds"]))


def _broker(home: Home) -> Iterator[Finding]:
    with services.broker_url(home) as url:
        yield from broker.check(url)


def _warehouse(home: Home, *, thorough: bool) -> Iterator[Finding]:
    with services.warehouse_url(home) as url, open_server(home) as server:
        is_safe = True
        for finding in clickhouse.check(server):
            is_safe &= finding.state != "unsafe"
            yield finding
        if thorough and is_safe:
            from proofplay_dagster.operations.doctor import round_trip  # The import is slow to load.

            yield _home(home)
            yield from _guarded(home, "round trip", round_trip.check(server, url))


def _home(home: Home) -> Finding:
    try:
        with open_warehouse(home) as warehouse:
            handover.latest_epoch(warehouse, "")
    except AnotherHome as error:
        return Finding("home", "warning", str(error))
    return Finding("home", "ok", "The warehouse is migrated, and this home may write it.")
