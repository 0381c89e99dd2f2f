"""The line's grammar, and the checks that need nothing but the line and its upload."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from player_agent.protocol import AIRING_TYPES, EVENT_TYPES, MAX_DURATION_MS, MAX_LINE_BYTES, is_id
from proofplay_dagster.pipeline.parsing import scanning, upload_text
from proofplay_dagster.pipeline.parsing.formats import rows
from proofplay_dagster.pipeline.parsing.formats.options import READING
from proofplay_dagster.pipeline.parsing.lines import (
    OFFSET,
    TYPES,
    Reason,
    Rejects,
    array,
    beside,
    column,
    in_order,
)
from proofplay_dagster.pipeline.parsing.upload_text import Piece

_BLANK = r"^[[:space:]]*$"
_TYPE_NUMBERS = {name.encode(): TYPES.index(name) for name in AIRING_TYPES + EVENT_TYPES}

Faults = dict[Reason, NDArray[np.bool_]]


@dataclass(frozen=True)
class Parsed:
    """A batch, read. `lines` passed every check so far, and is in order of screen and start."""

    uploads: pa.Table
    screens: pa.Array  # Sorted. A line's `screen` is a place in it.
    lines: pa.Table
    rejects: Rejects
    received: int  # Every line that is not blank, and one for each message that cannot be read.

    @property
    def source(self) -> str:
        """A batch has only one."""
        return str(self.uploads["source"][0].as_py())


def parse(uploads: pa.Table) -> Parsed:
    """Read a batch of `raw_uploads`."""
    screens = pc.unique(uploads["screen_id"]).sort()
    screen_of_upload = pc.index_in(uploads["screen_id"], screens).to_numpy()
    rejects = Rejects()
    unreadable: list[int] = []
    by_screen = np.argsort(screen_of_upload, kind="stable").tolist()  # Leaves the lines nearly in order.
    pieces = upload_text.pieces(uploads, by_screen, unreadable)
    if uploads.num_rows and uploads["source"][0].as_py() in rows.READERS:
        fields, faults = _file_rows(uploads, pieces, rows.screen_keys(screens)[screen_of_upload], rejects)
    else:
        fields, faults = _players_lines(screens, screen_of_upload, pieces, rejects)
    rejects.add_messages(unreadable, Reason.UNREADABLE_MESSAGE)
    received = fields.num_rows + rejects.table().num_rows
    fields = _checked(fields, screen_of_upload[column(fields, "upload")], faults, rejects)
    return Parsed(uploads, screens, in_order(fields, "sent_ms"), rejects, received)


def numbers(texts: pa.ChunkedArray, screens: pa.ChunkedArray) -> tuple[pa.Array, pa.Array]:
    """The boot and seq of set-aside lines: null without nine fields, this screen and readable numbers."""
    lines = pc.binary_join_element_wise(pc.replace_substring(texts, "\n", " "), b"", b"\n").combine_chunks()
    _, fields = scanning.scan(scanning.text_of(lines), is_legacy=False)
    is_numbered = pc.and_(fields["is_read"], pc.equal(fields["screen_id"], screens.cast(pa.binary())))
    boot, seq = (pc.if_else(is_numbered, fields[name], None) for name in ("boot", "seq"))
    return boot, seq


def _players_lines(
    screens: pa.Array, screen_of_upload: NDArray[np.int32], pieces: Iterator[Piece], rejects: Rejects
) -> tuple[pa.Table, Faults]:
    parts = []
    for piece in pieces:
        lines = piece.scanned()
        is_short = pc.less(pc.binary_length(lines["text"]), MAX_LINE_BYTES)
        is_read = pc.and_(pc.and_(lines["is_read"], lines["has_uuid"]), is_short)
        part = lines.drop_columns(["text", "is_read", "has_uuid"])
        if not pc.all(is_read, min_count=0).as_py():
            others = lines.select(["upload", "line_number", "text"]).filter(pc.invert(is_read))
            broken = others.filter(pc.invert(pc.match_substring_regex(others["text"], _BLANK)))
            rejects.add(broken, np.full(broken.num_rows, Reason.UNREADABLE, np.uint8))
            part = part.filter(is_read)
        parts.append(part)
    lines = pa.concat_tables(parts)
    parts.clear()
    spots, named = (array(lines, name) for name in ("spot", "screen_id"))
    named_places = pc.index_in(named.dictionary, screens.cast(pa.binary())).fill_null(-1).to_numpy()
    return beside(lines.drop_columns(["spot", "screen_id"]), scanning.split_spots(spots)), {
        Reason.UNREADABLE: scanning.have_controls(spots) | scanning.have_controls(named),
        Reason.WRONG_SCREEN: named_places.take(named.indices)
        != screen_of_upload.take(column(lines, "upload")),
    }


def _file_rows(
    uploads: pa.Table, pieces: Iterator[Piece], screen_keys: rows.Words, rejects: Rejects
) -> tuple[pa.Table, Faults]:
    """Reads uploads that were made of another system's files. They have no blank lines."""
    readings = upload_text.header(uploads, READING).dictionary_encode()
    parts = []
    for piece in pieces:
        lines = piece.lines()
        text, upload = lines["text"].chunk(0), column(lines, "upload")
        fields = rows.read(uploads["source"][0].as_py(), text, readings.take(upload))
        is_read = np.zeros(lines.num_rows, np.bool_)
        is_read[column(fields, "row")] = True
        places = rejects.sift(lines.drop_columns("text"), {Reason.UNREADABLE: ~is_read})
        fields = fields.append_column("uuid", rows.uuids(screen_keys[upload[is_read]], fields))
        parts.append(beside(fields.drop_columns(["row", "earlier_ms"]), places))
    fields = pa.concat_tables(parts).unify_dictionaries()
    upload = column(fields, "upload")
    # Whoever reprocesses a row with an offset has said which of its two times is meant.
    has_no_offset = upload_text.header(uploads, OFFSET).is_null().to_numpy(zero_copy_only=False)
    return fields, {
        Reason.UNREADABLE: (column(uploads, "screen_id") == "")[upload],
        Reason.NOT_ONE_PLAY: column(fields, "is_total"),
        **{
            reason: column(fields, "set_aside_as") == reason
            for reason in (Reason.OVERLAY, Reason.SECOND_PLAYER)
        },
        Reason.UNMAPPED_ID: column(fields, "is_unmapped"),
        Reason.AMBIGUOUS_TIME: column(fields, "is_ambiguous") & has_no_offset[upload],
    }


