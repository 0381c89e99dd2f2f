"""The line's grammar, and the checks that need nothing but the line and its upload."""

import binascii
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from player_agent.protocol import AIRING_TYPES, EVENT_TYPES, MAX_DURATION_MS, is_id
from proofplay_dagster.pipeline import upload_text
from proofplay_dagster.pipeline.lines import OFFSET, TYPES, Reason, Rejects, column
from proofplay_dagster.pipeline.upload_text import Piece
from proofplay_dagster.sources.formats import rows
from proofplay_dagster.sources.formats.reading import READING

_MAX_LINE_BYTES = 1024  # Three ids of 64 four-byte characters, and room to spare.

# Whatever matches, the CSV reader can read: eighteen digits fit its integers. A boot can have
# twenty, so it is read as text. Ids repeat, so they are checked once each and not here.
_ID = r"[^;\r\n]*"
_NUMBERS = rf"^(?P<boot>\d{{1,20}});(?P<seq>\d{{1,18}});{_ID};{_ID};{_ID};-?\d{{1,18}};-?\d{{1,18}};"
_UUID = "-".join(rf"[[:xdigit:]]{{{digits}}}" for digits in (8, 4, 4, 4, 12))
_LINE = rf"{_NUMBERS}{_ID};{_UUID}\r?\n"
_BLANK = r"^[[:space:]]*$"

_REPEATED = pa.dictionary(pa.int32(), pa.binary())
_FIELDS = pa.schema(
    {
        "boot": _REPEATED,
        "seq": pa.uint64(),
        "order_id": _REPEATED,
        "content_id": _REPEATED,
        "type": _REPEATED,
        "start": pa.int64(),
        "end": pa.int64(),
        "screen_id": _REPEATED,
        "uuid": pa.binary(36),
    }
)
# A UUID's five groups of digits, without and with the dashes between them.
_UUID_DIGITS = np.dtype("V8, V4, V4, V4, V12")
_UUID_GROUPS = np.dtype(
    {"names": list("abcde"), "formats": ["V8", "V4", "V4", "V4", "V12"], "offsets": [0, 9, 14, 19, 24]}
)
_TYPE_NUMBERS = {name.encode(): TYPES.index(name) for name in AIRING_TYPES + EVENT_TYPES}


@dataclass(frozen=True)
class Parsed:
    """A batch, read. `lines` passed every check so far, and is in order of arrival."""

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
    source = uploads["source"][0].as_py() if uploads.num_rows else None
    read: Callable[[Piece, Rejects], tuple[pa.Table, int]]
    if source in rows.READERS:
        read = _FileRows(uploads, source, screens, screen_of_upload).parse_piece
    else:
        screen_numbers = {name.encode(): number for number, name in enumerate(screens.to_pylist())}
        read = partial(_parse_piece, screen_of_upload, screen_numbers)
    rejects = Rejects()
    unreadable: list[int] = []
    parts = [
        read(piece, rejects)
        for piece in upload_text.pieces(uploads, range(uploads.num_rows), unreadable)
        if piece.uploads or source not in rows.READERS
    ]
    rejects.add_messages(unreadable)
    lines = pa.concat_tables(lines for lines, _ in parts).unify_dictionaries().combine_chunks()
    return Parsed(uploads, screens, lines, rejects, sum(received for _, received in parts) + len(unreadable))


