"""Which lines of a batch have been counted before.

Two lines can only match if they share a screen and either a start or a boot and seq. `line_spans`
says where that is possible, so for most screens nothing else is read, however long the history.
"""

from concurrent.futures import ThreadPoolExecutor
from enum import IntEnum
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proofplay_dagster.days import DAY_MS
from proofplay_dagster.pipeline import voids
from proofplay_dagster.pipeline.importing import spans
from proofplay_dagster.pipeline.parsing.formats.rows import LEGACY
from proofplay_dagster.pipeline.parsing.lines import RENUMBERED, array, arrival, changes, column
from proofplay_dagster.pipeline.parsing.parser import Parsed
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = voids.filled(statements(__file__), is_forgotten=voids.is_voided(which=voids.FORGETTING))

CONFLICT_WINDOW_MS = 28 * DAY_MS  # A UUID is stored for a month, and this is the shortest.

_IDENTITY = ("screen", "sent_ms", "boot", "seq")
_EARLIER = pa.schema(
    {
        "screen": pa.int32(),
        "sent_ms": pa.int64(),
        "boot": pa.uint64(),
        "seq": pa.uint64(),
        "uuid": pa.binary(16),
        "received_ms": pa.int64(),
        "renumbered": pa.bool_(),
    }
)


class Fate(IntEnum):
    NEW = 0
    DUPLICATE = 1
    RENUMBERED = 2  # A duplicate by its UUID and start, under another boot or seq.
    CONFLICT = 3


def fates(warehouse: Warehouse, batch: int, lines: pa.Table, parsed: Parsed) -> NDArray[np.uint8]:
    """The fate of each of the batch's lines, which are in order of screen and start."""
    result = np.zeros(lines.num_rows, np.uint8)
    if not lines.num_rows:
        return result
    received = column(parsed.uploads, "received_ms")
    is_suspect = np.zeros(len(parsed.screens), np.bool_)
    with ThreadPoolExecutor(1) as meanwhile:
        repeating = meanwhile.submit(_screens_with_repeats, lines)
        earlier = _earlier_lines(warehouse, batch, lines, parsed, int(received.min()))
    is_suspect[column(earlier, "screen")] = is_suspect[repeating.result()] = True
    rows = np.flatnonzero(is_suspect[column(lines, "screen")])
    suspects = lines.select(["upload", "line_number", *_IDENTITY, "uuid"]).take(rows)
    order = np.argsort(arrival(suspects), kind="stable")
    suspects = suspects.take(order)
    suspects = suspects.append_column("received_ms", pa.array(received[column(suspects, "upload")]))
    suspects = suspects.append_column("renumbered", pa.repeat(False, len(rows)))

    both = pa.concat_tables([earlier, suspects.select(earlier.column_names).cast(earlier.schema)])
    result[rows[order]] = _decide(both.combine_chunks(), earlier.num_rows)[earlier.num_rows :]
    return result


def uncounted(warehouse: Warehouse, batch: int, held: pa.Table, parsed: Parsed) -> pa.Table:
    """Those held lines whose identity no earlier batch has accepted. The others are duplicates."""
    if not held.num_rows:
        return held
    earlier = _earlier_lines(warehouse, batch, held, parsed, int(column(parsed.uploads, "received_ms").min()))
    places = held.select(["upload", "line_number", "hold", *_IDENTITY])
    return places.join(earlier.select(_IDENTITY), list(_IDENTITY), join_type="left anti")


def _earlier_lines(
    warehouse: Warehouse, batch: int, lines: pa.Table, parsed: Parsed, received_ms: int
) -> pa.Table:
    """Every line of an earlier batch that one of these could match, and possibly others.

    The legacy format has whole seconds. So that an export to it cannot come back as new lines, its
    rows also match a line of their screen, boot and seq that starts within their second.
    """
    screens, is_legacy = parsed.screens, parsed.source == LEGACY
    # A correction may be younger than a line's first copy, which then stands at its start as sent.
    moved = lines.filter(column(lines, "sent_ms") != column(lines, "start_ms"))
    probes = pa.concat_tables(
        spans.summarize(some, screens, start, with_holes=True)
        for some, start in ((lines, "start_ms"), (moved, "sent_ms"))
    )
    # Or the first copy was corrected, under this boot or another, and this one is not, or by another offset.
    shifted = warehouse.query(SQL["shifted"], tables={"probes": probes}, batch=batch)
    probes = pa.concat_tables([probes.select(shifted.column_names), shifted], promote_options="default")
    if is_legacy:
        last = pc.add(probes["last_start_ms"], 999)
        probes = probes.drop_columns("last_start_ms").append_column("last_start_ms", last)
    cells = warehouse.query(
        SQL["cells"], tables={"probes": probes}, batch=batch, since_ms=received_ms - CONFLICT_WINDOW_MS
    )

    def lines_in(table: str, cells: pa.Table) -> pa.Table:
        values: dict[str, Any] = {"table": table, "batch": batch, "renumbered": RENUMBERED}
        return warehouse.query(SQL["lines"], tables={"cells": cells}, **values)

    if not cells.num_rows:
        return _EARLIER.empty_table()
    parts = [lines_in("stage", cells)]
    older = cells.filter(pc.invert(pc.is_in(cells["batch"], pc.unique(parts[0]["batch"]))))
    if older.num_rows:  # Their batches have left the stage.
        parts += [lines_in("plays", older), lines_in("screen_events", older)]
    earlier = pa.concat_tables(parts)
    if is_legacy:
        cut = earlier.filter(pc.field("sent_ms") != pc.field("legacy_ms"))
        cut = cut.set_column(cut.column_names.index("sent_ms"), cut.field("sent_ms"), cut["legacy_ms"])
        earlier = pa.concat_tables([earlier, cut])
    screen = pc.index_in(earlier["screen_id"], screens)
    return earlier.append_column("screen", screen).select(_EARLIER.names).cast(_EARLIER)


