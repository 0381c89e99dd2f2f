"""Lines of `;`-separated bytes as columns, in one pass, at 70 nanoseconds a line.

A CSV reader gives up on a whole block for one bad value, and accepts spellings that a bill must not,
so it needs a regular expression before it: together, several times the cost. Numba compiles these loops
on first use and caches them. They stand in one file because its cache watches only that.

Compiled code checks no bounds. So no reader passes a newline, and only lines that have one are read.
A reader gives the place where its field stops, or the place where it began if the field is unsound.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import uint64
from numpy.typing import NDArray

from proofplay_dagster.settings import Settings

# Numba would look beside this file and in the user's home, and a service may be able to write to neither.
numba.config.CACHE_DIR = str(Settings.load().cache / "numba")

YEARS = range(1970, 2100)  # Of a wall time.

Bytes = NDArray[np.uint8]
Loop = TypeVar("Loop", bound=Callable[..., Any])

_NEWLINE, _RETURN, _SEMICOLON, _DASH, _ZERO, _COLON, _SPACE, _T = b"\n\r;-0: T"
_UUID_DASHES = (8, 13, 18, 23)
_UUID_PAIRS = np.array([place for place in range(36) if place not in _UUID_DASHES][::2])
_HEX = np.full(256, 256, np.uint32)  # No byte's value, so that a bad digit shows in any sum.
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]
_FIRST_YEAR = YEARS.start
_MONTH_STARTS = (
    np.arange(12 * len(YEARS) + 1).astype("datetime64[M]").astype("datetime64[D]").astype(np.int64)
)
_POWERS = 10 ** np.arange(9, dtype=uint64)
_EACH_BYTE = uint64(0x0101010101010101)
_HIGH_BITS = uint64(0x8080808080808080)


def line_offsets(text: bytes | memoryview) -> NDArray[np.int32]:
    """Where each line begins, and the last ends."""
    offsets = np.zeros(_count_newlines(octets := _octets(text)) + 1, np.int32)
    _find_newlines(octets, offsets)
    return offsets


def scan(text: bytes | memoryview, *, is_legacy: bool) -> tuple[NDArray[np.int32], pa.Table]:
    """The `line_offsets`, and the lines' fields. They mean nothing unless `is_read`.

    A player's line is `boot;seq;spot;start;end;screen_id;uuid`. Its `spot` is three fields that repeat
    together, and its `uuid` may be any text, but then it is not `has_uuid`. A legacy row ends after the
    screen, and has wall times such as `2026-10-05 08:03:10`, which come as milliseconds.
    """
    lines = _count_newlines(octets := _octets(text))
    offsets, places = np.zeros(lines + 1, np.int32), np.full((2, 2 * lines + 1), len(octets), np.int32)
    numbers, flags = np.empty((4, lines), np.int64), np.zeros((2, lines), np.bool_)
    uuids = np.empty((lines, 16), np.uint8)
    _read_lines(octets, is_legacy, offsets, numbers, places, uuids, flags)
    return offsets, pa.table(
        {
            "boot": numbers[0].view(uint64),
            "seq": numbers[1].view(uint64),
            "spot": _texts(text, places[0]),
            "start": numbers[2],
            "end": numbers[3],
            "screen_id": _texts(text, places[1]),
            "uuid": pa.Array.from_buffers(pa.binary(16), len(uuids), [None, pa.py_buffer(uuids)]),
            "is_read": flags[0],
            "has_uuid": flags[1],
        }
    )


def _octets(text: bytes | memoryview) -> Bytes:
    return np.frombuffer(memoryview(text).toreadonly(), np.uint8)  # Each kind of array compiles anew.


def _texts(text: bytes | memoryview, places: NDArray[np.int32]) -> pa.DictionaryArray:
    """Those between each pair of places. What stands between the pairs is given to Arrow as nulls."""
    every_other = np.full(len(places) // 8 + 1, 0b01010101, np.uint8)
    buffers = [pa.py_buffer(each) for each in (every_other, places, text)]
    encoded = pa.Array.from_buffers(pa.binary(), len(places) - 1, buffers).dictionary_encode()
    indices = np.frombuffer(encoded.indices.buffers()[1], np.int32, len(encoded))[::2]
    return pa.DictionaryArray.from_arrays(indices, encoded.dictionary, safe=False)


def text_of(lines: pa.BinaryArray) -> memoryview:
    """Lines that each end in their only newline, as `scan` takes them."""
    _, offsets, data = lines.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(lines) + 1, 4 * lines.offset)
    return memoryview(data)[bounds[0] : bounds[-1]]


def have_controls(values: pa.DictionaryArray) -> NDArray[np.bool_]:
    """Whether each has an ASCII control character."""
    has = pc.match_substring_regex(values.dictionary, r"[\x00-\x1f\x7f]").to_numpy(zero_copy_only=False)
    flags: NDArray[np.bool_] = (
        has[values.indices.to_numpy()] if has.any() else np.zeros(len(values), np.bool_)
    )
    return flags


def split_spots(spots: pa.DictionaryArray) -> pa.Table:
    """`order_id`, `content_id` and `type`. Each distinct spot is split once."""
    # That of a line that was not read is empty.
    parts = pc.split_pattern(pc.binary_join_element_wise(spots.dictionary, b";;", b""), ";")
    fields = [pc.list_element(parts, field).dictionary_encode().take(spots.indices) for field in range(3)]
    return pa.table(fields, ["order_id", "content_id", "type"])


def wake() -> None:
    """Numba takes a tenth of a second over a process's first call. Spend it while waiting for something."""
    scan(b"\n", is_legacy=False)


