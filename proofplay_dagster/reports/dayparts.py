"""An item's daypart in words, for pages and PDFs."""

from itertools import groupby

from proofplay_dagster.translation import labels
from proofplay_dagster.translation.language import Language
from proofplay_verify.opening import ALWAYS, WEEKDAYS, Daypart

_TO = "\N{EN DASH}"


def described(hours: Daypart, language: Language) -> str:
    """The weekdays and the hours, each left out if it is all of them."""
    runs = groupby(enumerate(WEEKDAYS), lambda weekday: hours.weekdays >> weekday[0] & 1)
    names = [[labels.label(language, name) for _, name in run] for is_on, run in runs if is_on]
    weekdays = ", ".join(_TO.join(dict.fromkeys((run[0], run[-1]))) for run in names)
    times = _TO.join(f"{second // 3600:02}:{second // 60 % 60:02}" for second in hours[1:])
    return f"{weekdays * (hours.weekdays != ALWAYS.weekdays)} {times * (hours[1:] != ALWAYS[1:])}".strip()
