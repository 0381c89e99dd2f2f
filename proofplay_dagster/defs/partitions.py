"""The network's days. Dagster fixes partitions when it loads, so they read the settings here."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date

import dagster as dg
from dagster._core.storage import tags as names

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


def in_runs(some: Iterable[date]) -> Iterator[dict[str, str]]:
    """The tags of runs that each take neighbours among these days, the latest first."""
    left = sorted(some)
    while left:
        first = last = left.pop()
        while left and (first - left[-1]).days == 1 and (last - left[-1]).days < MAX_DAYS_A_RUN:
            first = left.pop()
        if first == last:
            yield {names.PARTITION_NAME_TAG: str(last)}
        else:
            yield {
                names.ASSET_PARTITION_RANGE_START_TAG: str(first),
                names.ASSET_PARTITION_RANGE_END_TAG: str(last),
            }


def of_run(tags: Mapping[str, str]) -> list[str]:
    """The keys of a run's partitions, or one empty key if it has none."""
    if names.ASSET_PARTITION_RANGE_START_TAG not in tags:
        return [tags.get(names.PARTITION_NAME_TAG, "")]
    first, last = tags[names.ASSET_PARTITION_RANGE_START_TAG], tags[names.ASSET_PARTITION_RANGE_END_TAG]
    if not days.has_partition_key(first):  # Of months.
        return [f"{first}/{last}"]
    return list(map(str, between(date.fromisoformat(first), date.fromisoformat(last))))
