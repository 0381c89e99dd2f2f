"""How much of the open time was sold, and what each seller has delivered."""

from dataclasses import replace
from datetime import date, timedelta

from flask import Blueprint, Response, render_template, request

from proofplay_dagster import days
from proofplay_dagster.console import downloads, listing, params
from proofplay_dagster.console.state import console, view
from proofplay_dagster.reports import occupancy, sellers
from proofplay_dagster.rows import Row
from proofplay_verify.opening import WEEKDAYS

pages = Blueprint("sales", __name__)


@pages.get("/occupancy")
def occupied() -> str | Response:
    (first, last), by = params.period(), params.choice("by", ("city", "venue", "hour_of_week"))
    report = listing.fetch(view().books(last), occupancy.report, first, last, by, params.places())
    if by == "hour_of_week":
        listed, rows = report, params.page(_week(report.rows, first, last))
    else:
        freest = sorted(report.rows, key=lambda row: (row["paid_percent"] is None, row["paid_percent"]))
        listed = listing.searched(replace(report, rows=freest), *{by, "city"})
        rows = params.page(listed.rows)
    if "xlsx" in request.args:
        return downloads.report(listed, f"occupancy-{first}-{last}")
    return render_template(
        "occupancy.html", report=report, rows=rows, first=first, last=last, by=by, newest=view().newest_day
    )


@pages.get("/sellers")
def sold() -> str | Response:
    (first, last), seller = params.period(), request.args.get("seller")
    by = "seller" if seller is None else "order"
    report = listing.fetch(view().books(last), sellers.report, first, last, by, seller)
    report = replace(report, rows=sorted(report.rows, key=lambda row: -row["revenue"]))
    if "xlsx" in request.args:
        return downloads.report(report, f"sellers-{first}-{last}")
    return render_template(
        "sellers.html",
        report=report,
        rows=params.page(report.rows),
        first=first,
        last=last,
        seller=seller,
        newest=view().newest_day,
    )


def _week(rows: list[Row], first: date, last: date) -> list[tuple[str, list[Row | None]]]:
    """Each weekday's hours. None stands for one that the period lacks, or that has not come yet."""
    now = days.now(console().home.settings.timezone)
    begun = {
        (WEEKDAYS[day.weekday()], hour)
        for day in days.between(first, min(last, now.date(), first + timedelta(days=7)))
        for hour in range(24 if day < now.date() else now.hour + 1)
    }
    cells = {key: row for row in rows if (key := (row["weekday"], row["hour"])) in begun}
    return [(weekday, [cells.get((weekday, hour)) for hour in range(24)]) for weekday in WEEKDAYS]
