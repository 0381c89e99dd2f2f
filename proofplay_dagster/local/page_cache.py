"""Keeping a backlog from filling the system's file cache.

Large inserts are uploads and staged lines: gigabytes that are read within a second, or never again. Left in
the cache they push out what reports read, and on a virtual machine each page that it takes anew costs several
times more than writing it.
"""

import os
from contextlib import suppress
from pathlib import Path

LARGE_BYTES = 4 << 20


class PageCache:
    def __init__(self) -> None:
        self._parts: dict[Path, tuple[set[str], set[str]]] = {}  # By table: all of them, and the new ones.

    def after_large_insert(self, table: Path) -> None:
        """Evict from the cache the parts that the previous large insert wrote to this table's folder."""
        with suppress(OSError, AttributeError):  # It is only advice, which macOS does not take.
            now = set(os.listdir(table))  # noqa: PTH208 - There are thousands, and a path costs more.
            known, written = self._parts.get(table, (now, set()))
            self._parts[table] = now, now - known
            for part in written & now:
                for path in (table / part).glob("data.bin"):
                    with path.open("rb") as file:
                        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
