"""Recounting an evidence file with no service and no home, by the rule and the arithmetic that billed it.

The signature is checked before anything is parsed. Memory follows `_BLOCK_BYTES`, not the file.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from string import Template
from tempfile import TemporaryDirectory
from typing import Any
from zoneinfo import ZoneInfo

import chdb
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import ValidationError

from proofplay_dagster import days
from proofplay_dagster.billing.evidence import envelope
from proofplay_dagster.billing.evidence.envelope import Rejected
from proofplay_dagster.billing.evidence.records import COLUMNS, Header, ScreenDay, Tally
from proofplay_dagster.billing.months import Month
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline import first_rules, verdicts
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

_BLOCK_BYTES = 4 << 20
_RECORD = re.compile(rb"(?m)^(\{.*\n)")

_RECOUNT = Template(SQL["recount"]).substitute(
    judged=first_rules.judged(
        Template(SQL["airings"]).substitute(plays=verdicts.with_earlier_end(SQL["plays"]))
    )
)


@dataclass(frozen=True)
class Verified:
    header: Header
    verdicts: Counter[str]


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
        header = Header.model_validate_json(first)
        with TemporaryDirectory() as folder, chdb.connect(":memory:") as engine:
            counter = _Counter(header, engine, Path(folder))
            for lines in chain([rest], body):
                for piece in filter(None, _RECORD.split(lines)):
                    if piece.startswith(b"{"):
                        counter.begin(ScreenDay.model_validate_json(piece), len(piece))
                    else:
                        counter.add(piece)
            counter.judge()
        causes = header.differences(counter.tally.deliveries())
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))[:80]
        raise Rejected(
            f"is signed, but is not evidence that this release reads: {place!r}: {fault['msg']}."
        ) from error
    except (chdb.ChdbError, ArithmeticError) as error:
        raise Rejected(
            f"is signed, but has a line or a figure that cannot be read: {str(error)[:200]!r}."
        ) from error
    if causes:
        raise Rejected(f"is signed, but disagrees with its invoice: {'; '.join(causes)}.")
    return Verified(header, counter.verdicts)


class _Counter:
    """Judges the airings again, a block at a time. A block is all of one day."""

    def __init__(self, header: Header, engine: Any, folder: Path) -> None:
        try:
            self._zone, self._month = ZoneInfo(header.timezone), Month.parse(header.invoice.month)
        except (ProofplayError, LookupError, ValueError, OSError):
            raise Rejected("is signed, but names no real month or time zone.") from None
        if header.columns != list(COLUMNS):
            raise Rejected("is signed, but its columns are not those of its format.")
        self.tally, self.verdicts = Tally(), Counter[str]()
        self._header, self._engine, self._folder = header, engine, folder
        self._screens: list[ScreenDay] = []
        self._airings: list[bytes] = []
        self._bytes = 0
        self._last_place: list[Any] = []

    def begin(self, screen: ScreenDay, size: int) -> None:
        last = self._screens[-1] if self._screens else None
        if screen.day > self._month.last_day or (
            last and (last.day, last.screen_id) >= (screen.day, screen.screen_id)
        ):
            raise Rejected(
                f"is signed, but screen {screen.screen_id[:80]!r} is out of place on {screen.day}."
            )
        if last and (last.day != screen.day or self._bytes > _BLOCK_BYTES):
            self.judge()
            self._screens.clear()
        self._screens.append(screen)
        self._bytes += size

    def add(self, airings: bytes) -> None:
        if not self._screens:
            raise Rejected("is signed, but has airings that come before any screen's terms.")
        self._airings.append(airings)
        self._bytes += len(airings)
        if self._bytes > 2 * _BLOCK_BYTES:  # Only a screen with very many airings is cut in two.
            self.judge()

    def judge(self) -> None:
        if self._airings:
            day, screens = self._screens[0].day, {screen.screen_id: screen for screen in self._screens}
            for row in self._query():
                self._check(row, screens)
                self.verdicts.update(dict(zip(*row["verdicts"], strict=True)))
                self.tally.add(screens[row["screen_id"]], row["billable"])
                self._last_place = [day, row["screen_id"], *row["last_place"]]
        self._screens, self._airings, self._bytes = self._screens[-1:], [], 0

    def _check(self, row: dict[str, Any], screens: dict[str, ScreenDay]) -> None:
        day, screen_id = self._screens[0].day, row["screen_id"]
        where = f"is signed, but on screen {screen_id[:80]!r} on {day},"
        if screen_id not in screens or row["strays"]:
            raise Rejected(f"{where} an airing belongs to another screen or day, or came after the close.")
        if not row["distinct_lines"] or [day, screen_id, *row["first_place"]] <= self._last_place:
            raise Rejected(f"{where} an airing is there twice, or out of order.")
        for boot, seq, stated, found in row["misjudged"]:
            raise Rejected(
                f"{where} boot {boot} seq {seq} is given as {stated[:80]!r}, and the rule says {found!r}."
            )

    def _query(self) -> list[dict[str, Any]]:
        day, order_id = self._screens[0].day, self._header.invoice.order_id
        terms = next((t for t in self._header.terms if t.first_day <= day <= t.last_day), None)
        (airings := self._folder / "airings").write_bytes(b"".join(self._airings))
        (screens := self._folder / "screens").write_bytes(b"".join(screen.line() for screen in self._screens))
        values = {
            "airings": str(airings),
            "screens": str(screens),
            "structure": ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items()),
            "reasons": " ".join(verdicts.REASONS),
            "order_hex": order_id.encode().hex(),  # The engine would take a backslash for an escape.
            "known": int(bool(terms)),
            "in_flight": int(bool(terms and terms.starts_on <= day <= terms.ends_on)),
            "has_bookings": int(bool(terms and terms.has_bookings)),
            "spot_ms": terms.spot_ms if terms else 0,
            "batch": self._header.batch,
            "day_start_ms": days.start_ms(day, self._zone),
            "day_end_ms": days.end_ms(day, self._zone),
        }
        answer = self._engine.query(_RECOUNT, "JSONEachRow", params=values)
        return [json.loads(line) for line in answer.bytes().splitlines()]
