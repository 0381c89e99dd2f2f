"""The simulated fleet's catalogue, as the files that a network would load. Every name is made up."""

import csv
from pathlib import Path

from proofplay_dagster.simulator.fleet import ORDERS, Fleet

# Advertiser, seller, pricing, price, and the quantity contracted for each booked screen.
_DEALS = {
    "SIM-BANK": ("Banco Maré", "south", "cpm", "18.50", 4_000),
    "SIM-CINEMA": ("Cine Estrela", "north", "flat", "2400.00", 300),
    "SIM-GYM": ("Academia Salto", "south", "per_play", "0.04", 250),
    "SIM-PHARMACY": ("Drogaria Sereno", "north", "per_play", "0.05", 280),
    "SIM-PHONE": ("Fala Móvel", "south", "cpm", "21.00", 2_500),
    "SIM-SCHOOL": ("Colégio Horizonte", "north", "flat", "1800.00", 340),
    "SIM-SODA": ("Refrigerantes Aurora", "north", "per_play", "0.035", 290),
    "SIM-TRAVEL": ("Viagens Rumo", "south", "per_play", "0.06", 320),
}
_CITIES = ("São Paulo", "Rio de Janeiro", "Belo Horizonte", "Curitiba")
_TREES = ("Ipê", "Jacarandá", "Manacá", "Sibipiruna", "Jequitibá", "Paineira", "Araucária", "Pitangueira")
_VENUES = {"lift": ("Edifício", "2.5"), "mall": ("Shopping", "30")}  # With their audiences.


def write(fleet: Fleet, folder: Path) -> None:
    """Screens are active, and orders in flight, on the simulated days only."""
    period = (fleet.days[0], fleet.days[-1])
    screens = []
    for number, plan in enumerate(fleet.plans):
        kind, audience = _VENUES[plan.venue_type]
        place = number // 4 % len(_TREES)
        where = (f"{kind} {_TREES[place]}", plan.venue_type, _CITIES[place % len(_CITIES)])
        screens.append(
            (plan.screen_id, *where, f"{plan.opens:%H:%M}", f"{plan.closes:%H:%M}", audience, *period)
        )
    bookings = [
        (spot.order_id, plan.screen_id) for plan in fleet.plans for spot in plan.loop if spot.order_id
    ]
    orders = [
        (order_id, *deal, each * sum(booked == order_id for booked, _ in bookings), ORDERS[order_id], *period)
        for order_id, (*deal, each) in _DEALS.items()
    ]
    folder.mkdir(parents=True, exist_ok=True)
    for name, header, rows in (
        (
            "screens",
            "screen_id venue venue_type city opens closes audience active_from active_until",
            screens,
        ),
        (
            "orders",
            "order_id advertiser seller pricing price contracted spot_seconds starts_on ends_on",
            orders,
        ),
        ("bookings", "order_id screen_id", bookings),
    ):
        with (folder / f"{name}.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header.split(), *rows])
