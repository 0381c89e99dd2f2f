"""When a line really started.

A player that sends a wrong clock has its lines corrected if it says which boot that clock stamped,
and held otherwise. Either is stored for the range of lines, so that every later copy fares the same
even when the clock has been put right meanwhile.
"""

import re
from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from player_agent import protocol
from proofplay_dagster import days
from proofplay_dagster.pipeline.parsing.lines import AUTHOR, OFFSET, Reason, changes, column
from proofplay_dagster.pipeline.parsing.parser import Parsed
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

MAX_AHEAD_MS = 600_000

_HOLDS = {"wrong_clock": Reason.WRONG_CLOCK, "unverified_clock": Reason.UNVERIFIED_CLOCK}


def settle(
    warehouse: Warehouse, batch: int, parsed: Parsed, ranges: pa.Table, first_day: date
) -> tuple[pa.Table, pa.Table]:
    """The batch's lines whose time can be believed, and those that are held, with the `hold`'s reason.

    Each has its `start_ms`. Lines that start too early or too late are rejected.
    """
    lines = parsed.lines
    corrections = warehouse.rows(SQL["corrections"], tables={"ranges": ranges}, batch=batch)

    start = column(lines, "sent_ms")
    held = np.zeros(len(start), np.uint8)
    if corrections:
        start = start.copy()
        covered = _Coverage(parsed, corrections)
        for correction in corrections:  # The one that counts comes last.
            rows = covered.by(correction)
            start[rows] = column(lines, "sent_ms")[rows] + correction["offset_ms"]
            held[rows] = _HOLDS.get(correction["kind"], 0)
        # A player that could not know the time may have learnt it since, as after its card was copied.
        held[(held == Reason.UNVERIFIED_CLOCK.value) & _vouched(parsed)[column(lines, "upload")]] = 0

    lines = lines.append_column("start_ms", pa.array(start))
    on_hold = lines.append_column("hold", pa.array(held)).filter(held > 0)
    if on_hold.num_rows:
        lines = lines.filter(held == 0)
    start, received = (
        column(lines, "start_ms"),
        column(parsed.uploads, "received_ms")[column(lines, "upload")],
    )
    faults = {
        Reason.BEFORE_FIRST_DAY: start < days.start_ms(first_day, warehouse.zone),
        Reason.IN_THE_FUTURE: start > received + MAX_AHEAD_MS,
    }
    return parsed.rejects.sift(lines, faults), on_hold


def _vouched(parsed: Parsed) -> NDArray[np.bool_]:
    """Whether each upload came with a right clock, and no doubt about its lines."""
    vouched = []
    for upload in parsed.uploads.select(["headers", "received_ms"]).to_pylist():
        headers = dict(upload["headers"])
        is_right = _skew_ms(headers, upload["received_ms"]) == 0
        vouched.append(is_right and protocol.UNVERIFIED_HEADER not in headers)
    return np.array(vouched)


def _skew_ms(headers: Mapping[str, str], received_ms: int) -> int | None:
    """What to add to the player's clock: 0 if it is near enough, and None if it was not sent."""
    if (clock := _milliseconds(headers.get(protocol.CLOCK_HEADER))) is None:
        return None
    return received_ms - clock if abs(received_ms - clock) > protocol.MAX_CLOCK_SKEW_MS else 0


def ranges_of(parsed: Parsed) -> pa.Table:
    """The range of seq and of starts that each upload holds of each boot."""
    lines = parsed.lines
    firsts = np.flatnonzero(changes(column(lines, "upload"), column(lines, "boot")))
    runs = {name: column(lines, name)[firsts] for name in ("upload", "boot")}
    bounds = []
    for name, values in (("seq", column(lines, "seq")), ("start_ms", column(lines, "sent_ms"))):
        runs[f"first_{name}"] = np.minimum.reduceat(values, firsts)
        runs[f"last_{name}"] = np.maximum.reduceat(values, firsts)
        bounds += [(f"first_{name}", "min"), (f"last_{name}", "max")]
    ranges = pa.table(runs).group_by(["upload", "boot"]).aggregate(bounds)
    ranges = ranges.rename_columns({f"{name}_{function}": name for name, function in bounds})
    return ranges.append_column("screen_id", parsed.uploads["screen_id"].take(ranges["upload"]))


def store_findings(warehouse: Warehouse, batch: int, parsed: Parsed, ranges: pa.Table) -> None:
    """Store what the batch's headers say of its lines' clocks."""
    headers = [dict(pairs) for pairs in parsed.uploads["headers"].to_pylist()]
    if not any(headers):
        return
    received = column(parsed.uploads, "received_ms").tolist()
    places = zip(ranges["upload"].to_pylist(), ranges["boot"].to_pylist(), strict=True)
    findings = [
        (row, kind, offset, headers[upload].get(AUTHOR, ""))
        for row, (upload, boot) in enumerate(places)
        for kind, offset in _findings(headers[upload], received[upload], boot)
    ]
    if findings:
        rows, *columns = map(list, zip(*findings, strict=True))
        found = ranges.take(rows).append_column("batch", pa.repeat(batch, len(rows)))
        for name, values in zip(("kind", "offset_ms", "author"), columns, strict=True):
            found = found.append_column(name, [values])
        warehouse.insert("clock_corrections", found)


def _findings(headers: Mapping[str, str], received_ms: int, boot: int) -> list[tuple[str, int]]:
    """What an upload's headers say of one boot's lines in it: kinds of correction, with their offsets."""
    if OFFSET in headers:
        return [("corrected", int(headers[OFFSET]))]
    findings = []
    if offset := _milliseconds(headers.get(protocol.CORRECTED_HEADER)):
        findings.append(("corrected_by_player", offset))
    if headers.get(protocol.UNVERIFIED_HEADER) == "1":
        findings.append(("unverified_clock", 0))
    elif skew := _skew_ms(headers, received_ms):
        is_its_boot = headers.get(protocol.BOOT_HEADER) == str(boot)
        findings.append(("corrected", skew) if is_its_boot else ("wrong_clock", 0))
    return findings


def _milliseconds(header: str | None) -> int | None:
    return int(header) if header and re.fullmatch(r"[-+]?[0-9]{1,18}", header) else None


class _Coverage:
    """Finds the lines that a correction covers, without a pass over the batch for each."""

    def __init__(self, parsed: Parsed, corrections: list[dict[str, Any]]) -> None:
        self._screens = {name: number for number, name in enumerate(parsed.screens.to_pylist())}
        keys = [column(parsed.lines, name) for name in ("screen", "boot", "seq")]
        rows = np.flatnonzero(np.isin(keys[0], [self._screens[each["screen_id"]] for each in corrections]))
        self._rows = rows[np.lexsort([key[rows] for key in reversed(keys)])]
        self._keys = [key[self._rows] for key in keys]
        self._sent = column(parsed.lines, "sent_ms")[self._rows]

    def by(self, correction: dict[str, Any]) -> Any:
        screen, boot = self._screens[correction["screen_id"]], correction["boot"]
        wanted = [(screen, screen), (boot, boot), (correction["first_seq"], correction["last_seq"])]
        begin, end = 0, len(self._rows)
        for key, bounds in zip(self._keys, wanted, strict=True):
            first, last = np.array(bounds, key.dtype)
            within = key[begin:end]
            begin, end = (
                begin + int(within.searchsorted(first)),
                begin + int(within.searchsorted(last, "right")),
            )
        sent = self._sent[begin:end]
        return self._rows[begin:end][
            (sent >= correction["first_start_ms"]) & (sent <= correction["last_start_ms"])
        ]
