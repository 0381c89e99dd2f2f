"""Recounting an evidence file with no service and no home, by the rule and the arithmetic that billed it.

The signature is checked before anything is parsed. Memory follows `_BLOCK_BYTES`, not the file.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from itertools import chain
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any
from zoneinfo import ZoneInfo

import chdb
import pyarrow as pa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pyarrow import feather
from pydantic import ValidationError

from proofplay_dagster import days
from proofplay_dagster.billing.evidence import envelope, stated_terms
from proofplay_dagster.billing.evidence.envelope import Rejected
from proofplay_dagster.billing.evidence.records import HEADER, AnyHeader, FirstHeader, OrderDay, Tally
from proofplay_dagster.billing.months import Month
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline import first_rules, verdicts
from proofplay_dagster.pipeline.ahead import one_ahead
from proofplay_dagster.warehouse.client import structure
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

_BLOCK_BYTES = 48 << 20  # Large, because the engine takes a tenth of a second to plan the rule's query.

_AIRINGS = Template(SQL["airings"]).substitute(plays=verdicts.with_earlier_end(SQL["plays"]))
_JUDGED = {
    1: Template(SQL["first_judged"]).substitute(judged=first_rules.judged(_AIRINGS)),
    2: verdicts.judged(Template(SQL["stated"]).substitute(airings=_AIRINGS)),
}


@dataclass(frozen=True)
class Verified:
    header: AnyHeader
    verdicts: Counter[str]


@dataclass
class _Block:
    """Some screens of one day, and their airings as text."""

    order: OrderDay
    screens: list[Any]  # The format's own records.
    airings: list[memoryview] = field(default_factory=list)
    size: int = 0


def verify(path: Path, trusted: Sequence[Ed25519PublicKey]) -> Verified:
    """Raises `Rejected` unless one of the keys signed the file, and its lines give its invoice."""
    try:
        with path.open("rb") as file:
            for _ in envelope.unseal(file, trusted):
                pass
            return _recount(envelope.unseal(file, trusted))  # Checked again, in case it has changed since.
    except OSError as error:
        raise Rejected(f"{path} cannot be read: {error.strerror or error}.") from error
    except Rejected as error:
        raise Rejected(f"{path} {error}") from error


def _recount(body: Iterator[bytes]) -> Verified:
    first, _, rest = next(body, b"").partition(b"\n")
    try:
        header = HEADER.validate_json(first)
        with TemporaryDirectory() as folder, chdb.connect(":memory:") as engine:
            counter = _Counter(header, engine, Path(folder))
            with closing(one_ahead(_blocks(header, chain([rest], body)))) as blocks:
                for block in blocks:
                    counter.judge(block)
        causes = counter.tally.differences(header)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))[:80]
        raise Rejected(
            f"is signed, but is not evidence that this release reads: {place!r}: {fault['msg']}."
        ) from error
    except (chdb.ChdbError, pa.ArrowException, ArithmeticError, LookupError, ValueError) as error:
        raise Rejected(
            f"is signed, but has a line or a figure that cannot be read: {str(error)[:200]!r}."
        ) from error
    if causes:
        raise Rejected(f"is signed, but disagrees with its invoice: {'; '.join(causes)}.")
    return Verified(header, counter.verdicts)


def _pieces(body: Iterable[bytes]) -> Iterator[bytes | memoryview]:
    """Each line of terms as bytes, and each run of airings between them as a view."""
    for lines in body:
        start = 0
        while start < len(lines):
            if lines.startswith(b"{", start):
                end = lines.index(b"\n", start) + 1
                yield lines[start:end]
            else:
                end = lines.find(b"\n{", start) + 1 or len(lines)
                yield memoryview(lines)[start:end]
            start = end


def _blocks(header: AnyHeader, body: Iterable[bytes]) -> Iterator[_Block]:
    last_day, place = Month.parse(header.invoice.month).last_day, (date.min, "")
    block = _Block(OrderDay.model_construct(day=place[0], listed=False, creatives=[]), [])
    for piece in _pieces(body):
        if isinstance(piece, memoryview):
            if not block.screens:
                raise Rejected("is signed, but has airings that come before any screen's terms.")
            if block.size > 2 * _BLOCK_BYTES:  # Only a screen with very many airings is cut in two.
                yield block
                block = _Block(block.order, block.screens[-1:])
            block.airings.append(piece)
        else:
            record = header.body.validate_json(piece)
            before, place = place, (record.day, "" if isinstance(record, OrderDay) else record.screen_id)
            if record.day > last_day or place <= before:
                raise Rejected(f"is signed, but screen {place[1][:80]!r} is out of place on {record.day}.")
            if record.day != block.order.day:
                yield block
                order = (
                    record
                    if isinstance(record, OrderDay)
                    else OrderDay(day=record.day, listed=False, creatives=[])
                )
                block = _Block(order, [])
            elif block.size > _BLOCK_BYTES:
                yield block
                block = _Block(block.order, [])
            if not isinstance(record, OrderDay):
                block.screens.append(record)
        block.size += len(piece)
    yield block


def _worded(verdict: str, item: int, audience: str) -> str:
    return f"{verdict[:80]!r} (item {item}, audience {audience})"


class _Counter:
    """Judges the airings again and adds them up, a block at a time."""

    def __init__(self, header: AnyHeader, engine: Any, folder: Path) -> None:
        try:
            self._zone, _ = ZoneInfo(header.timezone), Month.parse(header.invoice.month)
        except (ProofplayError, LookupError, ValueError, OSError):
            raise Rejected("is signed, but names no real month or time zone.") from None
        if header.columns != list(header.column_types):
            raise Rejected("is signed, but its columns are not those of its format.")
        self.tally, self.verdicts = Tally(), Counter[str]()
        self._header, self._engine, self._folder = header, engine, folder
        self._last_place: list[Any] = []

    def judge(self, block: _Block) -> None:
        if not block.airings:
            return
        day, known = block.order.day, {screen.screen_id for screen in block.screens}

        def rejected(screen_id: str, fault: str) -> Rejected:
            return Rejected(f"is signed, but on screen {screen_id[:80]!r} on {day}, {fault}.")

        for row in self._query(block):
            if row["strays"] or row["screen_id"] not in known:
                raise rejected(
                    row["screen_id"], "an airing belongs to another screen or day, or came after the close"
                )
            if not row["distinct_lines"] or [day, row["screen_id"], *row["first_place"]] <= self._last_place:
                raise rejected(row["screen_id"], "an airing is there twice, or out of order")
            for boot, seq, stated, judged in row["misjudged"]:
                given, ruled = _worded(*stated), _worded(*judged)
                fault = f"boot {boot} seq {seq} is given as {given}, and the rule says {ruled}"
                raise rejected(row["screen_id"], fault)
            self._last_place = [day, row["screen_id"], *row["last_place"]]
            for reason, count in zip(*row["reasons"], strict=True):
                self.verdicts[verdicts.REASONS[reason]] += count
            for item, plays, impressions in zip(*row["billable"], strict=True):
                self.tally.add(item, day, plays, Decimal(impressions))

    def _query(self, block: _Block) -> list[dict[str, Any]]:
        """A row for each screen."""
        header, day = self._header, block.order.day
        with (airings := self._folder / "airings").open("wb") as file:
            file.writelines(block.airings)
        values = {
            "airings": str(airings),
            "structure": ", ".join(f"{name} {kind}" for name, kind in header.column_types.items()),
            "reasons": " ".join(verdicts.REASONS),
            "first_screen": block.screens[0].screen_id.encode().hex(),
            "last_screen": block.screens[-1].screen_id.encode().hex(),
            "order_id": stated_terms.ORDER,
            "batch": header.batch,
            **days.bounds(day, day, self._zone),
        }
        if isinstance(header, FirstHeader):
            tables = stated_terms.first_tables(header, block.screens)
        else:
            tables = stated_terms.tables(header, block.order, block.screens)
        for name, table in tables.items():
            feather.write_feather(table, self._folder / name, "uncompressed")
            values |= {f"{name}_file": str(self._folder / name), f"{name}_structure": structure(table.schema)}
        sql = Template(SQL["recount"]).substitute(
            tables=", ".join(Template(SQL["table"]).substitute(name=name) for name in tables),
            judged=_JUDGED[header.rules],
        )
        answer = self._engine.query(sql, "JSONEachRow", params=values)
        return [json.loads(line) for line in answer.bytes().splitlines()]
