"""Everything that `up` runs, started in order, kept running, and stopped in the reverse order."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home, LockHeld
from proofplay_dagster.local import dagster_home, web
from proofplay_dagster.local.lease import Lease, Service
from proofplay_dagster.local.services import KAFKA, WAREHOUSE, broker_reader
from proofplay_dagster.state.connect import open_state
from proofplay_dagster.state.interface import StateUnavailable

WATCH_SECONDS = 0.5


@dataclass(frozen=True)
class Role:
    """What `--only` chooses between."""

    needs: tuple[Service, ...]  # Services that commands share.
    services: tuple[Service, ...]  # Only this role runs them. Each starts when the one before is ready.


ROLES = {
    "ingest": Role((KAFKA,), (web.ENDPOINT,)),
    # The daemon would take a minute to notice a code server that came after it, and the web server and
    # the daemon would race to create Dagster's tables.
    "dagster": Role(
        (KAFKA, WAREHOUSE),
        (dagster_home.CODE_SERVER, dagster_home.WEBSERVER, dagster_home.DAEMON, dagster_home.ALERTS),
    ),
    "console": Role((KAFKA, WAREHOUSE), (web.CONSOLE,)),
}
_ALERTS = Role((KAFKA, WAREHOUSE), (dagster_home.ALERTS,))  # For a Dagster that `up` does not run.
_WORKER = Role((), (dagster_home.WORKER,))  # It has no port, and runs only with PROOFPLAY_CELERY_URL.


@contextmanager
def running(
    home: Home, only: str | None = None, tell: Callable[[str], None] = lambda _: None
) -> Iterator[dict[str, str]]:
    """Run every role, or `only` one, and yield each role's address once all are ready.

    `tell` gets a sentence at the start, and later, on another thread, when a service stops or comes back.
    """
    _check_shared(home, only)
    possible = ROLES | ({"worker": _WORKER} if home.settings.celery_url else {})
    if only == "alerts":
        possible = {only: _ALERTS}
    roles = {name: role for name, role in possible.items() if only in (None, name)}
    elsewhere = {KAFKA: home.settings.broker_url, WAREHOUSE: home.settings.clickhouse_url}
    shared = {
        service: Lease(home, service)
        for role in roles.values()
        for service in role.needs
        if not elsewhere[service]
    }
    if home.settings.metrics_port:  # Shared, so that roles that run side by side have one page.
        shared[web.METRICS] = Lease(home, web.METRICS)
    if home.settings.bi_port and only != "ingest":
        shared[web.BI] = Lease(home, web.BI)
    exclusive = {service: Lease(home, service) for role in roles.values() for service in role.services}
    with ExitStack() as stack:
        for name in roles:
            stack.enter_context(_sole_runner(home, name))
        _check(home, exclusive)
        tell(f"Starting Proofplay in {home.path}.")
        for leases in (shared, exclusive):
            stack.callback(_stop_together, list(leases.values()))
        for lease in shared.values():
            lease.take()
        addresses: dict[str, str] = {}
        for step in range(max(len(role.services) for role in roles.values())):
            due = {
                name: exclusive[role.services[step]]
                for name, role in roles.items()
                if step < len(role.services)
            }
            for lease in due.values():
                lease.take()
            for lease in shared.values():
                lease.wait_until_ready()
            addresses |= {
                name: address for name, lease in due.items() if (address := lease.wait_until_ready())
            }
        if metrics := shared.get(web.METRICS):
            addresses["metrics"] = f"{metrics.wait_until_ready()}/metrics"
        if bi := shared.get(web.BI):
            addresses["bi"] = bi.wait_until_ready()
        stack.enter_context(_watching([*shared.values(), *exclusive.values()], tell))
        yield addresses


@contextmanager
def until_interrupted() -> Iterator[None]:
    """Let Ctrl-C, SIGTERM or a closed terminal end the block quietly. For the main thread."""
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under `nohup`.
        signals.append(signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for number in signals:  # A second signal would return the prompt before the services have stopped.
            signal.signal(number, lambda *_: None)
        raise KeyboardInterrupt

    before = {number: signal.signal(number, interrupt) for number in signals}
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _sole_runner(home: Home, role: str) -> Iterator[None]:
    with ExitStack() as held:
        try:
            held.enter_context(home.lock(f"up-{role}", timeout=0))
        except LockHeld:
            raise ProofplayError(
                f"Proofplay is already running {role} in {home.path}: stop it, or set another PROOFPLAY_HOME."
            ) from None
        if role == "dagster" and home.settings.postgres_url:
            try:
                held.enter_context(open_state(home).lock("dagster-daemon", timeout=0))
            except LockHeld:
                raise ProofplayError(
                    "Another machine runs this network's Dagster daemon, and two would start every run "
                    "twice. Here, run `proofplay up --only` with ingest, console or worker."
                ) from None
        yield


def _check_shared(home: Home, only: str | None) -> None:
    """A machine of several must not start a broker or a warehouse that the others cannot see."""
    settings = home.settings
    if only == "worker" and not settings.celery_url:
        raise ProofplayError("A worker needs PROOFPLAY_CELERY_URL.")
    if settings.celery_url and not settings.postgres_url:
        raise ProofplayError("PROOFPLAY_CELERY_URL needs PROOFPLAY_POSTGRES_URL, for the workers' locks.")
    if settings.postgres_url and not (settings.broker_url and (settings.clickhouse_url or only == "ingest")):
        missing = "CLICKHOUSE" if settings.broker_url else "BROKER"
        raise ProofplayError(
            f"PROOFPLAY_POSTGRES_URL needs PROOFPLAY_{missing}_URL, or each machine would run its own."
        )
    with suppress(StateUnavailable):  # An endpoint must start while PostgreSQL is down.
        open_state(home).identity()


def _check(home: Home, exclusive: dict[Service, Lease]) -> None:
    """Refuse what can be known to fail before anything is downloaded or started."""
    settings = home.settings
    taken = [settings.ingest_port, settings.console_port, settings.dagster_port]
    for name, port in (("METRICS", settings.metrics_port), ("BI", settings.bi_port)):
        if port in taken:
            raise ProofplayError(
                f"PROOFPLAY_{name}_PORT is {port}, which another service has. Choose another."
            )
        taken += [port] if port else []
    if home.settings.broker_url:
        with broker_reader(home):  # Opening it checks the URL, and does not connect.
            pass
    for service, lease in exclusive.items():
        lease.clear()
        if service.check_port:
            service.check_port(home.settings)


def _stop_together(leases: list[Lease]) -> None:
    for lease in leases:
        lease.release()
    for lease in leases:
        lease.end()


@contextmanager
def _watching(leases: list[Lease], tell: Callable[[str], None]) -> Iterator[None]:
    """Restart any supervisor that dies, and tell of each service that stops or comes back."""
    done = threading.Event()

    def watch() -> None:
        told = dict.fromkeys(leases, "")
        while not done.wait(WATCH_SECONDS):
            for lease in leases:
                name = lease.files.name
                try:
                    lease.revive()
                    is_up = lease.files.read_state().phase == "running"
                    trouble = (
                        "" if is_up else f"{name} stopped, and is being restarted. See {lease.files.log}."
                    )
                except (ProofplayError, OSError) as error:
                    trouble = f"{name} cannot be restarted yet. {error}"
                if trouble != told[lease]:
                    told[lease] = trouble
                    tell(trouble or f"{name} is running again.")

    watcher = threading.Thread(target=watch, name="watch-services", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