def numbers(texts: pa.Array, screens: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The boot and seq of set-aside lines: null without nine fields, this screen and readable numbers."""
    found = pc.extract_regex(texts, rf"{_NUMBERS}(?P<screen>{_ID});[^;]*$")
    found = pc.if_else(pc.equal(pc.struct_field(found, "screen"), screens.cast(pa.binary())), found, None)
    boot, seq = (pc.struct_field(found, name).cast(pa.string()) for name in ("boot", "seq"))
    fits = pc.less(pc.utf8_lpad(boot, 20, "0"), str(2**64))
    return pc.if_else(fits, boot, None).cast(pa.uint64()), pc.if_else(fits, seq, None).cast(pa.uint64())


def _parse_piece(
    screen_of_upload: NDArray[np.int32], screen_numbers: dict[bytes, int], piece: Piece, rejects: Rejects
) -> tuple[pa.Table, int]:
    lines = piece.lines()
    received = lines.num_rows
    text = lines["text"]
    shaped = pc.and_(pc.match_substring_regex(text, _LINE), pc.less(pc.binary_length(text), _MAX_LINE_BYTES))
    if not pc.all(shaped, min_count=0).as_py():
        others = lines.filter(pc.invert(shaped))
        broken = others.filter(pc.invert(pc.match_substring_regex(others["text"], _BLANK)))
        rejects.add(broken, np.full(broken.num_rows, Reason.UNREADABLE, np.uint8))
        received -= others.num_rows - broken.num_rows
        lines = lines.filter(shaped)

    fields = _fields(lines["text"])
    screen = screen_of_upload[column(lines, "upload")]
    faults = {
        Reason.UNREADABLE: _each(fields["boot"], lambda digits: int(digits) >= 2**64, np.bool_),
        Reason.WRONG_SCREEN: _each(fields["screen_id"], lambda name: screen_numbers.get(name, -1), np.int32)
        != screen,
    }
    fields["boot"] = _each(fields["boot"], lambda digits: int(digits) % 2**64, np.uint64)
    fields["uuid"] = _uuid_bytes(fields["uuid"])
    return _checked(lines, screen, fields, faults, rejects), received


class _FileRows:
    """Reads uploads that were made of another system's files. They have no blank lines."""

    def __init__(
        self, uploads: pa.Table, source: str, screens: pa.Array, screen_of_upload: NDArray[np.int32]
    ) -> None:
        self._source, self._screen_of_upload = source, screen_of_upload
        self._keys = rows.screen_keys(screens)
        self._readings = upload_text.header(uploads, READING).dictionary_encode()
        self._has_no_screen = column(uploads, "screen_id") == ""
        self._has_no_offset = upload_text.header(uploads, OFFSET).is_null().to_numpy(zero_copy_only=False)

    def parse_piece(self, piece: Piece, rejects: Rejects) -> tuple[pa.Table, int]:
        lines = piece.lines()
        found = rows.read(
            self._source, lines["text"].combine_chunks(), self._readings.take(column(lines, "upload"))
        )
        is_read = np.zeros(lines.num_rows, np.bool_)
        is_read[column(found, "row")] = True
        places = rejects.sift(lines.drop_columns("text"), {Reason.UNREADABLE: ~is_read})
        upload = column(places, "upload")
        screen = self._screen_of_upload[upload]
        faults = {
            Reason.UNREADABLE: self._has_no_screen[upload],
            Reason.NOT_ONE_PLAY: column(found, "is_total"),
            # Whoever reprocesses it with an offset has said which of its two times is meant.
            Reason.AMBIGUOUS_TIME: column(found, "is_ambiguous") & self._has_no_offset[upload],
        }
        fields = {name: found[name].combine_chunks() for name in found.column_names}
        fields["uuid"] = rows.uuids(self._keys[screen], found)
        return _checked(places, screen, fields, faults, rejects), lines.num_rows


def _checked(
    lines: pa.Table,
    screen: NDArray[np.int32],
    fields: dict[str, pa.Array],
    faults: dict[Reason, NDArray[np.bool_]],
    rejects: Rejects,
) -> pa.Table:
    """The lines that have neither a fault of their own format, nor one that any line can have."""
    types = _each(fields["type"], lambda name: _TYPE_NUMBERS.get(name, -1), np.int8)
    start = fields["start"].to_numpy()
    duration = fields["end"].to_numpy() - start
    has_ids = _are_ids(fields["order_id"]) & _are_ids(fields["content_id"])
    faults = faults | {
        Reason.UNREADABLE: faults[Reason.UNREADABLE] | ~has_ids,
        Reason.UNKNOWN_TYPE: types < 0,
        Reason.ENDS_BEFORE_START: duration < 0,
        Reason.TOO_LONG: duration > MAX_DURATION_MS,
    }
    parsed = pa.table(
        {
            "upload": lines["upload"],
            "line_number": lines["line_number"],
            "screen": screen,
            "boot": fields["boot"],
            "seq": fields["seq"],
            "type": types,
            "order_id": fields["order_id"],
            "content_id": fields["content_id"],
            "sent_ms": start,
            "duration_ms": duration.astype(np.uint32),
            "uuid": fields["uuid"],
        }
    )
    return rejects.sift(parsed, faults)


def _fields(lines: pa.ChunkedArray) -> dict[str, pa.Array]:
    if not len(lines):
        return {field.name: pa.array([], field.type) for field in _FIELDS}
    _, offsets, data = lines.chunk(0).buffers()
    text = data[: np.frombuffer(offsets, np.int32)[len(lines)]]
    table = csv.read_csv(
        text,
        csv.ReadOptions(column_names=_FIELDS.names, use_threads=False, block_size=text.size + 1),
        csv.ParseOptions(delimiter=";", quote_char=False),
        csv.ConvertOptions(column_types=_FIELDS, null_values=[]),
    )
    return {name: table[name].combine_chunks() for name in _FIELDS.names}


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


@lru_cache(1 << 16)  # Every piece has much the same orders.
def _is_id(value: bytes) -> bool:
    try:
        return is_id(value.decode())
    except UnicodeDecodeError:
        return False


def _uuid_bytes(texts: pa.Array) -> pa.Array:
    characters = np.frombuffer(texts.buffers()[1], _UUID_GROUPS, len(texts))
    digits = characters.astype(_UUID_DIGITS).tobytes()
    return pa.Array.from_buffers(pa.binary(16), len(texts), [None, pa.py_buffer(binascii.unhexlify(digits))])
