"""`line_spans`: a small index of the accepted lines, by screen and hour."""

import numpy as np
import pyarrow as pa

from player_agent.protocol import AIRING_TYPES
from proofplay_dagster.days import HOUR_MS
from proofplay_dagster.pipeline.parsing.lines import changes, column, steps, timeline
from proofplay_dagster.pipeline.verdicts import clear_by, may_overlap
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

_NEVER_MS = 2**62


def summarize(
    lines: pa.Table, screens: pa.Array, start: str = "start_ms", *, with_holes: bool = False
) -> pa.Table:
    """The spans of lines that are in order of screen and start, with the `first_row` of each."""
    screen, boot, seq, start_ms = (column(lines, name) for name in ("screen", "boot", "seq", start))
    hour = (start_ms // HOUR_MS).astype(np.uint32)
    firsts = np.flatnonzero(changes(screen, hour, boot, *([] if with_holes else [steps(seq)])))
    return pa.table(
        {
            "first_row": firsts,
            "hour": hour[firsts],
            "screen_id": screens.take(screen[firsts]),
            "boot": boot[firsts],
            "first_seq": np.minimum.reduceat(seq, firsts),
            "last_seq": np.maximum.reduceat(seq, firsts),
            "first_start_ms": np.minimum.reduceat(start_ms, firsts),
            "last_start_ms": np.maximum.reduceat(start_ms, firsts),
        }
    )


def store(warehouse: Warehouse, batch: int, lines: pa.Table, screens: pa.Array, source: str) -> None:
    """Index a batch's new lines, which are in order of screen and start."""
    spans = summarize(lines, screens)
    firsts = column(spans, "first_row")
    is_airing = column(lines, "type") < len(AIRING_TYPES)
    start, duration = column(lines, "start_ms"), column(lines, "duration_ms")
    overlapping = np.zeros(len(start), np.bool_)
    overlapping[is_airing] = may_overlap(
        timeline(column(lines, "screen"), start)[is_airing], duration[is_airing]
    )
    for name, values in {
        "last_end_ms": np.maximum.reduceat(start + duration, firsts),
        "airings": np.add.reduceat(is_airing, firsts, dtype=np.uint32),
        "clear_by_ms": np.minimum.reduceat(np.where(is_airing, clear_by(start, duration), _NEVER_MS), firsts),
        "crowded": np.logical_or.reduceat(overlapping, firsts),
    }.items():
        spans = spans.append_column(name, pa.array(values))
    warehouse.execute(SQL["store"], tables={"new": spans}, batch=batch, source=source)
