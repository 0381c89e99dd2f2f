"""Stored rows of other systems' logs, as the fields of lines. The import's own checks come next."""

import hashlib
from collections.abc import Callable
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from proofplay_dagster.pipeline.parsing.formats import brightsign, broadsign, fields, legacy, local_time, xibo
from proofplay_dagster.pipeline.parsing.formats.options import RowOptions
from proofplay_dagster.pipeline.parsing.lines import Reason

LEGACY = "legacy"
READERS: dict[str, Callable[[pa.Array, RowOptions], pa.Table]] = {
    LEGACY: legacy.read,
    "xibo": partial(fields.airings, xibo.parse),
    "broadsign": partial(fields.airings, broadsign.parse),
    "brightsign": partial(fields.airings, brightsign.parse),
}

Words = NDArray[np.uint64]


def read(source: str, texts: pa.Array, readings: pa.DictionaryArray) -> pa.Table:
    """`fields.SCHEMA` of the rows that can be read, in order, with true instants.

    Each also has `is_ambiguous`, and `set_aside_as`: the `Reason` that its upload gives, or 0.
    """
    parts = []
    reading_of_row = readings.indices.to_numpy()
    for number in np.flatnonzero(np.bincount(reading_of_row)) if len(texts) else [0]:
        options = RowOptions.from_header(readings.dictionary[number].as_py())
        places = np.flatnonzero(reading_of_row == number)
        table = READERS[source](texts if len(places) == len(texts) else texts.take(places), options)
        row, start, end, earlier = (table[name].to_numpy() for name in ("row", "start", "end", "earlier_ms"))
        start, end, ambiguous = local_time.instants(start, end, ZoneInfo(options.timezone))
        columns: dict[str, Any] = {name: table[name] for name in table.column_names}
        columns |= {"row": places[row], "start": start - earlier, "end": end, "is_ambiguous": ambiguous}
        reason = Reason[options.set_aside_as.upper()] if options.set_aside_as else 0
        parts.append(pa.table(columns | {"set_aside_as": np.full(len(row), reason, np.uint8)}))
    rows = pa.concat_tables(parts).unify_dictionaries().combine_chunks()
    return rows.sort_by("row") if len(parts) > 1 else rows


def screen_keys(screens: pa.Array) -> Words:
    """What `uuids` needs of each screen."""
    digests = (hashlib.blake2b(name.encode(), digest_size=16).digest() for name in screens.to_pylist())
    return np.frombuffer(b"".join(digests), "<u8").reshape(-1, 2)


def uuids(keys: Words, rows: pa.Table) -> pa.Array:
    """A version 8 UUID for each row, which follows from its screen's key, boot, seq and start.

    It is a hash that a boot's rows share, 20 bits of seq and the start, so that it compresses.
    """
    boot, seq, start = (rows[name].to_numpy().astype(np.uint64) for name in ("boot", "seq", "start"))
    words = np.empty((len(boot), 2), ">u8")
    words[:, 0] = _mixed(_mixed(keys[:, 0] ^ boot) ^ keys[:, 1] ^ seq >> np.uint64(20))
    words[:, 1] = (seq << np.uint64(42)) | start & np.uint64(2**42 - 1)
    octets = words.view(np.uint8)
    octets[:, 6] = octets[:, 6] & 0x0F | 0x80
    octets[:, 8] = octets[:, 8] & 0x3F | 0x80
    return pa.Array.from_buffers(pa.binary(16), len(octets), [None, pa.py_buffer(octets.tobytes())])


def _mixed(words: Words) -> Words:
    """SplitMix64's finalizer: one to one, and each bit depends on all."""
    words = (words ^ words >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ words >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return words ^ words >> np.uint64(31)
