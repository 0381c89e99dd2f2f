"""The demo's calendar: what each screen is to play in each hour, and what goes wrong when."""

from collections.abc import Sequence
from datetime import date, time, timedelta
from zoneinfo import ZoneInfo

from proofplay_dagster import days
from proofplay_dagster.cli.demo import network
from proofplay_dagster.cli.demo.network import Building, Item, Order
from proofplay_dagster.simulator.screen import Spot
from proofplay_verify.months import Month

LOOPS_AN_HOUR = 20
DISPUTED_ORDER = network.ORDERS[0]
DARK_BUILDING = network.BUILDINGS[0]
LATE_SCREEN = "SP-IPE-02"  # Offline from the closed month's last two days until after the close.
DEAD_SCREEN = "PR-ARA-02"  # Since yesterday at noon.
# These screens ran the real agent yesterday.
FAULTS = {
    "RJ-MAR-01": "torn_line",
    "RJ-MAR-02": "clock_never_known",
    "RJ-MAR-03": "power_cut",
    "SP-MAN-01": "offline_six_hours",
    "SP-MAN-02": "lost_answers",
    "SP-MAN-03": "clock_in_1970",
}

_HOUSE_CONTENTS = ("noticias", "previsao-do-tempo", "avisos-do-predio", "esportes", "cultura", "transito")
_HOUSE_SECONDS = 30


class Story:
    """Last month, or its last `closed_days` days, and this month up to `now_ms`."""

    def __init__(
        self,
        now_ms: int,
        zone: ZoneInfo,
        buildings: Sequence[Building] = network.BUILDINGS,
        closed_days: int = 31,
    ) -> None:
        self.now_ms, self.zone, self.buildings = now_ms, zone, buildings
        today = days.instant(now_ms, zone).date()
        self.today, self.yesterday = today, today - timedelta(days=1)
        self.month = Month.containing(today.replace(day=1) - timedelta(days=1))
        closed = days.between(self.month.first_day, self.month.last_day)[-closed_days:]
        self.first_day, self.offline_day = closed[0], closed[-2]
        self.dark_day = closed[len(closed) * 2 // 3]
        self.death_ms = days.local_ms(self.yesterday, time(12), zone)
        self.screens = {screen_id: building for building in buildings for screen_id in building.screen_ids}
        self.flights = {
            order.order_id: (max(self._day(*order.starts), self.first_day), self._day(*order.ends))
            for order in network.ORDERS
        }

    def loop(self, building: Building, day: date, hour: int) -> list[Spot]:
        """The spots that repeat through an hour. House content fills what is not sold."""
        spots = [
            Spot(order.order_id, content_id(order, item.creatives[hour % len(item.creatives)]), item.seconds)
            for order in network.ORDERS
            if self.flights[order.order_id][0] <= day <= self.flights[order.order_id][1]
            for item in order.items
            if item.runs_at(day.weekday(), hour) and item.is_booked_in(building)
        ]
        unsold = 3600 // LOOPS_AN_HOUR - sum(spot.seconds for spot in spots)
        for content, seconds in zip(_HOUSE_CONTENTS, range(unsold, 0, -_HOUSE_SECONDS), strict=False):
            spots.append(Spot("", content, min(seconds, _HOUSE_SECONDS)))
        return spots

    def contracted(self, order: Order, item: Item) -> int:
        """The item's plays, or impressions for `cpm`, in whole hundreds."""
        units = sum(
            building.screens * (network.AUDIENCES[building.kind] if item.pricing == "cpm" else 1)
            for building in filter(item.is_booked_in, self.buildings)
            for day in days.between(*self.flights[order.order_id])
            for hour in network.HOURS[building.kind][day.weekday()]
            if item.runs_at(day.weekday(), hour)
        )
        return units * LOOPS_AN_HOUR * order.sold_percent // 10_000 * 100

    def _day(self, months_later: int, day: int) -> date:
        month = self.month
        for _ in range(months_later):
            month = month.next
        return month.first_day.replace(day=min(day, month.last_day.day))


def content_id(order: Order, creative: str) -> str:
    return f"{order.advertiser.split()[-1]}-{creative}".lower()
