"""The console's process: `python -m proofplay_dagster.console.server`. It logs no request."""

import gc
import logging
import threading
import time
from itertools import chain, repeat
from typing import Any

from waitress.server import create_server

from proofplay_dagster import logs
from proofplay_dagster.console.app import MAX_UPLOAD_MIB, create_app
from proofplay_dagster.console.pages import months, morning
from proofplay_dagster.console.query_cache import View
from proofplay_dagster.console.state import Console
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.local import ports
from proofplay_dagster.settings import Settings

_FIRST_SECONDS = 10  # The other services are starting.
_LOOK_SECONDS = 30


def listen(console: Console) -> Any:
    """A server that is bound, but not yet running. It believes `X-Forwarded-*` only from this machine."""
    settings = console.home.settings
    gc.freeze()  # Or a page would sometimes wait while the collector scans every imported module.
    return create_server(
        create_app(console),
        host=settings.console_host,
        port=settings.console_port,
        threads=12,
        ident="",
        max_request_body_size=2 * MAX_UPLOAD_MIB << 20,  # Below this, the refusal is a page of ours.
        trusted_proxy=ports.LOOPBACK,
        trusted_proxy_headers={"x-forwarded-for", "x-forwarded-host", "x-forwarded-proto"},
    )


def work_ahead(console: Console) -> None:
    """Work out the morning check and the open months, if their inputs have changed."""
    view = View(console.cache, console.warehouse, patience=3600)
    morning.figures(view, console.warehouse)
    months.work_ahead(view, console.warehouse)


def keep_working_ahead(console: Console) -> None:
    for pause in chain([_FIRST_SECONDS], repeat(_LOOK_SECONDS)):
        time.sleep(pause)
        try:
            work_ahead(console)
        except ProofplayError:
            continue  # The page says so.
        except Exception:
            logging.exception("Working ahead failed.")


if __name__ == "__main__":
    logs.start(settings := Settings.load())
    shared = Console(Home.open(settings))
    threading.Thread(target=keep_working_ahead, args=[shared], daemon=True).start()
    listen(shared).run()
