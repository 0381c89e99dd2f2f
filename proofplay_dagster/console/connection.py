"""The console's connection to the warehouse, checked before each page so that no page hangs on it.

A query may take an hour, so its timeout cannot protect the web server's few threads. One background check
waits for the warehouse instead, and requests give up on that check.
"""

import threading
import time
from concurrent.futures import Future, wait
from contextlib import ExitStack

from proofplay_dagster.catalog import terms
from proofplay_dagster.home import Home
from proofplay_dagster.warehouse.client import Warehouse, WarehouseUnavailable
from proofplay_dagster.warehouse.connect import open_warehouse

ANSWER_SECONDS = 5.0


class Connection:
    """Opened at first use, so that the console starts without the warehouse."""

    def __init__(self, home: Home) -> None:
        self.currency = terms.Network().currency  # The network's, as of the last check.
        self._home = home
        self._held = ExitStack()
        self._lock = threading.Lock()
        self._warehouse: Warehouse | None = None
        self._version = 0
        self._check: Future[Warehouse] | None = None
        self._deadline = 0.0

    def checked(self) -> Warehouse:
        """The warehouse, once it has answered. While a check is overdue, this fails at once."""
        with self._lock:
            if not self._check or self._check.done():
                self._check, self._deadline = Future(), time.monotonic() + ANSWER_SECONDS
                threading.Thread(target=self._run_check, args=[self._check], daemon=True).start()
            check, deadline = self._check, self._deadline
        if not wait([check], max(deadline - time.monotonic(), 0)).done:
            raise WarehouseUnavailable(f"The warehouse has not answered in {ANSWER_SECONDS:.0f} seconds.")
        return check.result()

    def close(self) -> None:
        self._held.close()

    def _run_check(self, check: Future[Warehouse]) -> None:
        try:
            self._warehouse = self._warehouse or self._held.enter_context(open_warehouse(self._home))
            if (version := terms.current_version(self._warehouse)) != self._version:
                self.currency, self._version = terms.network(self._warehouse, version).currency, version
        except Exception as error:
            check.set_exception(error)
        else:
            check.set_result(self._warehouse)
