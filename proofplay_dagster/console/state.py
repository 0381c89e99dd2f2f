"""The console's process-wide objects, and the functions by which a request reaches them."""

import threading
from datetime import date

from flask import current_app, g, has_request_context

from proofplay_dagster import days
from proofplay_dagster.console.accounts import Accounts
from proofplay_dagster.console.connection import Connection
from proofplay_dagster.console.jobs import Jobs
from proofplay_dagster.console.links import Links
from proofplay_dagster.console.pending import Pending
from proofplay_dagster.console.query_cache import QueryCache, View
from proofplay_dagster.console.store import Store
from proofplay_dagster.home import Home
from proofplay_dagster.warehouse.client import Warehouse

PATIENCE_SECONDS = 2.0  # Then a page says what it still waits for, and asks again.


class Console:
    def __init__(self, home: Home) -> None:
        self.home = home
        self.store = Store(home)
        self.accounts = Accounts(self.store)
        self.links = Links(self.store)
        self.connection = Connection(home)
        self.cache = QueryCache()
        self.pending = Pending(home)
        self.jobs = Jobs(self.pending)
        self.downloads = threading.Semaphore(3)

    @property
    def warehouse(self) -> Warehouse:
        """Checked once in each request. Raises `WarehouseUnavailable` if it does not answer in time."""
        if not has_request_context():
            return self.connection.checked()
        if "warehouse" not in g:
            g.warehouse = self.connection.checked()
        warehouse: Warehouse = g.warehouse
        return warehouse

    def close(self) -> None:
        self.jobs.close()
        self.cache.close()
        self.connection.close()


def console() -> Console:
    shared: Console = current_app.extensions["console"]
    return shared


def view() -> View:
    if "view" not in g:
        g.view = View(console().cache, console().warehouse, PATIENCE_SECONDS)
    current: View = g.view
    return current


def today() -> date:
    return days.today(console().home.settings.timezone)
