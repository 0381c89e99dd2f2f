"""Everything that `up` runs, started in order, kept running, and stopped in the reverse order."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home, LockHeld
from proofplay_dagster.local import dagster_home, services, web
from proofplay_dagster.local.lease import Lease, Service

WATCH_SECONDS = 0.5


@dataclass(frozen=True)
class Role:
    """What `--only` chooses between."""

    needs: tuple[Service, ...]  # Services that commands share.
    parts: tuple[Service, ...]  # Its own. Each starts once the one before it is ready.


ROLES = {
    "ingest": Role((services.KAFKA,), (web.ENDPOINT,)),
    # The daemon would take a minute to notice a code server that came after it, and the web server and
    # the daemon would race to create Dagster's tables.
    "dagster": Role(
        (services.KAFKA, services.WAREHOUSE),
        (dagster_home.CODE_SERVER, dagster_home.WEBSERVER, dagster_home.DAEMON, dagster_home.ALERTS),
    ),
    "console": Role((services.KAFKA, services.WAREHOUSE), (web.CONSOLE,)),
}


@contextmanager
def running(
    home: Home, only: str | None = None, tell: Callable[[str], None] = lambda _: None
) -> Iterator[dict[str, str]]:
    """Run every role, or `only` one, and yield each role's address once all are ready.

    `tell` gets a sentence at the start, and then, on another thread, whenever a part goes down or comes back.
    """
    roles = {name: role for name, role in ROLES.items() if only in (None, name)}
    elsewhere = {services.KAFKA: home.settings.broker_url, services.WAREHOUSE: home.settings.clickhouse_url}
    shared = {
        part: Lease(home, part) for role in roles.values() for part in role.needs if not elsewhere[part]
    }
    if home.settings.metrics_port:  # Shared, so that roles that run side by side have one page.
        shared[web.METRICS] = Lease(home, web.METRICS)
    own = {part: Lease(home, part) for role in roles.values() for part in role.parts}
    with ExitStack() as stack:
        for name in roles:
            stack.enter_context(_sole_runner(home, name))
        _check(home, own)
        tell(f"Starting Proofplay in {home.path}.")
        for leases in (shared, own):
            stack.callback(_stop_together, list(leases.values()))
        for lease in shared.values():
            lease.take()
        addresses: dict[str, str] = {}
        for step in range(max(len(role.parts) for role in roles.values())):
            due = {name: own[role.parts[step]] for name, role in roles.items() if step < len(role.parts)}
            for lease in due.values():
                lease.take()
            for lease in shared.values():
                lease.wait_until_ready()
            addresses |= {
                name: address for name, lease in due.items() if (address := lease.wait_until_ready())
            }
        if metrics := shared.get(web.METRICS):
            addresses["metrics"] = f"{metrics.wait_until_ready()}/metrics"
        stack.enter_context(_watching([*shared.values(), *own.values()], tell))
        yield addresses


@contextmanager
def until_interrupted() -> Iterator[None]:
    """Let Ctrl-C, SIGTERM or a closed terminal end the block quietly. For the main thread."""
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # As it is under `nohup`.
        signals.append(signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for number in signals:  # A second signal would return the prompt before the parts have stopped.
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
        yield


def _check(home: Home, own: dict[Service, Lease]) -> None:
    """Refuse what can be known to fail before anything is downloaded or started."""
    settings = home.settings
    if settings.metrics_port in (settings.ingest_port, settings.console_port, settings.dagster_port):
        raise ProofplayError(
            f"PROOFPLAY_METRICS_PORT is {settings.metrics_port}, which another part has. Choose another."
        )
    if home.settings.broker_url:
        from proofplay_dagster.broker.connect import open_reader

        open_reader(home.settings.broker_url).close()
    for part, lease in own.items():
        lease.clear()
        if part.check_port:
            part.check_port(home.settings)


def _stop_together(leases: list[Lease]) -> None:
    for lease in leases:
        lease.let_go()
    for lease in leases:
        lease.end()


@contextmanager
def _watching(leases: list[Lease], tell: Callable[[str], None]) -> Iterator[None]:
    """A keeper restarts its part. This restarts a keeper, and reports on both."""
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

    watcher = threading.Thread(target=watch, name="watch-parts", daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
