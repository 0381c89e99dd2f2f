"""The MySQL-era play log: `boot;seq;order_id;content_id;type;start;end;device_id`. Read by column."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proofplay_dagster.pipeline.parsing import scanning
from proofplay_dagster.pipeline.parsing.formats import fields
from proofplay_dagster.pipeline.parsing.formats.options import Reading

MAX_ROW_BYTES = 1024

_NOISE = r"[\x00-\x09\x0b-\x1f\x7f]+|\xef\xbb\xbf"  # Control characters, and the mark of a joined file.


def scanned(texts: pa.Array) -> pa.Table:
    """The fields of rows, less their control characters, and whether each `is_read`."""
    found = _scanned(texts)
    if pc.all(found["is_read"], min_count=0).as_py():
        return found
    others = pc.invert(found["is_read"].combine_chunks())
    stripped = pc.replace_substring_regex(texts.filter(others), _NOISE, "")
    return _scanned(pc.replace_with_mask(texts, others, stripped))


def _scanned(texts: pa.Array) -> pa.Table:
    _, found = scanning.scan(scanning.text_of(texts), is_legacy=True)
    is_read = found["is_read"].to_numpy() & (pc.binary_length(texts).to_numpy() < MAX_ROW_BYTES)
    for name in ("spot", "screen_id"):
        is_read &= ~scanning.have_controls(found[name].combine_chunks())
    return found.drop_columns(["is_read", "uuid", "has_uuid"]).append_column("is_read", pa.array(is_read))


def are_blank(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.match_substring_regex(texts, rf"^(?:{_NOISE}|\s)*$")


@lru_cache(1 << 16)  # Every piece has much the same ids.
def identifier(field: bytes) -> bytes:
    r"""An id as MySQL takes it, for which `\N` is none and `\\` a backslash."""
    field = field.strip()
    return b"" if field == rb"\N" else field.replace(b"\\\\", b"\\")


def read(texts: pa.Array, reading: Reading) -> pa.Table:
    found = scanned(texts)
    rows = pc.indices_nonzero(found["is_read"].combine_chunks())
    if len(rows) < len(texts):
        found = found.take(rows)
    order, content, code = (each.chunk(0) for each in scanning.split_spots(found["spot"].combine_chunks()))
    types = {code.encode(): name.encode() for code, name in reading.types.items()}
    columns = {
        "row": rows,
        **{name: found[name] for name in ("boot", "seq")},
        "type": _recoded(code, lambda code: types.get(code.strip(), b"play")),
        "order_id": _recoded(order, identifier),
        "content_id": _recoded(content, identifier),
        **{name: found[name] for name in ("start", "end")},
        "earlier_ms": np.zeros(len(rows), np.int64),
        "is_total": np.zeros(len(rows), np.bool_),
    }
    return pa.table(columns).cast(fields.SCHEMA)


def _recoded(values: pa.DictionaryArray, function: Callable[[bytes], bytes]) -> pa.Array:
    distinct = pa.array(map(function, values.dictionary.to_numpy(zero_copy_only=False)), pa.binary())
    return distinct.dictionary_encode().take(values.indices)
