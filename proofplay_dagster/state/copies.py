"""A home's copy of a document in PostgreSQL, so that no upload waits for the server or fails with it."""

import logging
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Generic

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import write_durably
from proofplay_dagster.state.interface import Parsed, StateUnavailable

REFRESH_SECONDS = 5.0

_PRESENT = b"+"  # Begins the file, unless the server has no such document.

log = logging.getLogger(__name__)


class Copy(Generic[Parsed]):
    """Call it for the document. It asks the server once when it is made, and then on a thread."""

    def __init__(
        self, path: Path, fetch: Callable[[], bytes | None], parse: Callable[[bytes | None], Parsed]
    ) -> None:
        self._path, self._fetch, self._parse = path, fetch, parse
        self._latest: tuple[bytes, Parsed] | None = None
        self._saved: bytes | None = None
        self._trouble = ""
        self.refresh()
        if not self._latest:
            with suppress(FileNotFoundError):
                self._take(path.read_bytes())
        threading.Thread(target=_keep_fresh, args=[weakref.ref(self)], name="follow", daemon=True).start()

    def __call__(self) -> Parsed:
        if not self._latest:
            raise StateUnavailable(f"This home has no copy of {self._path.name} yet. {self._trouble}")
        return self._latest[1]

    def refresh(self) -> None:
        try:
            content = self._fetch()
            self._take(marked := b"" if content is None else _PRESENT + content)
            if marked != self._saved:
                write_durably(self._path, marked)
                self._saved = marked
            trouble = ""
        except Exception as error:  # The thread must outlive any failure.
            trouble = str(error) if isinstance(error, ProofplayError | OSError) else type(error).__name__
        if trouble and trouble != self._trouble:
            log.warning("The copy of %s cannot be brought up to date. %s", self._path.name, trouble)
        self._trouble = trouble

    def _take(self, marked: bytes) -> None:
        if not self._latest or self._latest[0] != marked:
            self._latest = marked, self._parse(marked.removeprefix(_PRESENT) if marked else None)


def _keep_fresh(reference: "weakref.ref[Copy[object]]") -> None:
    """Ends when nobody has the copy any more."""
    while True:
        time.sleep(REFRESH_SECONDS)
        if not (copy := reference()):
            return
        copy.refresh()
        del copy