def _compiled(loop: Loop) -> Loop:
    """It allocates nothing, so it need not count references to its arrays, which would double its time."""
    return cast(Loop, numba.njit(loop, nogil=True, cache=True, _nrt=False))


def _inlined(reader: Loop) -> Loop:
    return cast(Loop, numba.njit(reader, forceinline=True, _nrt=False))


@_compiled
def _count_newlines(text: Bytes) -> int:
    count = np.int32(0)
    for place in range(len(text)):
        count = np.int32(count + (text[place] == _NEWLINE))
    return int(count)


@_compiled
def _find_newlines(text: Bytes, offsets: NDArray[np.int32]) -> None:
    place = 0
    for line in range(1, len(offsets)):
        while not _marks(_word(text, place), _NEWLINE):
            place += 8
        offsets[line] = place = place + _first_marked(_marks(_word(text, place), _NEWLINE)) + 1


@_compiled
def _read_lines(
    text: Bytes,
    is_legacy: bool,
    offsets: NDArray[np.int32],
    numbers: NDArray[np.int64],
    places: NDArray[np.int32],
    uuids: Bytes,
    flags: NDArray[np.bool_],
) -> None:
    place = 0
    for line in range(len(offsets) - 1):
        numbers[0, line], stop = _number(text, place, 20)
        place, is_read = _after(text, stop, stop > place)
        numbers[1, line], stop = _number(text, place, 18)  # Eighteen digits leave room to add and subtract.
        place, is_sound = _after(text, stop, stop > place)
        is_read &= is_sound

        spot_begins = place
        for _ in range(3):
            place, is_sound = _after(text, _text(text, place), True)
            is_read &= is_sound
        spot_ends = place - 1

        for field in range(2, 4):
            numbers[field, line], stop = _wall_time(text, place) if is_legacy else _signed(text, place)
            place, is_sound = _after(text, stop, stop > place)
            is_read &= is_sound

        screen_begins = place
        place = screen_ends = _text(text, place)
        if is_legacy:
            screen_ends -= place > screen_begins and text[place - 1] == _RETURN
        else:
            first, is_sound = _after(text, place, True)
            is_read &= is_sound
            stop = _uuid(text, first, uuids, line)
            place = stop if text[uint64(stop)] == _NEWLINE else _text(text, stop)
            flags[1, line] = stop > first and (place == stop or (place == stop + 1 and text[stop] == _RETURN))

        while text[uint64(place)] != _NEWLINE:
            place, is_read = _text(text, place + 1), False
        if not is_read:
            spot_begins = spot_ends = screen_begins = screen_ends = place
        places[0, 2 * line], places[0, 2 * line + 1] = spot_begins, spot_ends
        places[1, 2 * line], places[1, 2 * line + 1] = screen_begins, screen_ends
        flags[0, line] = is_read
        offsets[line + 1] = place = place + 1


@_inlined
def _after(text: Bytes, stop: int, is_sound: bool) -> tuple[int, bool]:
    """Where the next field begins, and whether this one is sound and has its semicolon at `stop`."""
    return (stop + 1, is_sound) if text[uint64(stop)] == _SEMICOLON else (stop, False)


@_inlined
def _word(text: Bytes, place: int) -> uint64:
    """Eight bytes, the first of them lowest. The processor reads and tests them at once."""
    word = uint64(0)
    if place + 8 <= len(text):
        for byte in range(8):
            word |= uint64(text[uint64(place) + uint64(byte)]) << uint64(8 * byte)
    else:
        for byte in range(len(text) - place):
            word |= uint64(text[place + byte]) << uint64(8 * byte)
    return word


