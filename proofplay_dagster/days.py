"""The clock, beside the network's days and instants, which `verify` shares."""

from datetime import date, datetime, tzinfo
from time import time_ns
from zoneinfo import ZoneInfo

from proofplay_verify.days import DAY_MS as DAY_MS
from proofplay_verify.days import HOUR_MS as HOUR_MS
from proofplay_verify.days import between as between
from proofplay_verify.days import bounds as bounds
from proofplay_verify.days import end_ms as end_ms
from proofplay_verify.days import instant as instant
from proofplay_verify.days import local_ms as local_ms
from proofplay_verify.days import start_ms as start_ms


def now_ms() -> int:
    return time_ns() // 1_000_000


def now(zone: tzinfo) -> datetime:
    return instant(now_ms(), zone)


def today(zone: ZoneInfo) -> date:
    return now(zone).date()
