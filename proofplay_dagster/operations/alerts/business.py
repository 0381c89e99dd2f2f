"""What is costing money now: screens that do not play, and orders that do not deliver."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

from proofplay_dagster import days
from proofplay_dagster.catalog import terms
from proofplay_dagster.home import Home
from proofplay_dagster.operations import news, status
from proofplay_dagster.operations.alerts.outbox import Alert
from proofplay_dagster.operations.alerts.rounds import CannotTell, Watch
from proofplay_dagster.pipeline.summaries import watermarks
from proofplay_dagster.reports import pacing
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.connect import open_warehouse

SQL = statements(__file__)

EVERY_SECONDS = 3600  # A look sends at most two messages of a kind, so this bounds how many come in a day.
BEHIND_PERCENT = 95  # An alert starts below this projection, and clears at 100, so that it cannot flap.


def for_home(home: Home) -> list[Watch]:
    return [Watch(look.__name__, partial(look, home), EVERY_SECONDS) for look in (screens, orders)]


def screens(home: Home) -> Iterator[Alert]:
    with _up_to_date(home) as warehouse:
        silent, dark = news.idle_screens(warehouse)
        english = news.language(warehouse, "en")
    threshold = timedelta(minutes=home.settings.alert_screen_minutes)
    for kind, idle in (("screen_silent", silent), ("screen_dark", dark)):
        for screen in idle.screens:
            line = news.screen_line(english, screen)
            yield Alert(kind, screen.screen_id, line, starts=screen.open_time >= threshold)
    for screen in silent.screens:  # A dark screen that falls silent has not come back.
        yield Alert("screen_dark", screen.screen_id, "", starts=False)


def orders(home: Home) -> Iterator[Alert]:
    today = days.today(home.settings.timezone)
    yesterday = today - timedelta(days=1)
    with _up_to_date(home) as warehouse:
        recent = [day for day in watermarks.stale_days(warehouse) if day >= yesterday]
        version = terms.current_version(warehouse)
        if warehouse.value(SQL["days_on_older_terms"], days=recent, version=version):
            raise CannotTell("The summaries do not follow the last change of the catalogue yet.")
        items = pacing.report(warehouse, today, today, "item").rows
        has_unstarted = any(row["status"] == "not_started" for row in items)
        day_before = pacing.report(warehouse, yesterday, yesterday, "item").rows if has_unstarted else []
        wrong = warehouse.rows(SQL["wrong_creatives"], since=yesterday)
        english = news.language(warehouse, "en")

    missed_a_day = {(row["order_id"], row["item"]) for row in day_before if row["status"] == "not_started"}
    for row in items:
        subject = f"{row['order_id']}/{row['item']}"
        if row["status"] == "not_started" and (row["order_id"], row["item"]) in missed_a_day:
            yield Alert("order_not_started", subject, news.item_line(english, row))
        elif row["status"] == "behind":
            is_far = row["projected_percent"] < BEHIND_PERCENT
            yield Alert("order_behind", subject, news.item_line(english, row), starts=is_far)
    for row in wrong:
        text = f"{row['order_id']}: {row['total']:,} airings since {yesterday}, most of {row['commonest']}."
        yield Alert("wrong_creative", row["order_id"], text)


@contextmanager
def _up_to_date(home: Home) -> Iterator[Warehouse]:
    """While uploads are held up on our side, a healthy screen looks silent and an order looks behind."""
    for trouble in status.assess(home).troubles:
        if trouble.holds_data_up:
            raise CannotTell(trouble.text)
    with open_warehouse(home) as warehouse:
        yield warehouse
