"""The network's days. Dagster fixes partitions when it loads, so they read the settings here."""

import dagster as dg

from proofplay_dagster.settings import Settings

_settings = Settings.load()

TIMEZONE = _settings.timezone.key

# A partition a day, today's included. The 10-minute window is a column: as a partition it would
# pass Dagster's limit in two years.
days = dg.DailyPartitionsDefinition(
    start_date=_settings.first_day.isoformat(), timezone=TIMEZONE, end_offset=1
)
