"""The books: every line received is accepted, a duplicate or set aside, and every play is summarized."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import date

from proofplay_dagster import days
from proofplay_dagster.broker.connect import open_reader
from proofplay_dagster.pipeline.checks import retention
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.pipeline.importing.batches import Counts
from proofplay_dagster.pipeline.parsing.lines import RENUMBERED
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

SUMMARIES = ("daily_delivery", "order_windows", "screen_windows")


@dataclass(frozen=True)
class Books:
    counts: Counts
    problems: list[str]


def lines(warehouse: Warehouse, loaded: range) -> Books:
    """What the stage received in some loaded batches, against the rows that the tables really hold."""
    recorded = batches.counts(warehouse, loaded)
    found = warehouse.row(SQL["rows"], first=loaded.start, last=loaded.stop - 1, renumbered=RENUMBERED)
    counts = replace(recorded, **found)
    problems = [
        f"{where} {held:,} lines of batches {loaded.start} to {loaded.stop - 1}, but should hold {due:,}."
        for where, held, due in (
            ("plays and screen_events hold", counts.accepted, recorded.accepted),
            ("set_aside_lines holds", counts.set_aside, recorded.set_aside),
        )
        if held != due
    ]
    if (accounted := counts.accepted + counts.duplicates + counts.set_aside) != counts.received:
        problems.append(f"{counts.received:,} lines were received, but {accounted:,} are accounted for.")
    return Books(counts, problems)


@dataclass(frozen=True)
class Sums:
    """What each of a day's summaries adds up to: its airings, and their milliseconds."""

    batch: int = 0
    totals: Mapping[str, tuple[int, int]] = field(default_factory=lambda: dict.fromkeys(SUMMARIES, (0, 0)))


def sums(warehouse: Warehouse, day: date) -> Sums:
    rows = warehouse.rows(SQL["sums"], day=day)
    totals = {row["name"]: (row["airings"], row["ms"]) for row in rows}
    batch = max((row["batch"] for row in rows), default=0)
    return Sums(batch, {name: totals.get(name, (0, 0)) for name in SUMMARIES})


def summaries(warehouse: Warehouse, day: date, since: Sums | None = None) -> dict[str, str]:
    """Each summary of a day that differs from a plain recount of the lines it claims to count, and how.

    If the three agreed `since`, that is taken on trust, and only the lines of later batches are read.
    """
    since, now = since if since and len(set(since.totals.values())) == 1 else Sums(), sums(warehouse, day)
    start, end = days.start_ms(day, warehouse.zone), days.end_ms(day, warehouse.zone)
    new = warehouse.row(SQL["recount"], start_ms=start, end_ms=end, after=since.batch, batch=now.batch)
    due = {name: (airings + new["airings"], ms + new["ms"]) for name, (airings, ms) in since.totals.items()}
    return {
        name: f"{name} has {held[0]:,} airings and {held[1]:,} ms on {day}, but plays has "
        f"{due[name][0]:,} and {due[name][1]:,} ms. "
        f"Run `proofplay recalculate --from {day} --to {day}`."
        for name, held in now.totals.items()
        if held != due[name]
    }


def uploads(warehouse: Warehouse, stored: range) -> list[str]:
    """Broker offsets = raw uploads + recorded holes, in each of some batches."""
    problems = []
    first_kept = retention.first_kept_ms("raw_uploads", days.now_ms())
    for row in warehouse.rows(
        SQL["uploads"], first=stored.start, last=stored.stop - 1, first_kept_ms=first_kept
    ):
        if row["offsets"] > row["uploads"] + row["expired"]:  # It is less when a partition is read again.
            problems.append(
                f"Batch {row['batch']} passed {row['offsets']:,} offsets of the broker, but has "
                f"{row['uploads']:,} uploads and {row['expired']:,} recorded as expired."
            )
        if row["is_kept"] and row["held"] != row["uploads"]:
            problems.append(
                f"raw_uploads holds {row['held']:,} uploads of batch {row['batch']}, "
                f"but should hold {row['uploads']:,}."
            )
    return problems


def losses(warehouse: Warehouse) -> dict[str, int]:
    """What the broker is known to have lost. It is in the gap map, and does not unbalance the books."""
    return warehouse.row(SQL["losses"])


def dead_letters(warehouse: Warehouse) -> int:
    """The messages that the broker keeps apart. Their lines enter the books when they are replayed."""
    if not (url := warehouse.home.settings.broker_url):  # The local Kafka has none, and need not start.
        return 0
    with closing(open_reader(url)) as reader:
        return reader.troubles().dead_letters


def everything(warehouse: Warehouse) -> Books:
    """The books of every loaded batch and every summarized day."""
    loaded = range(1, batches.progress(warehouse).loaded + 1)
    books = lines(warehouse, loaded)
    problems = [*uploads(warehouse, loaded), *books.problems]
    for day in warehouse.query(SQL["summarized_days"])["day"].to_pylist():
        problems += summaries(warehouse, day).values()
    # A reprocessed line went through the stage twice, but was received once.
    twice = warehouse.value(SQL["reprocessed"], last=loaded.stop - 1)
    counts = books.counts
    return Books(
        replace(counts, received=counts.received - twice, set_aside=counts.set_aside - twice), problems
    )
