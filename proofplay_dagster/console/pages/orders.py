"""Orders: their pace, their proof, and the way from a day to its plays."""

from collections import defaultdict
from datetime import date, timedelta
from typing import Any

from flask import Blueprint, Response, flash, g, redirect, render_template, url_for
from flask.typing import ResponseReturnValue

from proofplay_dagster.billing import closes
from proofplay_dagster.billing.months import Month
from proofplay_dagster.catalog import terms
from proofplay_dagster.catalog.places import Places
from proofplay_dagster.console import charts, downloads, heat, links, params
from proofplay_dagster.console.language import _
from proofplay_dagster.console.pages.gaps import TIMELINE_CELL_MS, page_of_lines
from proofplay_dagster.console.query_cache import Pending
from proofplay_dagster.console.state import console, today, view
from proofplay_dagster.pipeline.summaries import watermarks
from proofplay_dagster.reports import lines, pacing, proof_sources
from proofplay_dagster.reports.airings import COUNTS, UNBILLED
from proofplay_dagster.reports.report import summed
from proofplay_dagster.rows import Row

pages = Blueprint("orders", __name__)


@pages.get("/orders")
def every() -> str:
    """Those in flight, by their pace, and then the rest."""
    own = view()
    if not (dated := own.recent(own.books(), pacing.report, today(), today())):
        raise Pending
    paced = dated.value
    known = own.get(None, terms.orders, own.state["version"])
    live = {row["order_id"] for row in paced.rows}
    others = sorted((vars(o) for o in known.values() if o.order_id not in live), key=lambda o: o["ends_on"])
    found = params.matching([*paced.rows, *reversed(others)], "order_id", "advertiser", "seller")
    return render_template("orders.html", orders=params.page(found), paced=paced, as_of=dated.as_of_ms)


@pages.get("/order")
def one() -> str:
    order_id = params.text("id")
    return render_template(
        "order.html",
        **proof_page(order_id),
        links=console().links.of_order(order_id),
    )


def proof_page(order_id: str) -> dict[str, Any]:
    """What `proof.html` shows. Advertisers see it too, so it holds nothing of another order."""
    by = params.choice("by", downloads.BREAKDOWNS)
    found = view().get(view().books(), proof_sources.gather, order_id, None, None, (by,))
    return {
        "order_id": order_id,
        "proof": found,
        "total": found.total(),
        "by": by,
        "rows": params.page(found.rows(by), 31),
        "unbilled": UNBILLED,
        "charts": charts.of_proof(found),
    }


@pages.get("/order/proof.<any(pdf, xlsx):kind>")
def download(kind: str) -> Response:
    return downloads.proof_of(params.text("id"), kind, params.day("from"), params.day("to"))


@pages.get("/order/day")
def day() -> str:
    order_id, shown = params.text("id"), params.day("day") or today()
    venues: list[Row] = [
        {"venue": venue, "city": city, "screens": len(rows), **summed(rows, COUNTS)}
        for (venue, city), rows in _by_venue(order_id, shown).items()
    ]
    venues.sort(key=lambda row: (row["billable"] > 0, row["venue"], row["city"]))
    found = params.page(params.matching(venues, "venue", "city"))
    return render_template("order_day.html", order_id=order_id, day=shown, venues=found)


@pages.get("/order/plays")
def plays() -> str:
    order_id, shown, warehouse = params.text("id"), params.day("day") or today(), console().warehouse
    rows = _by_venue(order_id, shown).get((params.text("venue"), params.text("city")), [])
    screens = params.page(rows, 20)
    screen_ids = tuple(row["screen_id"] for row in screens.rows)
    mark = watermarks.load_watermark(
        warehouse, shown
    )  # So that the plays are those that the counts above them count.
    timelines = (shown, shown, Places(screen_ids), TIMELINE_CELL_MS)
    if rows:
        view().begin(view().gaps(), heat.read, *timelines)
    plays = page_of_lines(shown, mark.batch, mark.catalog_version, screen_ids, order_id)
    return render_template(
        "order_plays.html",
        order_id=order_id,
        day=shown,
        screens=screens,
        total=summed(rows, COUNTS),
        unbilled=UNBILLED,
        close=closes.find(warehouse, Month.containing(shown)),
        heat=view().peek(view().gaps(), heat.read, *timelines) if rows else None,
        cell=timedelta(milliseconds=TIMELINE_CELL_MS),
        **plays,
    )


@pages.post("/order/links")
def make_link() -> ResponseReturnValue:
    order_id = params.text("id")
    proof_sources.gather(console().warehouse, order_id)  # Refuses an id that some later order might take.
    console().links.make(order_id, params.number("days", 30, 1, links.MAX_DAYS), g.user.name)
    return redirect(url_for(".one", id=order_id, _anchor="links"), 303)


@pages.post("/order/links/revoke")
def revoke_link() -> ResponseReturnValue:
    console().links.revoke(params.text("link"), g.user.name)
    flash(_("The link no longer works."))
    return redirect(url_for(".one", id=params.text("id")), 303)


def _by_venue(order_id: str, shown: date) -> dict[tuple[str, str], list[Row]]:
    found = defaultdict(list)
    for row in view().get(view().books(shown), lines.screens_of_day, order_id, shown):
        found[row["venue"], row["city"]].append(row)
    return found
