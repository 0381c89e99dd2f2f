"""What the simulated screens played, beside what the reports count."""

from collections import Counter
from datetime import date
from typing import NamedTuple

from proofplay_dagster.catalog import terms
from proofplay_dagster.reports import airings
from proofplay_dagster.simulator.ledger import Tally
from proofplay_dagster.warehouse.client import Warehouse


class Comparison(NamedTuple):
    rows: list[dict[str, object]]  # One for each order.
    problems: list[str]


def compare(warehouse: Warehouse, played: Tally, first: date, last: date) -> Comparison:
    """Checks each order's proof of play by screen and by day, so that two errors cannot cancel out."""
    version = terms.current_version(warehouse)
    rows: list[dict[str, object]] = []
    problems = []
    for order_id in sorted({order_id for order_id, *_ in played if order_id}):
        fates: Counter[str] = Counter()
        by_screen: Counter[object] = Counter()
        by_day: Counter[object] = Counter()
        for (aired, screen_id, day, fate), count in played.items():
            if aired == order_id:
                fates[fate] += count
                by_screen[screen_id] += count * (fate == "counted")
                by_day[day] += count * (fate == "counted")
        selection = airings.Selection(order_id, first, last, version)
        for by, column, due in (("day", "day", by_day), ("screen", "screen_id", by_screen)):
            reported = Counter({row[column]: row["plays"] for row in airings.count(warehouse, selection, by)})
            problems += [
                f"{order_id} on {key}: {due[key]:,} plays due, {reported[key]:,} reported."
                for key in sorted({*due, *reported}, key=str)
                if reported[key] != due[key]
            ]
        rows.append(
            {
                "order_id": order_id,
                "played": fates.total(),
                "lost_on_player": fates["unflushed"] + fates["damaged"],
                "held_for_clock": fates["unverified"],
                "to_report": fates["counted"],
                "reported": reported.total(),
            }
        )
    return Comparison(rows, problems)
