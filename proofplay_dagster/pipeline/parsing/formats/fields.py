"""The columns that every format's reader gives, for the rows that it can read."""

import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

import pyarrow as pa

from player_agent.protocol import MAX_ID_CHARACTERS
from proofplay_dagster.days import HOUR_MS
from proofplay_dagster.pipeline.parsing.formats.options import RowOptions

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
        "is_unmapped": pa.bool_(),
    }
)
_WITH_AUDIENCE = SCHEMA.append(pa.field("audience", pa.decimal128(18, 6)))


class Airing(NamedTuple):
    """A row of a format that has no boot and seq."""

    # What tells it from another airing with the same start. Neither an option nor a later release may
    # change these, or a file that is imported again would count twice.
    facts: tuple[object, ...]
    type: str
    ids: tuple[str, ...]  # By which a mapping may give its order, the most particular first.
    order_id: str | None  # None if its id is not mapped.
    content_id: str
    start: int
    end: int
    earlier_ms: int = 0
    is_total: bool = False
    audience: Decimal | None = None


def as_id(name: str) -> str:
    """A name, cut to the length of an id and without the characters that an id cannot have."""
    return re.sub(r"[;\x00-\x1f\x7f-\x9f]", " ", name)[:MAX_ID_CHARACTERS]


def airings(parse: Callable[[bytes, RowOptions], Airing], texts: pa.Array, options: RowOptions) -> pa.Table:
    """The rows for which `parse` raises no `ValueError`, with their `audience`."""
    rows = []
    for row, text in enumerate(texts.to_pylist()):
        with suppress(ValueError, RecursionError, ParseError):
            airing = parse(text, options)
            # A boot never spans hours, which keeps the search for duplicates to the airing's own.
            hour, within = divmod(airing.start, HOUR_MS)
            boot = zlib.crc32(";".join(map(str, (hour, *airing.facts))).encode())
            ids = {
                name: (getattr(airing, name) or "").encode() for name in ("type", "order_id", "content_id")
            }
            numbers = {"row": row, "boot": boot, "seq": within + 1}
            rows.append({**airing._asdict(), **ids, **numbers, "is_unmapped": airing.order_id is None})
    return pa.Table.from_pylist(rows, _WITH_AUDIENCE)
