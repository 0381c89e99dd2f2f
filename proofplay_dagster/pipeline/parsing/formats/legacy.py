"""The MySQL-era play log: `boot;seq;order_id;content_id;type;start;end;device_id`. Read by column."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from player_agent.protocol import AIRING_TYPES, EVENT_TYPES
from proofplay_dagster.pipeline.parsing import scanning
from proofplay_dagster.pipeline.parsing.formats import fields
from proofplay_dagster.pipeline.parsing.formats.options import RowOptions

MAX_ROW_BYTES = 1024

_KNOWN_TYPES = {"1": "play"} | {name: name for name in (*AIRING_TYPES, *EVENT_TYPES)}
_NOISE = r"[\x00-\x09\x0b-\x1f\x7f]+|\xef\xbb\xbf"  # Control characters, and the mark of a joined file.


def scanned(texts: pa.Array) -> pa.Table:
    """The fields of rows, less their control characters, and whether each `is_read`."""
    scan = _scanned(texts)
    if pc.all(scan["is_read"], min_count=0).as_py():
        return scan
    others = pc.invert(scan["is_read"].combine_chunks())
    stripped = pc.replace_substring_regex(texts.filter(others), _NOISE, "")
    return _scanned(pc.replace_with_mask(texts, others, stripped))


def _scanned(texts: pa.Array) -> pa.Table:
    _, scan = scanning.scan(scanning.text_of(texts), is_legacy=True)
    is_read = scan["is_read"].to_numpy() & (pc.binary_length(texts).to_numpy() < MAX_ROW_BYTES)
    for name in ("spot", "screen_id"):
        is_read &= ~scanning.have_controls(scan[name].combine_chunks())
    return scan.drop_columns(["is_read", "uuid", "has_uuid"]).append_column("is_read", pa.array(is_read))


def are_blank(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.match_substring_regex(texts, rf"^(?:{_NOISE}|\s)*$")


@lru_cache(1 << 16)  # Every piece has much the same ids.
def identifier(field: bytes) -> bytes:
    r"""An id as MySQL takes it, for which `\N` is none and `\\` a backslash."""
    field = field.strip()
    return b"" if field == rb"\N" else field.replace(b"\\\\", b"\\")


def read(texts: pa.Array, options: RowOptions) -> pa.Table:
    scan = scanned(texts)
    rows = pc.indices_nonzero(scan["is_read"].combine_chunks())
    if len(rows) < len(texts):
        scan = scan.take(rows)
    order, content, code = (each.chunk(0) for each in scanning.split_spots(scan["spot"].combine_chunks()))
    columns = {
        "row": rows,
        **{name: scan[name] for name in ("boot", "seq")},
        "type": _recoded(code, partial(_type, options)),
        "order_id": _recoded(order, identifier),
        "content_id": _recoded(content, identifier),
        **{name: scan[name] for name in ("start", "end")},
        "earlier_ms": np.zeros(len(rows), np.int64),
        **dict.fromkeys(("is_total", "is_unmapped"), np.zeros(len(rows), np.bool_)),
    }
    return pa.table(columns).cast(fields.SCHEMA)


def _type(options: RowOptions, field: bytes) -> bytes:
    """The type of line that a code stands for, or nothing if it is unknown."""
    code = field.strip().decode(errors="replace")
    default = _KNOWN_TYPES.get(code.lower(), "") if options.version > 1 else "play"
    return options.types.get(code, default).encode()


def _recoded(values: pa.DictionaryArray, function: Callable[[bytes], bytes]) -> pa.Array:
    distinct = pa.array(map(function, values.dictionary.to_numpy(zero_copy_only=False)), pa.binary())
    return distinct.dictionary_encode().take(values.indices)
