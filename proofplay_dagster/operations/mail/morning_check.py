"""The morning check as an e-mail."""

from collections.abc import Iterator
from datetime import date, datetime

from proofplay_dagster.operations import news, status
from proofplay_dagster.operations.notifying import Notice
from proofplay_dagster.operations.recovery import set_aside
from proofplay_dagster.reports import pacing
from proofplay_dagster.translation.language import Language
from proofplay_dagster.translation.phrases import translated
from proofplay_dagster.warehouse.client import Warehouse

_IN_TROUBLE = ("not_started", "behind", "ended_short")


def compose(warehouse: Warehouse, day: date, language: str) -> Notice:
    """If the data is not up to date, the subject says so, and no list is called empty."""
    _ = news.language(warehouse, language)
    troubles = status.assess(warehouse.home).troubles
    title = _("Morning check, %(day)s", day=_.day(day))
    is_stale = any(trouble.holds_data_up for trouble in troubles)
    sections = [translated(trouble.text, _) for trouble in troubles]
    if is_stale:
        title = _("%(title)s: the data is not up to date", title=title)
        sections.append(_("The figures below may be out of date."))
    sections += _sections(warehouse, day, _, is_stale=is_stale)
    return Notice(title, "\n\n".join(sections))


def _sections(warehouse: Warehouse, day: date, _: Language, *, is_stale: bool) -> Iterator[str]:
    def section(heading: str, as_of: datetime | None, lines: list[str], count: int) -> str:
        if not as_of:
            return _("%(heading)s: not known.", heading=heading)
        heading = _("%(heading)s, as of %(time)s", heading=heading, time=_.instant(as_of))
        if count:
            return f"{heading}: {_.number(count)}.\n{news.listing(_, lines, count)}"
        if is_stale:
            return _("%(heading)s: none then, and not known now.", heading=heading)
        return _("%(heading)s: none.", heading=heading)

    headings = (_("Silent screens"), _("Screens that are online but air nothing"))
    for heading, idle in zip(headings, news.idle_screens(warehouse), strict=True):
        lines = [news.screen_line(_, screen) for screen in idle.screens[: news.LISTED]]
        yield section(heading, idle.heard_through, lines, len(idle.screens))

    paced = pacing.report(warehouse, day, day, "item")
    items = [row for row in paced.rows if row["status"] in _IN_TROUBLE]
    lines = [news.item_line(_, row) for row in items[: news.LISTED]]
    yield section(_("Items that need attention"), paced.standing.data_through, lines, len(items))

    if held := sum(row["lines"] for row in set_aside.totals(warehouse, set_aside.Choice())):
        yield _("Lines that are set aside: %(count)s.", count=_.number(held))
