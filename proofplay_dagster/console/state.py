"""What the pages share for the life of the process, and what one request has of it."""

import threading
from contextlib import ExitStack
from datetime import date

from flask import current_app, g

from proofplay_dagster import days
from proofplay_dagster.console.accounts import Accounts
from proofplay_dagster.console.jobs import Jobs
from proofplay_dagster.console.links import Links
from proofplay_dagster.console.query_cache import Figures, View
from proofplay_dagster.console.store import Store
from proofplay_dagster.home import Home
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.connect import open_warehouse

PATIENCE_SECONDS = 2.0  # Then a page says what it still waits for, and asks again.


class Console:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.store = Store(home)
        self.accounts = Accounts(self.store)
        self.links = Links(self.store)
        self.figures = Figures()
        self.jobs = Jobs()
        self.downloads = threading.Semaphore(3)
        self._held = ExitStack()
        self._opening = threading.Lock()
        self._warehouse: Warehouse | None = None

    @property
    def warehouse(self) -> Warehouse:
        """Opened at first use, so that the console starts without it."""
        with self._opening:
            if not self._warehouse:
                self._warehouse = self._held.enter_context(open_warehouse(self.home))
            return self._warehouse

    def close(self) -> None:
        self.jobs.close()
        self.figures.close()
        self._held.close()


def console() -> Console:
    own: Console = current_app.extensions["console"]
    return own


def view() -> View:
    if "view" not in g:
        g.view = View(console().figures, console().warehouse, PATIENCE_SECONDS)
    own: View = g.view
    return own


def today() -> date:
    return days.today(console().home.settings.timezone)
