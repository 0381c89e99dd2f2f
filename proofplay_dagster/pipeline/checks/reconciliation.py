"""The books: every line received is accepted, a duplicate or set aside, and every play is summarized."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import chain

from proofplay_dagster import days
from proofplay_dagster.local import services
from proofplay_dagster.pipeline.checks import checksums, findings, retention
from proofplay_dagster.pipeline.checks.findings import Finding
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.pipeline.importing.batches import Counts
from proofplay_dagster.pipeline.parsing.lines import RENUMBERED
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse

SQL = statements(__file__)

OFFSETS_CHECK = "raw_uploads:offsets_reconcile"
LINES_CHECK = "plays:lines_reconcile"
SUMMARIES = ("daily_delivery", "order_windows", "screen_windows")
SUMMARY_CHECKS = {name: f"{name}:equals_recount" for name in SUMMARIES}
CHECKS = (OFFSETS_CHECK, LINES_CHECK, *SUMMARY_CHECKS.values())

_RESTORE = "Restore a backup."


@dataclass(frozen=True)
class Balance:
    counts: Counts
    problems: list[str]


@dataclass(frozen=True)
class Sums:
    """What each of a day's summaries adds up to: its airings, and their milliseconds."""

    batch: int = 0
    totals: Mapping[str, tuple[int, int]] = field(default_factory=lambda: dict.fromkeys(SUMMARIES, (0, 0)))


def everything(warehouse: Warehouse, *, quick: bool = False) -> Balance:
    """Check every loaded batch and every day, and record what is wrong and what has been mended.

    A `quick` check finds the same damage, but reads only the parts of the tables that no check has read
    yet. The full one reads every line again, and so also finds a disk that has gone bad.
    """
    rechecked = findings.standing(warehouse, CHECKS)
    if quick:
        loaded, suspects = checksums.suspect_days(warehouse)
        of_lines = checksums.periods(warehouse, [row["day"] for row in suspects if not row["is_summary"]])
        of_summaries = checksums.periods(warehouse, [row["day"] for row in suspects if row["is_summary"]])
    else:
        loaded = checksums.record_new(warehouse)
        of_lines = of_summaries = checksums.periods(warehouse, checksums.days_with_lines(warehouse))

    every_batch = range(1, loaded + 1)
    failed = _of_batches(OFFSETS_CHECK, every_batch, uploads(warehouse, every_batch))
    recorded, surplus = batches.counts(warehouse, every_batch), 0
    for period in of_lines:
        due, held = checksums.recorded(warehouse, period, loaded), checksums.held(warehouse, period, loaded)
        for day in [day for day in period if held[day] != due[day]]:
            due_lines, held_lines = checksums.count(*due[day].values()), checksums.count(*held[day].values())
            failed.append(Finding(LINES_CHECK, str(day), _damage(day, due_lines, held_lines)))
            surplus += held_lines - due_lines
    counts = replace(recorded, set_aside=warehouse.value(SQL["set_aside"], first=1, last=loaded))
    failed += _of_batches(LINES_CHECK, every_batch, _miscounts(every_batch, recorded, counts))
    for period in of_summaries:
        failed += summaries(warehouse, *period)
    findings.record(warehouse, failed, rechecked)

    twice = warehouse.value(SQL["reprocessed"], last=loaded)  # Staged twice, but received once.
    counts = Counts(
        counts.received - twice, counts.accepted + surplus, counts.duplicates, counts.set_aside - twice
    )
    return Balance(counts, [finding.problem for finding in failed])


def check_stored(warehouse: Warehouse, stored: range) -> None:
    """Record whether some new batches hold every upload that they took from the broker."""
    if stored:
        findings.record(warehouse, _of_batches(OFFSETS_CHECK, stored, uploads(warehouse, stored)))


def check_loaded(warehouse: Warehouse, loaded: range) -> None:
    """Record whether the tables hold as many rows as some new batches had lines."""
    if loaded:
        findings.record(warehouse, _of_batches(LINES_CHECK, loaded, lines(warehouse, loaded).problems))


def check_days(warehouse: Warehouse, since: Mapping[date, Sums]) -> None:
    """Record whether some days' summaries equal a recount. A day that failed before is recounted whole."""
    subjects = {str(day): day for day in since}
    earlier = [
        each for each in findings.standing(warehouse, SUMMARY_CHECKS.values()) if each.subject in subjects
    ]
    untrusted = {subjects[finding.subject]: Sums() for finding in earlier}
    findings.record(warehouse, _differences(warehouse, {**since, **untrusted}), earlier)


def check_day(warehouse: Warehouse, day: date) -> None:
    """Record whether a day's summaries equal a recount of all its lines."""
    check_days(warehouse, {day: Sums()})


def _of_batches(check: str, numbers: range, problems: list[str]) -> list[Finding]:
    return findings.as_one(check, f"batches {numbers.start} to {numbers.stop - 1}", problems)


def _damage(day: date, due: int, held: int) -> str:
    how = f"{held:,} lines of {day}, but {due:,} were loaded"
    if held == due:
        how = f"lines of {day} that have changed since they were loaded"
    return f"plays and screen_events hold {how}. {_rebuild(day)}"


