"""Rebuilding the main tables from `raw_uploads`.

A batch is read again as it was read the first time, and only the lines that the main tables lack
are put back, under that same batch number. So nothing counts twice, and no invoice sees a change.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np

from proofplay_dagster import days
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.checks import reconciliation, retention
from proofplay_dagster.pipeline.importing import batches, clocks, main_tables, raw, stage
from proofplay_dagster.pipeline.parsing import parser
from proofplay_dagster.pipeline.parsing.lines import arrival
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.pipeline.summaries import summarizing
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

_ANY_DAY = date(1970, 1, 2)  # The first day may have moved since. What it set aside is on record.


@dataclass
class Replayed:
    batches: int = 0
    lines: int = 0  # That those batches had accepted.
    restored: int = 0  # Of them.


def check_retained(warehouse: Warehouse, day: date) -> None:
    first_kept_ms = retention.first_kept_ms("raw_uploads", days.now_ms())
    if days.start_ms(day, warehouse.zone) < first_kept_ms:
        raise ProofplayError(
            f"The uploads received on {day} are past the {retention.KEPT_DAYS['raw_uploads']} days for which "
            "raw uploads are kept, so they cannot be replayed. Restore a copy of the home instead."
        )


def day_of_receipt(warehouse: Warehouse, day: date, watch: Stopwatch) -> Replayed:
    """Replay the loaded batches that hold uploads received on a network day, and what follows from them."""
    check_retained(warehouse, day)
    start, end = days.start_ms(day, warehouse.zone), days.end_ms(day, warehouse.zone)
    replayed = Replayed()
    mended: dict[date, bool] = {}  # By day of airing.
    for row in warehouse.rows(SQL["batches"], start_ms=start, end_ms=end):
        with warehouse.exclusive_writer(
            batches.WRITER
        ) as writer:  # For each batch, so that the import goes on.
            missing = row["lines"] - writer.value(SQL["held"], batch=row["batch"])
            if missing > 0:
                _restore(writer, row["batch"], row["lines"], watch)
                replayed.restored += missing
        mended |= {each: missing > 0 or mended.get(each, False) for each in row["days"]}
        replayed.batches += 1
        replayed.lines += row["lines"]
    for each, was_mended in sorted(mended.items()):
        # The recount covers a replay that was killed before it came this far.
        if was_mended or reconciliation.summaries(warehouse, each):
            summarizing.recalculate(warehouse, each, watch)
    return replayed


def _restore(warehouse: Warehouse, batch: int, expected: int, watch: Stopwatch) -> None:
    uploads = raw.read(warehouse, batch)
    if uploads.num_rows != warehouse.value(SQL["uploads"], batch=batch):
        raise ProofplayError(
            f"raw_uploads no longer has all of batch {batch}. Restore a copy of the home instead."
        )
    with watch.timing("parse"):
        parsed = parser.parse(uploads)
    lines, _ = clocks.settle(warehouse, batch, parsed, clocks.ranges_of(parsed), _ANY_DAY)
    lines = lines.filter(~np.isin(arrival(lines), arrival(warehouse.query(SQL["set_aside"], batch=batch))))
    lines, _ = stage.new_lines(warehouse, batch, lines, parsed, watch)
    if lines.num_rows != expected:
        raise ProofplayError(
            f"Batch {batch} now gives {lines.num_rows:,} new lines and not {expected:,}, so earlier lines "
            "that it repeats are missing too. Replay the earlier days first. Nothing of it was changed."
        )
    with watch.timing("insert"):
        warehouse.execute(SQL["unstage"], batch=batch)
        stage.store(warehouse, batch, lines, parsed)
        main_tables.load(warehouse, batch)
