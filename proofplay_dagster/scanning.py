"""Lines of `;`-separated bytes as columns, a field at a time, at a tenth of a microsecond a line.

A CSV reader gives up on a whole block for one bad value, and accepts spellings that a bill must not,
so it needs a regular expression before it: together, six times the cost. Numba compiles these loops
on first use and caches them. They stand in one file because its cache watches only that.

Compiled code checks no bounds. Every loop therefore reads a line only from `at` up to its `end`.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proofplay_dagster.settings import Settings

# Numba would look beside this file and in the user's home, and a service may be able to write to neither.
numba.config.CACHE_DIR = str(Settings.load().cache / "numba")

Bytes = NDArray[np.uint8]
Places = NDArray[np.int64]
Loop = TypeVar("Loop", bound=Callable[..., Any])

_SEMICOLON, _DASH, _ZERO, _COLON, _SPACE, _T = b";-0: T"
_STOPS = np.isin(np.arange(256), [*range(32), 127, _SEMICOLON])  # What ends a text, or may fail it.
_UUID_DASHES = (8, 13, 18, 23)
_UUID_PAIRS = np.array([place for place in range(36) if place not in _UUID_DASHES][::2])
_HEX = np.full(256, 256, np.uint32)  # No byte's value, so that a bad digit shows in any sum.
_HEX[list(b"0123456789abcdefABCDEF")] = [*range(16), *range(10, 16)]


class Fields:
    """Reads the next field of every line. The values of a line mean nothing unless it is whole in the end."""

    def __init__(self, lines: pa.BinaryArray) -> None:
        _, offsets, data = lines.buffers()
        bounds = np.frombuffer(offsets, np.int32, len(lines) + 1, 4 * lines.offset)
        text = np.frombuffer(memoryview(data).toreadonly(), np.uint8)  # Each kind of array compiles anew.
        self._at, self._ends = bounds[:-1].astype(np.int64), bounds[1:].astype(np.int64)
        self._cursor = (text, self._at, self._ends)
        _trim_newlines(*self._cursor)

    def unsigned(self, digits: int) -> NDArray[np.uint64]:
        """Up to so many decimal digits, below 2 ** 64."""
        return _numbers(*self._cursor, digits, False)

    def signed(self, digits: int) -> NDArray[np.int64]:
        """Up to 18 digits, after a minus or nothing."""
        return _numbers(*self._cursor, digits, True).view(np.int64)

    def wall_time(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """`2026-10-05 08:03:10`, or with a `T`, as 2026100508 and 190 seconds. The calendar may lack it."""
        return _wall_times(*self._cursor)

    def uuid(self) -> pa.Array:
        octets = pa.py_buffer(_uuids(*self._cursor))
        return pa.Array.from_buffers(pa.binary(16), len(self._at), [None, octets])

    def text(self, fields: int = 1, controls: bool = False) -> pa.BinaryArray:
        """So many fields as one value. Unless it may have `controls`, an ASCII control character fails it."""
        buffers = map(pa.py_buffer, _texts(*self._cursor, fields, controls))
        return pa.Array.from_buffers(pa.binary(), len(self._at), [None, *buffers])

    def are_whole(self) -> NDArray[np.bool_]:
        """Whether each line had all the fields that were read, and no more."""
        whole: NDArray[np.bool_] = self._at == self._ends + 1
        return whole


def wake() -> None:
    """Numba takes a third of a second over a process's first call. Spend it while waiting for something."""
    Fields(pa.array([b"\n"]))


def split_fields(texts: pa.ChunkedArray, fields: int) -> list[pa.DictionaryArray]:
    """What `Fields.text` gave for so many fields, as a column for each. Each distinct text is split once."""
    encoded = texts.dictionary_encode().combine_chunks()
    parts = pc.split_pattern(encoded.dictionary, ";")
    return [
        pc.list_element(parts, field).dictionary_encode().take(encoded.indices) for field in range(fields)
    ]


def _compiled(loop: Loop) -> Loop:
    return cast(Loop, numba.njit(loop, nogil=True, cache=True))


@_compiled
def _trim_newlines(text: Bytes, at: Places, ends: Places) -> None:
    for line in range(len(at)):
        for character in (10, 13):
            if ends[line] > at[line] and text[ends[line] - 1] == character:
                ends[line] -= 1


