"""Lists in pages. Every page of a list comes from the result that its first page came from.

So no row is repeated or skipped, and the rows add up to the total, however the figures move meanwhile.
"""

import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from proofplay_dagster.console.api.errors import Fault, Refusal
from proofplay_dagster.rows import Row

DEFAULT_ROWS = 1000
MAX_ROWS = 10_000
KEPT = 100  # Lists that are being read.
KEPT_MINUTES = 15  # After a list's last page was asked for.


@dataclass(frozen=True)
class Listing:
    items: Sequence[Any]
    heading: Mapping[str, object] = field(default_factory=dict)  # It goes with every page.
    records: Callable[[Any], list[Row]] = list  # Turns one page's items into its `data`.


@dataclass
class _Kept:
    query: Hashable
    listing: Listing
    read_at: float


class Cursors:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: OrderedDict[str, _Kept] = OrderedDict()

    def keep(self, query: Hashable, listing: Listing) -> str:
        """The list's token. The same result gets the same token, so that polling evicts no other list."""
        with self._lock:
            self._drop_old()
            same = (token for token, kept in self._kept.items() if _is_same(kept, query, listing))
            token = next(same, None) or secrets.token_hex(12)
            self._kept[token] = _Kept(query, listing, time.monotonic())
            self._kept.move_to_end(token)
            if len(self._kept) > KEPT:
                self._kept.popitem(last=False)
            return token

    def resume(self, query: Hashable, token: str) -> Listing:
        with self._lock:
            self._drop_old()
            if not (kept := self._kept.get(token)):
                cause = "It has expired, or the console has restarted. Start again from the first page."
                raise Refusal(410, Fault("cursor", cause))
            if kept.query != query:
                raise Refusal(422, Fault("cursor", "It belongs to another list. Follow `next` as it is."))
            kept.read_at = time.monotonic()
            self._kept.move_to_end(token)
            return kept.listing

    def _drop_old(self) -> None:
        oldest = time.monotonic() - KEPT_MINUTES * 60
        for token in [token for token, kept in self._kept.items() if kept.read_at < oldest]:
            del self._kept[token]


def _is_same(kept: _Kept, query: Hashable, listing: Listing) -> bool:
    return kept.query == query and kept.listing.items is listing.items
