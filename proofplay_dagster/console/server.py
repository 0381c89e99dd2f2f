"""The console's process: `python -m proofplay_dagster.console.server`. It logs no request."""

import logging
import threading
import time
from typing import Any

from waitress.server import create_server

from proofplay_dagster.console.app import MAX_UPLOAD_MIB, create_app
from proofplay_dagster.console.figures import View
from proofplay_dagster.console.pages import morning
from proofplay_dagster.console.state import Console
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.local import ports
from proofplay_dagster.settings import Settings

_WARM_SECONDS = 30


def listen(console: Console) -> Any:
    """Bound, but not yet running. A proxy on this machine may say who asked, and whether over TLS."""
    settings = console.home.settings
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


def keep_warm(console: Console) -> None:
    """Work out the morning check whenever its inputs change, so that it is there when someone comes."""
    while True:
        time.sleep(_WARM_SECONDS)
        try:
            morning.figures(View(console.figures, console.warehouse, patience=600), console.warehouse)
        except ProofplayError:
            continue  # The page says so.
        except Exception:
            logging.exception("The morning check failed.")


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    shared = Console(Home.open(Settings.load()))
    threading.Thread(target=keep_warm, args=[shared], daemon=True).start()
    listen(shared).run()