@_compiled
def _after(text: Bytes, place: int, end: int, is_sound: bool) -> int:
    """Where the next field begins, if a sound one stops at `place`. Else past the line, which has failed."""
    return place + 1 if is_sound and (place == end or text[place] == _SEMICOLON) else end + 2


@_compiled
def _numbers(text: Bytes, at: Places, ends: Places, digits: int, is_signed: bool) -> NDArray[np.uint64]:
    values = np.zeros(len(at), np.uint64)
    for line in range(len(at)):
        first, end = at[line], ends[line]
        is_negative = is_signed and first < end and text[first] == _DASH
        place = first = first + is_negative
        value = np.uint64(0)
        while place < end:
            digit = np.uint8(text[np.uint64(place)] - _ZERO)
            if digit > 9:
                break
            value = value * np.uint64(10) + digit
            place += 1
        is_sound = 0 < place - first <= digits
        if is_sound and place - first == 20:
            # One that overflowed begins with another digit than 1, or has wrapped to below 10 ** 19.
            is_sound = text[first] == _ZERO or (text[first] == _ZERO + 1 and value >= np.uint64(10**19))
        at[line] = _after(text, place, end, is_sound)
        values[line] = np.uint64(0) - value if is_negative else value
    return values


@_compiled
def _wall_times(text: Bytes, at: Places, ends: Places) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    hours, seconds = np.zeros(len(at), np.int64), np.zeros(len(at), np.int64)
    for line in range(len(at)):
        first, end = at[line], ends[line]
        is_sound = first + 19 <= end
        if is_sound:
            century, year = _pair(text, first), _pair(text, first + 2)
            month, day, hour = _pair(text, first + 5), _pair(text, first + 8), _pair(text, first + 11)
            minute, second = _pair(text, first + 14), _pair(text, first + 17)
            is_sound = (
                max(century, year, month, day, hour) < 100
                and max(minute, second) < 60
                and text[first + 4] == text[first + 7] == _DASH
                and text[first + 10] in (_SPACE, _T)
                and text[first + 13] == text[first + 16] == _COLON
            )
            hours[line] = (((century * 100 + year) * 100 + month) * 100 + day) * 100 + hour
            seconds[line] = minute * 60 + second
        at[line] = _after(text, first + 19, end, is_sound)
    return hours, seconds


@_compiled
def _pair(text: Bytes, place: int) -> np.int64:
    """Two decimal digits, or 100."""
    tens, units = _HEX[text[np.uint64(place)]], _HEX[text[np.uint64(place + 1)]]
    return np.int64(tens * 10 + units) if max(tens, units) < 10 else np.int64(100)


@_compiled
def _uuids(text: Bytes, at: Places, ends: Places) -> Bytes:
    octets = np.zeros((len(at), 16), np.uint8)
    for line in range(len(at)):
        first, end = at[line], ends[line]
        is_sound = first + 36 <= end
        if is_sound:
            for place in _UUID_DASHES:
                is_sound &= text[np.uint64(first + place)] == _DASH
            for number in range(16):
                pair = first + _UUID_PAIRS[number]
                octet = _HEX[text[np.uint64(pair)]] << 4 | _HEX[text[np.uint64(pair + 1)]]
                is_sound &= octet < 256
                octets[line, number] = octet
        at[line] = _after(text, first + 36, end, is_sound)
    return octets


@_compiled
def _texts(
    text: Bytes, at: Places, ends: Places, fields: int, controls: bool
) -> tuple[NDArray[np.int32], Bytes]:
    offsets = np.zeros(len(at) + 1, np.int32)
    data = np.empty(len(text), np.uint8)
    size = 0
    for line in range(len(at)):
        first, end = at[line], ends[line]
        place, left, is_sound = first, fields, first <= end
        while place < end:
            character = text[np.uint64(place)]
            if _STOPS[character]:
                if character != _SEMICOLON:
                    is_sound &= controls
                elif left == 1:
                    break
                else:
                    left -= 1
            place += 1
        for offset in range(place - first):
            data[np.uint64(size + offset)] = text[np.uint64(first + offset)]
        size += place - first
        at[line] = _after(text, place, end, is_sound and left == 1)
        offsets[line + 1] = size
    return offsets, data[:size].copy()
