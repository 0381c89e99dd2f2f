"""A piece: some lines of one boot under one stamp, and its file.

The file is text. Each row starts with its own checksum, so that damage costs only the rows it touches
and a flipped digit is never billed. The stamp is both the first row and the last.
"""

from __future__ import annotations

import re
import sys
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

from player_agent.clock import DOUBTED, Stamp
from player_agent.protocol import CORRECTED_HEADER, UNVERIFIED_HEADER

MAX_PIECE_LINES = 500

_NAME = re.compile(r"(\d{10})-([0-9a-f]{12})-(\d+)-(\d+)-(\d+)\.(lines|sealed)", re.ASCII)
_STAMP = b"#stamp "
_TORN = b"torn "  # No boot number starts so, which makes the server set the text aside.
_MAX_TORN_ROWS = 20
_MAX_TORN_BYTES = 400
_shared_int = lru_cache(maxsize=64)(int)  # A month of backlog names the same few boots 8,640 times.


class PieceName(NamedTuple):
    """What a piece's file name says. These sort oldest first, whatever the clock did."""

    number: int
    os_boot: str
    boot: int
    first_seq: int
    last_seq: int
    is_sealed: bool  # May have been sent, so its lines can never change.

    @classmethod
    def parse(cls, name: str) -> PieceName | None:
        match = _NAME.fullmatch(name)
        if not match:
            return None
        number, os_boot, boot, first, last, kind = match.groups()
        return cls(
            int(number), sys.intern(os_boot), _shared_int(boot), int(first), int(last), kind == "sealed"
        )

    @property
    def name(self) -> str:
        kind = "sealed" if self.is_sealed else "lines"
        return f"{self.number:010}-{self.os_boot}-{self.boot}-{self.first_seq}-{self.last_seq}.{kind}"

    @property
    def lines(self) -> int:
        return self.last_seq - self.first_seq + 1

    def holds(self, boot: int, seq: int) -> bool:
        return boot == self.boot and self.first_seq <= seq <= self.last_seq


class Piece(NamedTuple):
    entry: PieceName
    stamp: Stamp
    lines: list[bytes]  # As they go on the wire, without their newlines.

    @classmethod
    def decode(cls, entry: PieceName, data: bytes) -> Piece:
        """Read every undamaged row. The text of damaged rows goes along, marked, as evidence."""
        stamp = Stamp(entry.os_boot, 0, DOUBTED, 0, 0, 0)
        lines, torn = [], []
        for row in data.split(b"\n"):
            text = row[9:]
            if not text or row[:9] != b"%08x " % crc32(text):
                if b";" in row:
                    torn.append(_TORN + re.sub(rb"[^ -~]+", b"?", text[:_MAX_TORN_BYTES]))
            elif text.startswith(_STAMP):
                stamp = Stamp(entry.os_boot, *map(int, text.split()[1:]))
            else:
                lines.append(text)
        return cls(entry, stamp, lines + torn[:_MAX_TORN_ROWS])

    def encode(self) -> bytes:
        stamp = _STAMP + b"%d %d %d %d %d" % self.stamp[1:]
        return b"".join([b"%08x %b\n" % (crc32(text), text) for text in (stamp, *self.lines, stamp)])

    def whole_lines(self) -> list[bytes]:
        return [line for line in self.lines if not line.startswith(_TORN)]

    def shifted(self, shift_ms: int, stamp: Stamp) -> Piece:
        lines = [_shifted(line, shift_ms) for line in self.lines] if shift_ms else self.lines
        return Piece(self.entry, stamp, lines)

    def headers(self, is_verified: bool) -> dict[str, str]:
        """What the server must know about these lines' times."""
        headers = {} if is_verified else {UNVERIFIED_HEADER: "1"}
        if self.stamp.corrected_ms:
            headers[CORRECTED_HEADER] = str(self.stamp.corrected_ms)
        return headers


def _shifted(line: bytes, shift_ms: int) -> bytes:
    if line.startswith(_TORN):
        return line
    fields = line.split(b";")
    fields[5:7] = [b"%d" % (int(instant) + shift_ms) for instant in fields[5:7]]
    return b";".join(fields)
