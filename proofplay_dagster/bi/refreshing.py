"""Bringing days of the views up to the summaries, the catalogue and the gap map."""

from collections.abc import Callable, Sequence
from datetime import date, timedelta

from proofplay_dagster import days
from proofplay_dagster.bi import airings, delivery, gaps, marks, views
from proofplay_dagster.bi.marks import State
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.warehouse.client import Warehouse

Tell = Callable[[str], None]

_REFRESH = {"airings": airings.refresh, "delivery": delivery.refresh, "gaps": gaps.refresh}


class Overdue(ProofplayError):
    """Some days were left out, since their summaries are far behind."""


def all_days(warehouse: Warehouse) -> list[date]:
    """Tomorrow too, so that the views have it at midnight."""
    return days.between(warehouse.home.settings.first_day, days.today(warehouse.zone) + timedelta(days=1))


def prepare(warehouse: Warehouse) -> State:
    views.install(warehouse)
    return marks.state(warehouse)


def refresh(
    warehouse: Warehouse,
    view: str,
    period: Sequence[date],
    tell: Tell = lambda _: None,
    state: State | None = None,
) -> int:
    """Check some days of a view, and write those that have changed. Returns how many those were.

    A caller that has just used `prepare` can pass on its `state`.
    """
    state, asked = state or prepare(warehouse), set(period)
    if view == "delivery" and warehouse.home.settings.refreshes_bi:
        # A late play can move the day on which a cap is reached. Publish both days together, so that
        # clients that connect to the server itself never count that money twice.
        period = sorted({*period, *marks.load(warehouse, view)})
    overdue = sorted(state.overdue) if view != "gaps" else []
    if view == "delivery" and overdue:  # A cap carries them into every later day.
        left_out = [day for day in period if day >= overdue[0]]
    else:
        left_out = [day for day in period if day in overdue]
    written = _REFRESH[view](warehouse, [day for day in period if day not in left_out], tell)
    if left_out := [day for day in left_out if day in asked]:
        raise Overdue(
            f"The view {view} cannot show {left_out[0]}, because the summaries of "
            f"{overdue[0] if view == 'delivery' else left_out[0]} have waited over an hour for a refresh. "
            "Run `proofplay sync`."
        )
    return written


def refresh_all(warehouse: Warehouse, tell: Tell = lambda _: None) -> dict[str, int]:
    """Every day of every view. One whose summaries are behind does not hold up the others."""
    written, failures, state = {}, [], prepare(warehouse)
    for view in reversed(views.BY_DAY):
        try:
            written[view] = refresh(warehouse, view, all_days(warehouse), tell, state)
        except Overdue as failure:
            failures.append(failure)
    if failures:
        raise failures[0]
    return written
