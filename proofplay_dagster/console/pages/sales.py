"""What is free to sell, and what each seller has delivered."""

from flask import Blueprint, Response, render_template, request

from proofplay_dagster.catalog.opening import WEEKDAYS
from proofplay_dagster.console import downloads, params
from proofplay_dagster.console.state import console, view
from proofplay_dagster.reports import occupancy, sellers

pages = Blueprint("sales", __name__)


@pages.get("/occupancy")
def occupied() -> str | Response:
    (first, last), by = params.period(), params.choice("by", ("city", "venue", "hour_of_week"))
    asked = (first, last, by, params.places())
    if "xlsx" in request.args:
        return downloads.report(occupancy.report(console().warehouse, *asked), f"occupancy-{by}")
    report = view().get(view().books(last), occupancy.report, *asked)
    if by == "hour_of_week":
        cells = {(row["weekday"], row["hour"]): row for row in report.rows}
        rows = params.page([(day, [cells.get((day, hour)) for hour in range(24)]) for day in WEEKDAYS])
    else:
        freest = sorted(report.rows, key=lambda row: (row["paid_percent"] is None, row["paid_percent"]))
        rows = params.page(params.matching(freest, by))
    return render_template(
        "occupancy.html", report=report, rows=rows, first=first, last=last, by=by, newest=view().newest_day
    )


@pages.get("/sellers")
def sold() -> str | Response:
    (first, last), seller = params.period(), request.args.get("seller")
    by = "seller" if seller is None else "order"
    if "xlsx" in request.args:
        return downloads.report(sellers.report(console().warehouse, first, last, by), "sellers")
    report = view().get(view().books(last), sellers.report, first, last, by)
    rows = sorted(
        (row for row in report.rows if seller in (None, row["seller"])), key=lambda row: -row["revenue"]
    )
    return render_template(
        "sellers.html",
        report=report,
        rows=params.page(rows),
        first=first,
        last=last,
        seller=seller,
        newest=view().newest_day,
    )
