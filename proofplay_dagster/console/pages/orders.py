"""Orders: their pace, their proof, their links, and each day's venues and plays."""

from collections import defaultdict
from datetime import date, timedelta
from itertools import filterfalse
from typing import Any

from flask import Blueprint, Response, flash, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from proofplay_dagster.billing import closes, contracts
from proofplay_dagster.catalog.places import Places
from proofplay_dagster.console import charts, downloads, heat, links, params
from proofplay_dagster.console.language import _
from proofplay_dagster.console.pages.gaps import TIMELINE_CELL_MS, page_of_lines
from proofplay_dagster.console.pages.morning import is_current, pace_of_orders
from proofplay_dagster.console.query_cache import NotReady
from proofplay_dagster.console.state import console, today, view
from proofplay_dagster.pipeline.summaries import watermarks
from proofplay_dagster.reports import lines, pacing, proof_sources
from proofplay_dagster.reports.airings import COUNTS, UNBILLED
from proofplay_dagster.reports.report import summed
from proofplay_dagster.rows import Row
from proofplay_verify import progress
from proofplay_verify.months import Month

pages = Blueprint("orders", __name__)


@pages.get("/orders")
def every() -> str:
    """The orders in flight, the most worrying first, and then the rest from the latest."""
    if not (dated := view().recent(view().books(), pace_of_orders, today())):
        raise NotReady
    paced = dated.value
    others = sorted(filterfalse(is_current, paced.rows), key=lambda row: row["ends_on"], reverse=True)
    rows = params.matching([*filter(is_current, paced.rows), *others], "order_id", "advertiser", "seller")
    return render_template("orders.html", orders=params.page(rows), paced=paced, as_of=dated.as_of_ms)


@pages.get("/order")
def one() -> str:
    order_id = params.text("id")
    return render_template(
        "order.html",
        **proof_page(order_id),
        links=console().links.of_order(order_id),
        held_links=[link for link in console().links.held() if link["order_id"] == order_id],
    )


def proof_page(order_id: str) -> dict[str, Any]:
    """What `proof.html` shows. Advertisers see it too, so it holds nothing of another order."""
    by = params.choice("by", downloads.BREAKDOWNS)
    proof = view().get(view().books(), proof_sources.gather, order_id, None, None, (by,))
    return {
        "order_id": order_id,
        "proof": proof,
        "items": pacing.item_rows(proof.contract, proof.priced, proof.standing, today()),
        "total": proof.total(),
        "by": by,
        "rows": params.page(proof.rows(by), 31),
        "unbilled": UNBILLED,
        "charts": charts.draw_proof(proof),
    }


@pages.get("/order/proof.<any(pdf, xlsx):kind>")
def download(kind: str) -> Response:
    return downloads.proof_file(params.text("id"), kind, params.day("from"), params.day("to"))


@pages.get("/order/day")
def day() -> str:
    order_id, shown = params.text("id"), params.day("day") or today()
    venues: list[Row] = [
        {
            "venue": venue,
            "city": city,
            "screens": len(rows),
            "screen_ids": "\n".join(row["screen_id"] for row in rows),
            **summed(rows, COUNTS),
        }
        for (venue, city), rows in _by_venue(order_id, shown).items()
    ]
    venues.sort(key=lambda row: (row["billable"] > 0, row["venue"], row["city"]))
    page = params.page(params.matching(venues, "venue", "city", "screen_ids"))
    return render_template(
        "order_day.html", order_id=order_id, day=shown, venues=page, **_flight(order_id, shown)
    )


@pages.get("/order/plays")
def plays() -> str:
    order_id, shown, warehouse = params.text("id"), params.day("day") or today(), console().warehouse
    view().begin(None, contracts.load, view().state["version"], order_id)
    rows = _by_venue(order_id, shown).get((params.text("venue"), params.text("city")), [])
    screens = params.page(rows, 20)
    screen_ids = tuple(row["screen_id"] for row in screens.rows)
    watermark = watermarks.load_watermark(warehouse, shown)  # The plays are then those that the counts count.
    timelines = (shown, shown, Places(screen_ids), TIMELINE_CELL_MS)
    if rows:
        view().begin(view().gaps(), heat.read, *timelines)
    plays = page_of_lines(shown, watermark.batch, watermark.catalog_version, screen_ids, order_id)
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
        **_flight(order_id, shown),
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


@pages.get("/links/held")
def held_links() -> str:
    return render_template("held_links.html", links=params.page(console().links.held()))


@pages.post("/links/held")
def settle_held_links() -> ResponseReturnValue:
    """Confirms or revokes the ticked links. One that is no longer held is passed over."""
    chosen = {link["id"] for link in console().links.held()} & set(request.form.getlist("link"))
    if params.text("action") == "confirm":
        console().links.confirm(chosen, g.user.name)
        flash(_("Links that work again: %(count)s.", count=len(chosen)))
    else:
        for link_id in chosen:
            console().links.revoke(link_id, g.user.name)
        flash(_("Links revoked: %(count)s.", count=len(chosen)))
    return redirect(url_for(".held_links"), 303)


def _by_venue(order_id: str, shown: date) -> dict[tuple[str, str], list[Row]]:
    by_venue = defaultdict(list)
    for row in view().get(view().books(shown), lines.screens_of_day, order_id, shown):
        by_venue[row["venue"], row["city"]].append(row)
    return by_venue


def _flight(order_id: str, shown: date) -> dict[str, Any]:
    """The order's `terms` on a day, if the catalogue has it, and whether any item `is_in_flight` then."""
    contract = view().get(None, contracts.load, view().state["version"], order_id).get(order_id, [])
    return {
        "terms": contracts.order_terms(contract, shown) if contract else None,
        "is_in_flight": any(t.first_day <= shown and progress.in_flight(t, shown, shown) for t in contract),
    }