def _checked(
    fields: pa.Table, screen: NDArray[np.int32], format_faults: Faults, rejects: Rejects
) -> pa.Table:
    """The lines that have neither a fault of their own format, nor one that any line can have."""
    order, content, kind = (array(fields, name) for name in ("order_id", "content_id", "type"))
    types = _each(kind, lambda name: _TYPE_NUMBERS.get(name, -1), np.int8)
    start = column(fields, "start")
    duration = column(fields, "end") - start
    lacks_ids = ~(_are_ids(order) & _are_ids(content))
    faults = {Reason.UNREADABLE: lacks_ids} | format_faults
    faults |= {
        Reason.UNREADABLE: faults[Reason.UNREADABLE] | lacks_ids,
        Reason.UNKNOWN_TYPE: types < 0,
        Reason.ENDS_BEFORE_START: duration < 0,
        Reason.TOO_LONG: duration > MAX_DURATION_MS,
    }
    kept = ("upload", "line_number", "boot", "seq", "uuid", *({"audience"} & set(fields.column_names)))
    lines = {name: fields[name] for name in kept} | {"order_id": order, "content_id": content}
    lines |= {"screen": screen, "type": types, "sent_ms": start, "duration_ms": duration.astype(np.uint32)}
    return rejects.sift(pa.table(lines), faults)


def _each(
    values: pa.DictionaryArray, function: Callable[[bytes], Any], dtype: type[np.generic]
) -> NDArray[Any]:
    """`function` of every value, called once for each distinct one."""
    indices: NDArray[np.int32] = values.indices.to_numpy()
    return np.array([function(value) for value in values.dictionary.to_pylist()], dtype).take(indices)


def _are_ids(values: pa.DictionaryArray) -> NDArray[np.bool_]:
    if all(map(_is_id, values.dictionary.to_numpy(zero_copy_only=False))):  # As they nearly always are.
        return np.ones(len(values), np.bool_)
    return _each(values, _is_id, np.bool_)


@lru_cache(1 << 16)  # Every batch has much the same orders.
def _is_id(value: bytes) -> bool:
    try:
        return is_id(value.decode())
    except UnicodeDecodeError:
        return False
