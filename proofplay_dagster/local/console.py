"""The console as a local part."""

import sys

from proofplay_dagster.home import Home
from proofplay_dagster.local import ports
from proofplay_dagster.local.lease import Part
from proofplay_dagster.local.part_files import Launch
from proofplay_dagster.settings import Settings


def _claim_port(settings: Settings) -> str:
    return ports.claim(settings.console_host, settings.console_port, "CONSOLE")


def _launch(home: Home) -> Launch:
    ip_address = _claim_port(home.settings)
    address = ports.http_url(ip_address, home.settings.console_port)
    return Launch(
        [sys.executable, "-m", "proofplay_dagster.console.server"],
        {"PROOFPLAY_CONSOLE_HOST": ip_address},
        address=address,
        ready_url=f"{address}/healthz",
        alive_url=f"{address}/healthz",
    )


CONSOLE = Part("console", _launch, _claim_port)