@_inlined
def _first_marked(marks: uint64) -> int:
    """The first byte that has its high bit. A loop, so that the processor guesses it and reads on."""
    place = 0
    while not marks >> uint64(8 * place) & uint64(128):
        place += 1
    return place


@_inlined
def _marks(word: uint64, character: int) -> uint64:
    """The high bit of the first byte that is `character`, and perhaps of later ones."""
    others = word ^ _EACH_BYTE * uint64(character)
    return (others - _EACH_BYTE) & ~others & _HIGH_BITS


@_inlined
def _text(text: Bytes, place: int) -> int:
    while True:
        word = _word(text, place)
        stops = _marks(word, _SEMICOLON) | _marks(word, _NEWLINE)
        if stops:
            return place + _first_marked(stops)
        place += 8


@_inlined
def _number(text: Bytes, first: int, digits: int) -> tuple[np.int64, int]:
    """Up to so many decimal digits, below 2 ** 64."""
    value, place, count = uint64(0), first, 8
    while count == 8:
        word = _word(text, place) ^ _EACH_BYTE * uint64(_ZERO)
        others = (word | (word + _EACH_BYTE * uint64(128 - 10))) & _HIGH_BITS
        if others:
            count = _first_marked(others)
            word = word << uint64(56 - 8 * count) << uint64(8)
        value, place = value * _POWERS[uint64(count)] + _eight_digits(word), place + count
    is_sound = place - first <= digits
    if is_sound and place - first == 20:
        # One that overflowed begins with another digit than 1, or has wrapped to below 10 ** 19.
        is_sound = text[first] == _ZERO or (text[first] == _ZERO + 1 and bool(value >= uint64(10**19)))
    return np.int64(value), place if is_sound else first


@_inlined
def _eight_digits(word: uint64) -> uint64:
    """Neighbours are joined into pairs, the pairs into fours, and those into one."""
    word = (word * uint64(10) + (word >> uint64(8))) & uint64(0x00FF00FF00FF00FF)
    word = (word * uint64(100) + (word >> uint64(16))) & uint64(0x0000FFFF0000FFFF)
    return (word * uint64(10_000) + (word >> uint64(32))) & uint64(0xFFFFFFFF)


@_inlined
def _signed(text: Bytes, first: int) -> tuple[np.int64, int]:
    if text[uint64(first)] != _DASH:
        return _number(text, first, 18)
    value, stop = _number(text, first + 1, 18)
    return -value, stop if stop > first + 1 else first


@_inlined
def _wall_time(text: Bytes, first: int) -> tuple[np.int64, int]:
    """With a space or a `T`, if the calendar has it."""
    if first + 19 >= len(text):
        return np.int64(0), first
    century, year = _pair(text, first), _pair(text, first + 2)
    month, day, hour = _pair(text, first + 5), _pair(text, first + 8), _pair(text, first + 11)
    minute, second = _pair(text, first + 14), _pair(text, first + 17)
    months = (century * 100 + year - _FIRST_YEAR) * 12 + month - 1
    is_sound = (
        (year < 100 and 1 <= month <= 12 and 0 <= months < len(_MONTH_STARTS) - 1)
        and 1 <= day <= _MONTH_STARTS[months + 1] - _MONTH_STARTS[months]
        and (hour < 24 and minute < 60 and second < 60)
        and text[first + 4] == text[first + 7] == _DASH
        and (text[first + 10] == _SPACE or text[first + 10] == _T)
        and text[first + 13] == text[first + 16] == _COLON
    )
    if not is_sound:
        return np.int64(0), first
    return ((((_MONTH_STARTS[months] + day - 1) * 24 + hour) * 60 + minute) * 60 + second) * 1000, first + 19


@_inlined
def _pair(text: Bytes, place: int) -> np.int64:
    """Two decimal digits, or 100."""
    tens, units = _HEX[text[uint64(place)]], _HEX[text[uint64(place + 1)]]
    return np.int64(tens * 10 + units) if max(tens, units) < 10 else np.int64(100)


@_inlined
def _uuid(text: Bytes, first: int, uuids: Bytes, line: int) -> int:
    if first + 36 >= len(text):
        return first
    faults = uint64(0)
    for place in _UUID_DASHES:
        faults |= uint64(text[uint64(first + place)] != _DASH) << uint64(8)
    for number in range(16):
        pair = first + _UUID_PAIRS[number]
        octet = uint64(_HEX[text[uint64(pair)]] << 4 | _HEX[text[uint64(pair + 1)]])
        uuids[uint64(line), number] = octet
        faults |= octet
    return first + 36 if faults < 256 else first
