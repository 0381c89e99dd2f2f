"""The broker and the warehouse, for any command that needs them, whether or not `up` is running."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from proofplay_dagster.broker.interface import Reader
from proofplay_dagster.home import Home
from proofplay_dagster.local import kafka, ports
from proofplay_dagster.local.lease import Lease, Service
from proofplay_dagster.local.service_files import SUPERVISOR_LOCK, Launch, Phase, ServiceFiles


@dataclass(frozen=True)
class ServiceHealth:
    name: str
    state: Phase
    address: str = ""
    pid: int | None = None
    restarts: int = 0


def _launch_warehouse(home: Home) -> Launch:
    port = ports.choose(home, "warehouse")
    address = ports.http_url(ports.LOOPBACK, port)
    engine = [sys.executable, "-m", "proofplay_dagster.local.engine"]
    return Launch(
        [*engine, "--port", str(port), "--folder", str(home.folder("warehouse"))],
        {
            "PROOFPLAY_ENGINE_PASSWORD": home.secret("warehouse"),
            "TZ": "UTC",
            # Any query can then use the buffers that the last one freed, which halves the page faults.
            "JE_MALLOC_CONF": "oversize_threshold:0,dirty_decay_ms:10000,narenas:2,percpu_arena:disabled",
        },
        address=address,
        ready_url=f"{address}/ping",
        alive_url=f"{address}/ping",
    )


KAFKA = Service("kafka", kafka.launch)
WAREHOUSE = Service("warehouse", _launch_warehouse)


@contextmanager
def warehouse_url(home: Home) -> Iterator[str]:
    """`PROOFPLAY_CLICKHOUSE_URL`, or else the embedded engine's URL, running until the block ends."""
    if home.settings.clickhouse_url:
        yield home.settings.clickhouse_url
        return
    with Lease(home, WAREHOUSE) as lease:
        lease.wait_until_ready()
        port = ports.chosen(home, "warehouse")
        yield f"http://proofplay:{home.secret('warehouse')}@{ports.LOOPBACK}:{port}/proofplay"


@contextmanager
def broker_url(home: Home) -> Iterator[str]:
    """`PROOFPLAY_BROKER_URL`, or else the local Kafka's URL, running until the block ends."""
    if home.settings.broker_url:
        yield home.settings.broker_url
        return
    with Lease(home, KAFKA) as lease:
        lease.wait_until_ready()
        yield kafka.url(home)


@contextmanager
def broker_reader(home: Home) -> Iterator[Reader]:
    """A reader of the home's broker, which runs until the block ends."""
    from proofplay_dagster.broker.connect import open_reader

    with broker_url(home) as url, closing(open_reader(url)) as reader:
        yield reader


def health(home: Home) -> list[ServiceHealth]:
    """Every service that has ever run in this home, by name. Starts nothing, and waits for nothing."""
    states = []
    for path in sorted(home.path.glob(f"run/*.{SUPERVISOR_LOCK}")):
        files = ServiceFiles(home.path, path.stem)
        if files.is_supervised():
            state = files.read_state()
            states.append(ServiceHealth(files.name, state.phase, state.address, state.pid, state.restarts))
        else:
            states.append(ServiceHealth(files.name, "stopped"))
    return states
