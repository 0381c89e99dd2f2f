"""Progress bars for an import, shown only on a terminal."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from proofplay_dagster.pipeline import batches
from proofplay_dagster.warehouse.client import Warehouse, WarehouseUnavailable


def _bar() -> Progress:
    console = Console(stderr=True)
    return Progress(console=console, disable=not console.is_terminal, redirect_stdout=False)


@contextmanager
def reading(paths: list[Path]) -> Iterator[Callable[[int], None]]:
    """Gives what to tell of the bytes read."""
    with _bar() as bar:
        total = sum(path.stat().st_size for path in paths if path.is_file())
        yield partial(bar.advance, bar.add_task("Reading  ", total=total))


@contextmanager
def importing(warehouse: Warehouse, stored: list[int]) -> Iterator[None]:
    """Follows the ledgers, whichever process takes these batches on."""
    is_over = threading.Event()
    with _bar() as bar:
        task = bar.add_task("Importing", total=2 * len(stored))

        def follow() -> None:
            while not bar.disable and not is_over.wait(0.5):
                with suppress(WarehouseUnavailable):  # The import itself will say so.
                    done = batches.progress(warehouse)
                    bar.update(task, completed=sum((n <= done.staged) + (n <= done.loaded) for n in stored))

        follower = threading.Thread(target=follow, name="follow-import")
        follower.start()
        try:
            yield
        finally:
            is_over.set()
            follower.join()
        bar.update(task, completed=2 * len(stored))
