"""Every page of the console, over HTTP, on a month of the full network.

    python benchmarks/console.py [--screens 15000] [--orders 2000] [--no-occupancy]

The summaries and the gap map are generated as in `month.py` and `gaps.py`, with a whole day of lines
for the disputed venue. `answer` is the first response when no figure is kept, which may be a page that
says it is waiting. `cold` is until that page is complete, and `warm` the median of five more visits.
Exits 1 if a page's `answer` or `warm` takes half a second, and names the pages that do when cold.
"""

import os
import statistics
import threading
import time
from datetime import timedelta
from unittest import mock
from urllib.parse import urlencode

import click
import gaps
import httpx
import month
import pyarrow as pa

from proofplay_dagster import days
from proofplay_dagster.billing import closing
from proofplay_dagster.catalog import terms
from proofplay_dagster.cli.output import format_option, print_rows, say
from proofplay_dagster.console import server
from proofplay_dagster.console.figures import Figures
from proofplay_dagster.console.state import Console
from proofplay_dagster.gaps import mapping
from proofplay_dagster.home import Home
from proofplay_dagster.local import ports, services
from proofplay_dagster.pipeline import marks
from proofplay_dagster.reports import lines
from proofplay_dagster.settings import Settings
from proofplay_dagster.warehouse.sql import statements

SQL = statements(__file__)

TARGET_MS = 500
DAY = month.MONTH.first_day + timedelta(days=5)


def map_gaps(warehouse, fleet, until_hour):
    """A batch a day, since the map takes in a whole batch at once."""
    its_days = days.between(month.MONTH.first_day, month.MONTH.last_day)
    origin = days.start_ms(its_days[0], warehouse.zone) // days.HOUR_MS
    values = {"origin": origin, "dead_from": until_hour - 48, "lines": 1, "duration_ms": days.HOUR_MS}
    screens = {"screens": pa.table({"id": fleet.screens})}
    for batch, day in enumerate(its_days, start=2):
        start = days.start_ms(day, warehouse.zone) // days.HOUR_MS
        hours = {"start": start, "end": min(start + 24, until_hour)}
        for table in ("plays", "line_spans"):
            sql = gaps.SQL[table].replace("$cells", gaps.SQL["cells"])
            warehouse.execute(sql, tables=screens, batch=batch, **hours, **values)
        month.record_batch(warehouse, batch, [day])
    version = terms.current_version(warehouse)  # The generated summaries stand for these batches too.
    warehouse.insert("summaries", marks.rows([marks.Mark(day, 0, batch, version) for day in its_days]))
    mapping.refresh(warehouse, gaps.EMPTY_BROKER)


def open_month_pages(warehouse, order_id):
    """Also gives the disputed venue its lines."""
    booked = lines.screens_of_day(warehouse, order_id, DAY)
    venue, start_ms = booked[0], days.start_ms(DAY, warehouse.zone)
    screens = [row["screen_id"] for row in booked if row["venue"] == venue["venue"]]
    warehouse.execute(SQL["venue_day"], screens=screens, order_id=order_id, start_ms=start_ms)
    order = {"id": order_id}
    return {
        "morning check": ("/", {}),
        "silent screens": ("/silent", {}),
        "set aside": ("/set-aside", {}),
        **{f"gap map, {count} days": ("/gaps", {"days": count}) for count in (2, 7, 31)},
        "screen": ("/screen", {"id": screens[0], "day": DAY}),
        "orders": ("/orders", {}),
        "order": ("/order", order),
        "order by screen": ("/order", {**order, "by": "screen"}),
        "order's day": ("/order/day", {**order, "day": DAY}),
        "venue's plays": (
            "/order/plays",
            {**order, "day": DAY, "venue": venue["venue"], "city": venue["city"]},
        ),
        "one line": ("/line", {"screen": screens[0], "at": start_ms + 160_000}),
        **{f"occupancy by {by}": ("/occupancy", {"by": by}) for by in ("city", "venue", "hour_of_week")},
        "sellers": ("/sellers", {}),
        "months": ("/months", {}),
        "open month": (f"/months/{month.MONTH}", {}),
        "confirm the close": (f"/months/{month.MONTH}/close", {}),
        "catalogue": ("/catalog", {}),
        "activity": ("/activity", {}),
    }


