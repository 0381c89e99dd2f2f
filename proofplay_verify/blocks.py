"""Cuts the body of an evidence file into blocks that can be recounted apart from each other."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date

import msgspec

from proofplay_verify.contracts import BEGINNING
from proofplay_verify.envelope import Rejected
from proofplay_verify.months import Month
from proofplay_verify.records import AnyHeader, FirstHeader, FirstScreenDay, OrderDay, ScreenDay

_BLOCK_BYTES = 4 << 20
_SCREEN_BYTES = 32 << 20  # Only a screen with more airings than this in a day is cut in two.


@dataclass
class Run:
    """A screen's airings of one day, as pieces of text."""

    screen: ScreenDay
    airings: list[bytes] = field(default_factory=list)
    before: bytes = b""  # If the screen began in the block before, its last airing there.


@dataclass
class Block:
    order: OrderDay
    runs: list[Run] = field(default_factory=list)
    size: int = 0


def cut(header: AnyHeader, body: Iterable[bytes]) -> Iterator[Block]:
    """`body` is whole lines, from after the header."""
    last_day, place = Month.parse(header.invoice.month).last_day, (BEGINNING, False, "")
    block = Block(OrderDay(date.min, False, []))
    for piece in _pieces(body):
        if not piece.startswith(b"{"):
            if not block.runs:
                raise Rejected("is signed, but has airings that come before any screen's terms.")
            if block.size > _SCREEN_BYTES and (run := block.runs[-1]).airings:
                yield block
                block = Block(block.order, [Run(run.screen, before=run.airings[-1].splitlines()[-1])])
            block.runs[-1].airings.append(piece)
        else:
            record = _terms(header, piece)
            screen_id = record.screen_id if isinstance(record, ScreenDay) else ""
            before, place = place, (record.day, True, screen_id)
            if record.day > last_day or place <= before:
                raise Rejected(f"is signed, but screen {screen_id[:80]!r} is out of place on {record.day}.")
            if record.day != block.order.day:
                yield block
                block = Block(record if isinstance(record, OrderDay) else _unopened(header, record.day))
            elif block.size > _BLOCK_BYTES:
                yield block
                block = Block(block.order)
            if isinstance(record, ScreenDay):
                block.runs.append(Run(record))
        block.size += len(piece)
    yield block


def _pieces(body: Iterable[bytes]) -> Iterator[bytes]:
    """Each line of terms, and each run of airings between them."""
    for lines in body:
        start = 0
        while start < len(lines):
            if lines.startswith(b"{", start):
                end = lines.index(b"\n", start) + 1
            else:
                end = lines.find(b"{", start)  # Far quicker than a search for two bytes.
                if end < 0 or lines[end - 1] != ord("\n"):
                    end = len(lines) if end < 0 else lines.find(b"\n{", end) + 1 or len(lines)
            yield lines[start:end]
            start = end


def _terms(header: AnyHeader, line: bytes) -> ScreenDay | OrderDay:
    if isinstance(header, FirstHeader):
        return msgspec.json.decode(line, type=FirstScreenDay).as_screen()
    if b'"screen_id":' in line:  # Inside a text, its quotes would be escaped.
        return msgspec.json.decode(line, type=ScreenDay)
    return msgspec.json.decode(line, type=OrderDay)


def _unopened(header: AnyHeader, day: date) -> OrderDay:
    """For a day with no opening line. In the first format, the order is listed if it has terms on the day."""
    has_terms = any(terms.first_day <= day <= terms.last_day for terms in header.terms)
    return OrderDay(day, isinstance(header, FirstHeader) and has_terms, [])