def _uuid_hashes(lines: pa.Table) -> NDArray[np.uint64]:
    """Equal for lines of one screen and UUID, and hardly ever otherwise."""
    uuids = array(lines, "uuid")
    halves = np.frombuffer(uuids.buffers()[1], np.uint64, 2 * len(uuids), 16 * uuids.offset)
    hashes: NDArray[np.uint64] = halves[::2] * 0x9E3779B97F4A7C15 + halves[1::2]
    return hashes + column(lines, "screen").astype(np.uint64) * 0xBF58476D1CE4E5B9


def _screens_with_repeats(lines: pa.Table) -> NDArray[np.int32]:
    """The screens that have a start or a UUID twice among these lines."""
    screen = column(lines, "screen")
    hashes = _uuid_hashes(lines)
    ordered = np.sort(hashes)
    repeats = ~changes(screen, column(lines, "start_ms")) | _among(hashes, ordered[~changes(ordered)])
    return screen[repeats]


def _among(values: NDArray[Any], wanted: NDArray[Any]) -> NDArray[np.bool_]:
    is_among: NDArray[np.bool_] = pc.is_in(values, pa.array(wanted)).to_numpy(zero_copy_only=False)
    return is_among


def _decide(lines: pa.Table, settled: int) -> NDArray[np.uint8]:
    """The fates of lines in order of arrival, of which the first `settled` are already stored."""
    result = np.zeros(lines.num_rows, np.uint8)
    if not lines.num_rows:
        return result
    order = pc.sort_indices(lines, [(name, "ascending") for name in _IDENTITY]).to_numpy()  # Stable.
    is_first = changes(*(column(lines, name)[order] for name in _IDENTITY))
    result[order[~is_first]] = Fate.DUPLICATE

    # That settles it, except where an arriving UUID stands on lines of different identities.
    identity = np.empty(lines.num_rows, np.int64)
    identity[order] = np.cumsum(is_first)
    hashes = _uuid_hashes(lines)
    by_uuid = np.argsort(hashes)
    shared = hashes[by_uuid][~changes(hashes[by_uuid]) & changes(identity[by_uuid])]
    tangled = _among(hashes, shared[_among(shared, hashes[settled:])])
    rows = np.flatnonzero(_among(identity, identity[tangled]))
    for screen_rows in _by_screen(rows, column(lines, "screen")):
        result[screen_rows] = _decide_in_turn(lines.take(screen_rows), int(screen_rows.searchsorted(settled)))
    return result


def _by_screen(rows: NDArray[np.intp], screen: NDArray[np.int32]) -> list[NDArray[np.intp]]:
    rows = rows[np.argsort(screen[rows], kind="stable")]
    return np.split(rows, np.flatnonzero(changes(screen[rows])))[1:]


def _decide_in_turn(lines: pa.Table, settled: int) -> list[Fate]:
    """One screen's lines, one at a time: whether a line stands depends on which stood before it."""
    identities: set[tuple[int, int, int]] = set()
    starts: set[tuple[bytes, int]] = set()
    numbers: dict[tuple[bytes, int, int], int] = {}
    result = []
    names = ("boot", "seq", "sent_ms", "uuid", "received_ms", "renumbered")
    for row, line in enumerate(zip(*(lines[name].to_pylist() for name in names), strict=True)):
        boot, seq, start, uuid, received, renumbered = line
        if row < settled:
            fate = Fate.RENUMBERED if renumbered else Fate.NEW
        elif (boot, seq, start) in identities:
            fate = Fate.DUPLICATE
        elif (uuid, start) in starts:
            fate = Fate.RENUMBERED
        elif received <= numbers.get((uuid, boot, seq), -1):
            fate = Fate.CONFLICT
        else:
            fate = Fate.NEW
        if fate in (Fate.NEW, Fate.RENUMBERED):
            identities.add((boot, seq, start))
        if fate == Fate.NEW:
            starts.add((uuid, start))
            numbers[uuid, boot, seq] = max(received + CONFLICT_WINDOW_MS, numbers.get((uuid, boot, seq), 0))
        result.append(fate)
    return result