def measure(console, client, name, path, parameters):
    def visit():
        start = time.perf_counter()
        answer = client.get(f"{path}?{urlencode(parameters)}").raise_for_status()
        return (time.perf_counter() - start) * 1000, "Refresh" in answer.headers

    console.figures.close()
    console.figures = Figures()
    start = time.perf_counter()
    answer_ms, is_waiting = visit()
    while is_waiting:
        _, is_waiting = visit()
    cold_ms = (time.perf_counter() - start) * 1000
    warm_ms = statistics.median(visit()[0] for _ in range(5))
    row = {"page": name, "answer_ms": round(answer_ms), "cold_ms": round(cold_ms), "warm_ms": round(warm_ms)}
    say(", ".join(map(str, row.values())))
    return row


def measure_all(warehouse, fleet, clock, no_occupancy):
    order_id = next(iter(fleet.spot_seconds))
    pages = open_month_pages(warehouse, order_id)
    pages = {name: page for name, page in pages.items() if not (no_occupancy and "occupancy" in name)}
    os.environ["PROOFPLAY_CONSOLE_PORT"] = str(port := ports.free_port())
    console = Console(Home.open(Settings.load()))
    threading.Thread(target=server.listen(console).run, daemon=True).start()
    with httpx.Client(base_url=ports.http_url(ports.LOOPBACK, port), timeout=600, trust_env=False) as client:

        def sign_in():
            way_in = console.accounts.way_in()
            token = client.get(way_in).text.split('name="csrf_token" value="')[1].split('"')[0]
            client.post(way_in, data={"csrf_token": token})
            client.get("/months")  # Connects to the warehouse.

        sign_in()
        rows = [measure(console, client, name, *page) for name, page in pages.items()]
        clock.return_value += days.DAY_MS
        closing.close(warehouse, month.MONTH, sync=lambda _: None)
        sign_in()
        console.links.make(order_id, 1, "benchmark")
        pages = {
            "closed month": (f"/months/{month.MONTH}", {}),
            "invoice": (f"/months/{month.MONTH}/invoice", {"order": order_id}),
            "advertiser's link": (f"/proof/{console.links.of_order(order_id)[0]['token']}", {}),
        }
        rows += [measure(console, client, name, *page) for name, page in pages.items()]
    console.close()
    return rows


@click.command()
@click.option("--screens", default=15_000, show_default=True)
@click.option("--orders", default=2_000, show_default=True)
@click.option("--no-occupancy", is_flag=True, help="Leave out those pages, and most of the generating.")
@format_option
def main(screens, orders, no_occupancy, output_format):
    with month.fresh_warehouse() as warehouse, services.broker_url(warehouse.home):
        say("Generating the month.")
        fleet = month.generate(warehouse, screens, orders, screen_windows=not no_occupancy)
        noon = days.start_ms(month.MONTH.last_day, warehouse.zone) // days.HOUR_MS + 12
        with mock.patch.object(days, "now_ms", return_value=noon * days.HOUR_MS + 900_000) as clock:
            say("Mapping its gaps.")
            map_gaps(warehouse, fleet, noon)
            rows = measure_all(warehouse, fleet, clock, no_occupancy)
    print_rows(rows, output_format)
    if cold := [row["page"] for row in rows if row["cold_ms"] >= TARGET_MS]:
        say(f"Half a second or more to complete when cold: {'; '.join(cold)}.")
    if slow := [row["page"] for row in rows if max(row["answer_ms"], row["warm_ms"]) >= TARGET_MS]:
        raise click.ClickException(f"Half a second or more to answer: {'; '.join(slow)}.")


if __name__ == "__main__":
    main()
