"""The network's days. Dagster fixes partitions when it loads, so they read the settings here."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date, timedelta

import dagster as dg

from proofplay_dagster.days import between
from proofplay_dagster.settings import Settings

_settings = Settings.load()

TIMEZONE = _settings.timezone.key

# A partition a day, today's included. The 10-minute window is a column: as a partition it would
# pass Dagster's limit in two years.
days = dg.DailyPartitionsDefinition(
    start_date=_settings.first_day.isoformat(), timezone=TIMEZONE, end_offset=1
)

MAX_DAYS_A_RUN = 16  # A run takes seconds to start, and a late day's refresh a fifth of one.
# Where runs may go to several machines, short ones let a month spread over them.
BACKFILL = dg.BackfillPolicy.multi_run(4 if _settings.postgres_url else 31)

REFRESH_MINUTES = 10
REFRESH_CRON = f"*/{REFRESH_MINUTES} * * * *"

# For what is refreshed every 10 minutes, or more often.
FRESH = dg.FreshnessPolicy.time_window(fail_window=timedelta(hours=1), warn_window=timedelta(minutes=30))

# The tags by which Dagster's documentation gives a run its partitions.
KEY = "dagster/partition"
_FIRST, _LAST = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"


def in_runs(some: Iterable[date], most_days: int | None = None) -> Iterator[tuple[date, date]]:
    """The first and last day of runs that each take neighbours among these days, the latest first."""
    left, most_days = sorted(some), most_days or MAX_DAYS_A_RUN
    while left:
        first = last = left.pop()
        while left and (first - left[-1]).days == 1 and (last - left[-1]).days < most_days:
            first = left.pop()
        yield first, last


def tags(first: date, last: date) -> dict[str, str]:
    return {KEY: str(last)} if first == last else {_FIRST: str(first), _LAST: str(last)}


def range_of(run_tags: Mapping[str, str]) -> tuple[str, str]:
    """The first and last key of a run's partitions, both empty if it has none."""
    key = run_tags.get(KEY, "")
    return run_tags.get(_FIRST, key), run_tags.get(_LAST, key)


def of_run(run_tags: Mapping[str, str]) -> list[str]:
    """The keys of a run's days. Any other run has one key, which is empty if it has no partition."""
    first, last = range_of(run_tags)
    if first == last:
        return [first]
    if not days.has_partition_key(first):
        return [f"{first}/{last}"]
    return list(map(str, between(date.fromisoformat(first), date.fromisoformat(last))))
