"""When a line really started.

A player that sends a wrong clock has its lines corrected if it says which boot that clock stamped,
and held otherwise. Either is stored for the range of lines, so that every later copy fares the same
even when the clock has been put right meanwhile.
"""

from collections.abc import Mapping
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from player_agent import protocol
from proofplay_dagster import days
from proofplay_dagster.ingest.receipt import MAX_AHEAD_MS, YEAR_2000_MS, milliseconds, skew_ms
from proofplay_dagster.pipeline import voids
from proofplay_dagster.pipeline.parsing import upload_text
from proofplay_dagster.pipeline.parsing.lines import AUTHOR, OFFSET, Reason, beside, changes, column
from proofplay_dagster.pipeline.parsing.parser import Parsed
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = voids.filled(statements(__file__), voids=voids.standing())

_FINDING = pa.schema({"row": pa.int64(), "kind": pa.string(), "offset_ms": pa.int64(), "author": pa.string()})


def settle(
    warehouse: Warehouse,
    batch: int,
    parsed: Parsed,
    ranges: pa.Table,
    first_day: date,
    unstored: pa.Table | None = None,
) -> tuple[pa.Table, pa.Table]:
    """The batch's lines whose time can be believed, and those that are held, with the `hold`'s reason.

    Each has its `start_ms`. Lines that start too early, too late, or after their player was replaced are
    rejected. `unstored` are the batch's own `findings`, unless they are stored already.
    """
    lines = parsed.lines
    corrections = warehouse.rows(SQL["corrections"], tables={"ranges": ranges}, batch=batch)
    corrections = sorted(corrections + (unstored.to_pylist() if unstored else []), key=_precedence)

    start = sent = column(lines, "sent_ms")
    receipts = column(parsed.uploads, "received_ms")
    held = np.zeros(len(start), np.uint8)
    if corrections:
        start = start.copy()
        covered, is_vouched = _Coverage(parsed, corrections), _vouched(parsed)[column(lines, "upload")]
        is_corrected = np.zeros(len(start), np.bool_)
        for correction in corrections:  # The one that counts comes last.
            rows = covered.by(correction)
            if correction["kind"] == "corrected":
                moved = sent[rows] + correction["offset_ms"]
                latest_ms = (correction.get("received_ms") or receipts.max()) + MAX_AHEAD_MS
                is_possible = (moved >= YEAR_2000_MS) & (moved <= latest_ms)
                start[rows[is_possible]] = moved[is_possible]
                is_corrected[rows[is_possible]] = True
                # An offset that gives a line an impossible time was mismeasured, and only casts doubt on it.
                doubted = rows[~is_possible]
                held[doubted[~is_vouched[doubted]]] = Reason.WRONG_CLOCK
            elif correction["kind"] == "unverified_clock":
                # The player may have learnt the time since it sent the first copy.
                held[rows] = np.where(is_vouched[rows], 0, Reason.UNVERIFIED_CLOCK)
            elif correction["kind"] == "wrong_clock":
                held[rows] = Reason.WRONG_CLOCK
        held[is_corrected] = 0

    lines = lines.append_column("start_ms", pa.array(start))
    on_hold = lines.append_column("hold", pa.array(held)).filter(held > 0)
    if on_hold.num_rows:
        lines = lines.filter(held == 0)
    start, received = column(lines, "start_ms"), receipts[column(lines, "upload")]
    faults = {
        Reason.BEFORE_FIRST_DAY: start < days.start_ms(first_day, warehouse.zone),
        Reason.IN_THE_FUTURE: start > received + MAX_AHEAD_MS,
    }
    replaced = upload_text.header(parsed.uploads, protocol.REPLACED_HEADER)
    if replaced.null_count < len(replaced):
        until = np.array([milliseconds(text) or np.iinfo(np.int64).max for text in replaced.to_pylist()])
        faults[Reason.REPLACED_PLAYER] = start >= until[column(lines, "upload")]
    return parsed.rejects.sift(lines, faults), on_hold


def _precedence(correction: dict[str, Any]) -> tuple[bool, int, int]:
    """An operator's latest offset counts. Without one, the first finding does."""
    if correction["author"] and correction["kind"] == "corrected":
        return True, correction["batch"], correction["upload"]
    return False, -correction["batch"], -correction["upload"]


def _vouched(parsed: Parsed) -> NDArray[np.bool_]:
    """Whether each upload came with a right clock, and no doubt about its lines."""
    vouched = []
    for upload in parsed.uploads.select(["headers", "received_ms"]).to_pylist():
        headers = dict(upload["headers"])
        is_right = skew_ms(headers, upload["received_ms"]) == 0
        vouched.append(is_right and protocol.UNVERIFIED_HEADER not in headers)
    return np.array(vouched)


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


def findings(batch: int, parsed: Parsed, ranges: pa.Table) -> pa.Table:
    """What the batch's headers say of its lines' clocks, as rows of `clock_corrections`."""
    headers = [dict(pairs) for pairs in parsed.uploads["headers"].to_pylist()]
    received = column(parsed.uploads, "received_ms").tolist()
    places = zip(ranges["upload"].to_pylist(), ranges["boot"].to_pylist(), strict=True)
    rows = [
        {"row": row, "kind": kind, "offset_ms": offset, "author": headers[upload].get(AUTHOR, "")}
        for row, (upload, boot) in enumerate(places)
        for kind, offset in _findings(headers[upload], received[upload], boot)
    ]
    facts = pa.Table.from_pylist(rows, _FINDING)
    covered = ranges.take(facts["row"]).append_column("batch", pa.repeat(batch, len(rows)))
    return beside(covered, facts.drop_columns("row"))


def _findings(headers: Mapping[str, str], received_ms: int, boot: int) -> list[tuple[str, int]]:
    """What an upload's headers say of one boot's lines in it: kinds of correction, with their offsets."""
    if OFFSET in headers:
        return [("corrected", int(headers[OFFSET]))]
    kinds = []
    if offset := milliseconds(headers.get(protocol.CORRECTED_HEADER)):
        kinds.append(("corrected_by_player", offset))
    if headers.get(protocol.UNVERIFIED_HEADER) == "1":
        kinds.append(("unverified_clock", 0))
    elif skew := skew_ms(headers, received_ms):
        is_its_boot = headers.get(protocol.BOOT_HEADER) == str(boot)
        kinds.append(("corrected", skew) if is_its_boot else ("wrong_clock", 0))
    return kinds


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
