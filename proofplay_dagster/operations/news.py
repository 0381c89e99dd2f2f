"""The screens and orders that need attention, in the words that alerts and the morning check share."""

from collections.abc import Sequence
from datetime import timedelta

from proofplay_dagster import days
from proofplay_dagster.catalog import terms
from proofplay_dagster.gaps import entries, overview
from proofplay_dagster.gaps.overview import Silences, SilentScreen
from proofplay_dagster.rows import Row
from proofplay_dagster.translation import labels
from proofplay_dagster.translation.language import Language
from proofplay_dagster.warehouse.client import Warehouse

LISTED = 10  # A message names so many, and counts the rest.


def language(warehouse: Warehouse, code: str) -> Language:
    """With the network's currency."""
    return Language(code, terms.network(warehouse, terms.current_version(warehouse)).currency)


def idle_screens(warehouse: Warehouse) -> tuple[Silences, Silences]:
    """The silent screens and the dark ones. It looks back a week, so that a closed venue hides none."""
    heard_ms = entries.load_watermark(warehouse).heard_ms or days.now_ms()
    first = days.instant(heard_ms, warehouse.zone).date() - timedelta(days=6)
    return overview.silent_screens(warehouse, first), overview.dark_screens(warehouse, first)


def screen_line(_: Language, screen: SilentScreen) -> str:
    place = ", ".join(filter(None, (screen.venue, screen.city)))
    return _(
        "%(screen)s: since %(since)s, about %(money)s at stake in the last 7 days.",
        screen=f"{screen.screen_id} ({place})" if place else screen.screen_id,
        since=_.instant(screen.since),
        money=_.money(screen.estimated_money),
    )


def item_line(_: Language, row: Row) -> str:
    """`row` is one of the pacing report by item."""
    item = _(
        "%(order)s, item %(item)s (%(advertiser)s), %(flight)s: %(status)s.",
        order=row["order_id"],
        item=row["item"],
        advertiser=row["advertiser"],
        flight=_.period(row["starts_on"], row["ends_on"]),
        status=labels.label(_, row["status"]),
    )
    if row["status"] != "behind":
        return item
    outlook = _("At this rate it will reach %(percent)s.", percent=_.percent(row["projected_percent"]))
    return f"{item} {outlook}"


def listing(_: Language, lines: Sequence[str], count: int) -> str:
    """The first lines of a list of `count`."""
    more = [_("and %(count)s more", count=_.number(count - LISTED))] if count > LISTED else []
    return "\n".join(f"- {' '.join(line.split())}" for line in [*lines[:LISTED], *more])
