"""The endpoint's process: `python -m proofplay_dagster.ingest.server`, given `PROOFPLAY_BROKER_URL`."""

import os
import pkgutil
import resource
import socket
import threading
import time
from contextlib import suppress
from functools import partial

import psutil
from granian import Granian
from granian.constants import HTTPModes, Interfaces
from granian.http import HTTP1Settings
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


def _time_out_unread_answers(port: int, silence_ms: int) -> None:
    """Have Linux close a connection whose answers go unread. Granian would wait on it for ever.

    Granian has no option for this, so it is set on the listening socket, from which connections inherit it.
    """
    while not (
        listeners := [
            connection.fd
            for connection in psutil.Process().net_connections("tcp")
            if connection.status == psutil.CONN_LISTEN and connection.laddr.port == port
        ]
    ):
        time.sleep(0.05)
    with socket.socket(fileno=os.dup(listeners[0])) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, silence_ms)


def _start_worker(port: int, silence_ms: int, factory: str) -> ASGIApp:
    """Runs in Granian's worker process, just before it listens."""
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        threading.Thread(target=_time_out_unread_answers, args=[port, silence_ms], daemon=True).start()
    application: ASGIApp = pkgutil.resolve_name(factory)()
    return application


def serve(
    settings: Settings, factory: str = "proofplay_dagster.ingest.server:app", limits: Limits = _LIMITS
) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS may refuse what it calls its hard limit.
        wanted = MAX_CONNECTIONS if most == resource.RLIM_INFINITY else min(most, MAX_CONNECTIONS)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
    silence_ms = int(limits.silence_seconds * 1000)
    Granian(
        factory,
        address=settings.ingest_host,
        port=settings.ingest_port,
        interface=Interfaces.ASGI,
        http=HTTPModes.http1,
        websockets=False,
        backlog=MAX_CONNECTIONS,
        backpressure=MAX_CONNECTIONS,  # Granian's own refusal has no Retry-After, so `Limits` does this job.
        # The headers' time runs from a connection's start or last answer, so it ends idle ones too.
        http1_settings=HTTP1Settings(header_read_timeout=silence_ms, max_buffer_size=64 * 1024),
        workers_kill_timeout=3,
    ).serve(target_loader=partial(_start_worker, settings.ingest_port, silence_ms))


if __name__ == "__main__":
    serve(Settings.load())