def _rebuild(day: date) -> str:
    return f"Backfill that day, or run `proofplay recalculate --from {day} --to {day}`."


def lines(warehouse: Warehouse, loaded: range) -> Balance:
    """What the stage received in some loaded batches, against the number of rows that the tables hold."""
    recorded, bounds = batches.counts(warehouse, loaded), {"first": loaded.start, "last": loaded.stop - 1}
    counts = replace(
        recorded,
        accepted=warehouse.value(SQL["accepted"], renumbered=RENUMBERED, **bounds),
        set_aside=warehouse.value(SQL["set_aside"], **bounds),
    )
    return Balance(counts, _miscounts(loaded, recorded, counts))


def _miscounts(loaded: range, recorded: Counts, held: Counts) -> list[str]:
    problems = [
        f"{where} {count:,} lines of batches {loaded.start} to {loaded.stop - 1}, but should hold {due:,}."
        for where, count, due in (
            ("plays and screen_events hold", held.accepted, recorded.accepted),
            ("set_aside_lines holds", held.set_aside, recorded.set_aside),
        )
        if count != due
    ]
    if (accounted := held.accepted + held.duplicates + held.set_aside) != held.received:
        problems.append(f"{held.received:,} lines were received, but {accounted:,} are accounted for.")
    advice = "`proofplay reconcile --quick` names the days to rebuild."
    return [*problems, advice if held.accepted != recorded.accepted else _RESTORE] if problems else []


def sums(warehouse: Warehouse, period: Collection[date]) -> dict[date, Sums]:
    by_day = dict.fromkeys(period, Sums())
    for row in warehouse.rows(SQL["sums"], days=list(period)):
        day, total = (
            row["day"],
            {row["name"]: (row["airings"], row["ms"])} if row["name"] in SUMMARIES else {},
        )
        by_day[day] = Sums(max(by_day[day].batch, row["batch"]), {**by_day[day].totals, **total})
    return by_day


def summaries(warehouse: Warehouse, *period: date) -> list[Finding]:
    """Each summary of some days that differs from a plain recount of the lines that it claims to count."""
    return _differences(warehouse, dict.fromkeys(period, Sums()))


def _differences(warehouse: Warehouse, since: Mapping[date, Sums]) -> list[Finding]:
    """Where a day's three summaries agreed `since`, that is trusted, and only later batches are read."""
    since = {day: then if len(set(then.totals.values())) == 1 else Sums() for day, then in since.items()}
    now, alike, failed = sums(warehouse, since), defaultdict(list), []
    for day in since:
        alike[since[day].batch, now[day].batch].append(day)
    for (after, batch), period in alike.items():
        for day, (new_airings, new_ms) in _recount(warehouse, period, after, batch).items():
            airings, ms = since[day].totals[SUMMARIES[0]]
            due = airings + new_airings, ms + new_ms
            failed += [
                Finding(
                    SUMMARY_CHECKS[name],
                    str(day),
                    f"{name} has {held[0]:,} airings and {held[1]:,} ms on {day}, but plays has "
                    f"{due[0]:,} and {due[1]:,} ms. {_rebuild(day)}",
                )
                for name, held in now[day].totals.items()
                if held != due
            ]
    return failed


def _recount(warehouse: Warehouse, period: list[date], after: int, batch: int) -> dict[date, tuple[int, int]]:
    """Each day's airings in some batches, and their milliseconds."""
    bounds = {day: (days.start_ms(day, warehouse.zone), days.end_ms(day, warehouse.zone)) for day in period}
    hours = [
        hour
        for start, end in bounds.values()
        for hour in range(start // days.HOUR_MS, end // days.HOUR_MS + 1)
    ]
    edges = sorted({0, *chain(*bounds.values())})
    rows = warehouse.rows(SQL["recount"], after=after, batch=batch, hours=hours, edges_ms=edges)
    by_start = {row["start_ms"]: (row["airings"], row["ms"]) for row in rows}
    return {day: by_start.get(start, (0, 0)) for day, (start, _) in bounds.items()}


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
    return [*problems, _RESTORE] if problems else []


def airings_by_verdict(warehouse: Warehouse) -> dict[str, int]:
    """The summarized airings: `billable`, each unbilled reason, and `voided`."""
    return {row["verdict"]: row["airings"] for row in warehouse.rows(SQL["verdicts"])}


def dismissed(warehouse: Warehouse) -> int:
    """How many of the set-aside lines have been dismissed."""
    return int(warehouse.value(SQL["dismissed"]))


def losses(warehouse: Warehouse) -> dict[str, int]:
    """What the broker is known to have lost. It is in the gap map, and does not unbalance the books."""
    return warehouse.row(SQL["losses"])


def dead_letters(warehouse: Warehouse) -> int:
    """The messages that the broker keeps apart. Their lines enter the books when they are replayed."""
    if not warehouse.home.settings.broker_url:  # The local Kafka has none, and need not start.
        return 0
    with services.broker_reader(warehouse.home) as reader:
        return reader.troubles().dead_letters
