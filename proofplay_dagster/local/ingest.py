"""The upload endpoint as a local part."""

import sys

from player_agent.protocol import HEALTH_PATH
from proofplay_dagster.home import Home
from proofplay_dagster.local import kafka, ports
from proofplay_dagster.local.lease import Part
from proofplay_dagster.local.part_files import Launch
from proofplay_dagster.settings import Settings


def _claim_port(settings: Settings) -> str:
    return ports.claim(settings.ingest_host, settings.ingest_port, "INGEST")


def _launch(home: Home) -> Launch:
    ip_address = _claim_port(home.settings)
    address = ports.http_url(ip_address, home.settings.ingest_port)
    return Launch(
        [sys.executable, "-m", "proofplay_dagster.ingest.server"],
        {
            "PROOFPLAY_BROKER_URL": home.settings.broker_url or kafka.url(home),
            "PROOFPLAY_INGEST_HOST": ip_address,
        },
        address=address,
        # Someone else's broker may be down for hours. The endpoint then runs, and tells players to wait.
        ready_url=address + ("/" if home.settings.broker_url else HEALTH_PATH),
        alive_url=f"{address}/",
    )


ENDPOINT = Part("ingest", _launch, _claim_port)
