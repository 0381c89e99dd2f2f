"""Proofplay's web servers as local services: the endpoint, the console, the metrics and the BI port."""

import sys
from collections.abc import Callable
from dataclasses import replace

from player_agent.protocol import HEALTH_PATH
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.local import kafka, ports
from proofplay_dagster.local.lease import Service
from proofplay_dagster.local.service_files import Launch
from proofplay_dagster.settings import PREFIX, Settings

ENDPOINT_METRICS = "ingest-metrics"  # The loopback port on which the endpoint tells `metrics` its counts.


def _server(
    name: str,
    module: str,
    alive_path: str,
    adapt: Callable[[Home, Launch], Launch] = lambda _, launch: launch,
) -> Service:
    """The service that runs `module`, which listens on `PROOFPLAY_NAME_HOST` and `_PORT`."""

    def port(settings: Settings) -> int:
        return int(getattr(settings, f"{name}_port"))

    def claim_port(settings: Settings) -> str:
        return ports.claim(getattr(settings, f"{name}_host"), port(settings), name.upper())

    def launch(home: Home) -> Launch:
        ip_address = claim_port(home.settings)
        address = ports.http_url(ip_address, port(home.settings))
        plain = Launch(
            [sys.executable, "-m", module],
            {f"{PREFIX}{name.upper()}_HOST": ip_address},
            address=address,
            ready_url=address + alive_path,
            alive_url=address + alive_path,
        )
        return adapt(home, plain)

    return Service(name, launch, claim_port)


def _for_endpoint(home: Home, launch: Launch) -> Launch:
    settings = home.settings
    variables = {**launch.variables, "PROOFPLAY_BROKER_URL": settings.broker_url or kafka.url(home)}
    if settings.metrics_port:
        variables["PROOFPLAY_METRICS_HOST"] = ports.LOOPBACK
        variables["PROOFPLAY_METRICS_PORT"] = str(ports.choose(home, ENDPOINT_METRICS))
    # Someone else's broker may be down for hours. The endpoint then runs, and tells players to wait.
    ready_url = launch.ready_url if settings.broker_url else launch.address + HEALTH_PATH
    return replace(launch, variables=variables, ready_url=ready_url)


def _for_bi(home: Home, launch: Launch) -> Launch:
    if len(home.settings.bi_password or "") < 16:
        raise ProofplayError("PROOFPLAY_BI_PORT needs a PROOFPLAY_BI_PASSWORD of 16 characters or more.")
    return launch


BI = _server("bi", "proofplay_dagster.bi.server", "/ping", _for_bi)
ENDPOINT = _server("ingest", "proofplay_dagster.ingest.server", "/", _for_endpoint)
CONSOLE = _server("console", "proofplay_dagster.console.server", "/healthz")
METRICS = _server("metrics", "proofplay_dagster.operations.metrics.server", "/healthz")
