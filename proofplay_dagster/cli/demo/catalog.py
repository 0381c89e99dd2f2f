"""The demo's catalogue, as the files that a network would load."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from zlib import crc32

from PIL import Image, ImageDraw
from stdnum.br import cnpj

from proofplay_dagster.cli.demo import network
from proofplay_dagster.cli.demo.network import Building, Order
from proofplay_dagster.cli.demo.story import Story, content_id
from proofplay_dagster.rows import Row

_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_LOGO = "logo.png"


def write(story: Story, folder: Path) -> None:
    files: dict[str, list[Row]] = defaultdict(list)
    files["network"] = [
        {"name": network.NAME, "tax_id": _tax_id(network.NAME), "address": network.ADDRESS, "logo": _LOGO}
    ]
    for rows in (
        *(_building_rows(story, building) for building in story.buildings),
        *(_order_rows(story, order) for order in network.ORDERS),
    ):
        for name, row in rows:
            files[name].append(row)
    folder.mkdir(parents=True, exist_ok=True)
    _draw_logo(folder / _LOGO)
    for name, table in files.items():
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list({column: None for row in table for column in row}))
            writer.writeheader()
            writer.writerows(table)


def _building_rows(story: Story, building: Building) -> Iterator[tuple[str, Row]]:
    place = {"venue": building.name, "city": building.city}
    share, minimum = network.OWNERS_TERMS[building.kind]
    owner = {"owner": building.owner, "tax_id": _tax_id(building.owner)}
    yield "venues", {**place, **owner, "revenue_share": share, "minimum": minimum}
    week = network.HOURS[building.kind]
    terms = {
        "state": network.STATES[building.city],
        "address": building.address,
        "venue_type": building.kind,
        "tags": building.package,
        "audience": network.AUDIENCES[building.kind],
        "active_from": story.first_day,
    }
    for screen_id in building.screen_ids:
        yield "screens", {"screen_id": screen_id, **place, **terms, **_times(week[0], "opens", "closes")}
        for weekday, hours in zip(_WEEKDAYS, week, strict=True):
            if hours != week[0]:
                yield "hours", {"screen_id": screen_id, "day": weekday, **_times(hours, "opens", "closes")}


def _order_rows(story: Story, order: Order) -> Iterator[tuple[str, Row]]:
    sold = [(item, units) for item in order.items if (units := story.contracted(order, item))]
    if not sold:
        return
    starts_on, ends_on = story.flights[order.order_id]
    header = {
        "order_id": order.order_id,
        "advertiser": order.advertiser,
        "tax_id": _tax_id(order.advertiser),
        "campaign": order.campaign,
        "seller": order.seller,
        "starts_on": starts_on,
        "ends_on": ends_on,
        "due_days": 30,
    }
    if order.agency:
        header |= {"agency": order.agency, "agency_tax_id": _tax_id(order.agency), "agency_discount": 20}
    yield "orders", header
    for number, (item, units) in enumerate(sold, 1):
        key = {"order_id": order.order_id, "item": number}
        price = {"pricing": item.pricing, "price": item.price, "contracted": units}
        daypart = {"weekdays": "mon-fri", **_times(item.hours, "from", "until")} if item.hours else {}
        yield "items", {**key, "name": item.name, **price, "spot_seconds": item.seconds, **daypart}
        for booking in [item.booking] if item.booking else [{"venue_type": kind} for kind in network.HOURS]:
            yield "bookings", {**key, **booking}
        for creative in item.creatives:
            yield "creatives", {**key, "content_id": content_id(order, creative), "name": creative}


def _times(hours: range, first: str, last: str) -> dict[str, str]:
    return {first: f"{hours.start:02}:00", last: f"{hours.stop:02}:00"} if hours else {}


def _tax_id(name: str) -> str:
    """A made-up CNPJ with valid check digits, always the same for a name."""
    digits = f"999{crc32(name.encode()) % 100_000:05}0001"
    return str(cnpj.format(digits + cnpj.calc_check_digits(digits)))


def _draw_logo(path: Path) -> None:
    """Three towers."""
    image = Image.new("RGB", (360, 360), "white")
    for left, top, colour in ((0, 150, "#e08a2e"), (125, 0, "#1f4e5f"), (250, 90, "#3f8f8b")):
        ImageDraw.Draw(image).rounded_rectangle((left, top, left + 109, 359), 18, colour)
    image.save(path)
