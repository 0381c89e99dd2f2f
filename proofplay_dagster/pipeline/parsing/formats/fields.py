"""The columns that every format's reader gives, for the rows that it can read."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa

from proofplay_dagster.days import HOUR_MS

TEXT = pa.dictionary(pa.int32(), pa.binary())
SCHEMA = pa.schema(
    {
        "row": pa.int64(),  # Its place among the rows given.
        "boot": pa.uint64(),
        "seq": pa.uint64(),
        "type": TEXT,
        "order_id": TEXT,
        "content_id": TEXT,
        "start": pa.int64(),  # By the wall clock.
        "end": pa.int64(),
        "earlier_ms": pa.int64(),  # How long before `start` it began, where only its end is given.
        "is_total": pa.bool_(),
    }
)


class Airing(NamedTuple):
    """A row of a format that has no boot and seq."""

    facts: tuple[object, ...]  # What tells it from another that starts with it. No option may change them.
    type: str
    order_id: str
    content_id: str
    start: int
    end: int
    earlier_ms: int = 0
    is_total: bool = False


def of_airings(texts: pa.Array, read: Callable[[bytes], Airing]) -> pa.Table:
    """The rows for which `read` raises no `ValueError`."""
    rows = []
    for row, text in enumerate(texts.to_pylist()):
        with suppress(ValueError, RecursionError):
            airing = read(text)
            # A boot never spans hours, which keeps the search for duplicates to the airing's own.
            hour, within = divmod(airing.start, HOUR_MS)
            boot = zlib.crc32(";".join(map(str, (hour, *airing.facts))).encode())
            ids = {name: getattr(airing, name).encode() for name in ("type", "order_id", "content_id")}
            rows.append({**airing._asdict(), **ids, "row": row, "boot": boot, "seq": within + 1})
    return pa.Table.from_pylist(rows, SCHEMA)
