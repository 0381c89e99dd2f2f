"""The progress bar of an import, shown only on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import Progress


@contextmanager
def bar_for(paths: list[Path]) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with the number of bytes just read."""
    console = Console(stderr=True)
    with Progress(console=console, disable=not console.is_terminal, redirect_stdout=False) as bar:
        total = sum(path.stat().st_size for path in paths if path.is_file())
        yield partial(bar.advance, bar.add_task("Importing", total=total))
