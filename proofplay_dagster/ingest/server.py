"""The endpoint's process: `python -m proofplay_dagster.ingest.server`, given `PROOFPLAY_BROKER_URL`."""

import resource
import socket
from contextlib import suppress
from typing import Any

from granian._granian import ListenerSpec
from granian.constants import HTTPModes, Interfaces
from granian.http import HTTP1Settings
from granian.server.mp import MPServer
from prometheus_client import start_http_server
from starlette.types import ASGIApp

from proofplay_dagster import logs
from proofplay_dagster.broker.connect import open_publisher
from proofplay_dagster.home import Home
from proofplay_dagster.ingest.endpoint import create_app
from proofplay_dagster.ingest.limits import Limits
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.settings import Settings

MAX_CONNECTIONS = 65_536  # After a blackout, the whole fleet connects at once.
_LIMITS = Limits()


def app() -> ASGIApp:
    settings = Settings.load()
    logs.start(settings)
    if settings.metrics_port:
        start_http_server(settings.metrics_port, settings.metrics_host)
    return create_app(Tokens(Home.open(settings)), open_publisher(settings.broker_url or ""), _LIMITS)


class _Server(MPServer):
    """Granian would wait for ever on a client that does not read its answers. The system need not."""

    def _init_shared_socket(self) -> None:
        listener: Any = ListenerSpec(self.bind_addr, self.bind_port, self.backlog).build()
        self._ssp, self._shd, self._sfd = None, listener, listener.get_fd()
        self._sso = socket.socket(fileno=self._sfd)
        self._sso.set_inheritable(True)
        if self.http1_settings and hasattr(socket, "TCP_USER_TIMEOUT"):  # Linux. Each connection inherits it.
            silence_ms = self.http1_settings.header_read_timeout
            self._sso.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, silence_ms)


def serve(
    settings: Settings, factory: str = "proofplay_dagster.ingest.server:app", limits: Limits = _LIMITS
) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS may refuse what it calls its hard limit.
        wanted = MAX_CONNECTIONS if most == resource.RLIM_INFINITY else min(most, MAX_CONNECTIONS)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
    _Server(
        factory,
        factory=True,
        address=settings.ingest_host,
        port=settings.ingest_port,
        interface=Interfaces.ASGI,
        http=HTTPModes.http1,
        websockets=False,
        backlog=MAX_CONNECTIONS,
        backpressure=MAX_CONNECTIONS,  # Granian's own refusal has no Retry-After, so `Limits` does this job.
        # The headers' time runs from a connection's start or last answer, so it ends idle ones too.
        http1_settings=HTTP1Settings(
            header_read_timeout=int(limits.silence_seconds * 1000), max_buffer_size=64 * 1024
        ),
        workers_kill_timeout=3,
    ).serve()


if __name__ == "__main__":
    serve(Settings.load())
