"""The MySQL-era play log: `boot;seq;order_id;content_id;type;start;end;device_id`. Read by column."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from proofplay_dagster.sources.formats import fields, local_time
from proofplay_dagster.sources.formats.reading import Reading

MAX_ROW_BYTES = 1024

_NOISE = r"[\x00-\x09\x0b-\x1f\x7f]+|\xef\xbb\xbf"  # Control characters, and the mark of a joined file.
_ID = r"[^;\x00-\x1f\x7f]*"
# Whatever matches, the CSV reader can read. The twenty-digit boots are those below 2 ** 64.
_MAX_BOOT = str(2**64 - 1)
_LONG_BOOTS = "|".join(
    rf"{_MAX_BOOT[:place]}[0-{int(digit) - 1}]\d{{{19 - place}}}"
    for place, digit in enumerate(_MAX_BOOT)
    if digit != "0"
)
_ROW = (
    rf"^(?:\d{{1,19}}|{_LONG_BOOTS}|{_MAX_BOOT});\d{{1,18}};{_ID};{_ID};{_ID};"
    rf"{local_time.PATTERN};{local_time.PATTERN};{_ID}\r?\n"
)
_COLUMNS = {
    "boot": pa.uint64(),
    "seq": pa.uint64(),
    "order_id": fields.TEXT,
    "content_id": fields.TEXT,
    "type": fields.TEXT,
    "start": pa.timestamp("ms"),
    "end": pa.timestamp("ms"),
}


def cleaned(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Rows, each with its newline, less their control characters; and which of them can be read."""
    shaped = pc.match_substring_regex(texts, _ROW)
    if not pc.all(shaped, min_count=0).as_py():
        others = pc.invert(shaped)
        stripped = pc.replace_substring_regex(texts.filter(others), _NOISE, "")
        texts = pc.replace_with_mask(texts, others, stripped)
        shaped = pc.replace_with_mask(shaped, others, pc.match_substring_regex(stripped, _ROW))
    return texts, pc.and_(shaped, pc.less(pc.binary_length(texts), MAX_ROW_BYTES))


@lru_cache(1 << 16)  # Every piece has much the same ids.
def identifier(field: bytes) -> bytes:
    r"""An id as MySQL takes it, for which `\N` is none and `\\` a backslash."""
    field = field.strip()
    return b"" if field == rb"\N" else field.replace(b"\\\\", b"\\")


def read(texts: pa.Array, reading: Reading) -> pa.Table:
    texts, shaped = cleaned(texts)
    texts = texts.filter(shaped)
    if not len(texts):
        return fields.SCHEMA.empty_table()
    _, offsets, data = texts.buffers()
    text = data[: np.frombuffer(offsets, np.int32)[len(texts)]]
    table = csv.read_csv(
        text,
        csv.ReadOptions(column_names=[*_COLUMNS, "device_id"], use_threads=False, block_size=text.size + 1),
        csv.ParseOptions(delimiter=";", quote_char=False),
        csv.ConvertOptions(column_types=_COLUMNS, include_columns=list(_COLUMNS), null_values=[]),
    )
    types = {code.encode(): name.encode() for code, name in reading.types.items()}
    columns = {
        "row": pc.indices_nonzero(shaped),
        **{name: table[name] for name in ("boot", "seq")},
        "type": _recoded(table["type"], lambda code: types.get(code.strip(), b"play")),
        **{name: _recoded(table[name], identifier) for name in ("order_id", "content_id")},
        **{name: table[name].cast(pa.int64()) for name in ("start", "end")},
        "earlier_ms": np.zeros(len(texts), np.int64),
        "is_total": np.zeros(len(texts), np.bool_),
    }
    return pa.table(columns).cast(fields.SCHEMA)


def _recoded(values: pa.ChunkedArray, function: Callable[[bytes], bytes]) -> pa.Array:
    (chunk,) = values.chunks
    distinct = pa.array([function(value) for value in chunk.dictionary.to_pylist()], pa.binary())
    return distinct.dictionary_encode().take(chunk.indices)
