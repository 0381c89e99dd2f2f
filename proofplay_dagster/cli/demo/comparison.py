"""What the simulated screens played, beside what the reports count."""

from collections import Counter
from typing import NamedTuple

from proofplay_dagster.catalog import terms
from proofplay_dagster.reports import airings
from proofplay_dagster.simulator.fleet import ORDERS, Fleet
from proofplay_dagster.simulator.ledger import Ledger
from proofplay_dagster.warehouse.client import Warehouse


class Comparison(NamedTuple):
    rows: list[dict[str, object]]  # One for each order.
    problems: list[str]


def compare(warehouse: Warehouse, fleet: Fleet, ledger: Ledger) -> Comparison:
    """Checks each order's proof of play screen by screen, so that two errors cannot cancel out."""
    fates = Counter((airing.order_id, airing.fate) for airing in ledger.airings)
    due = Counter(
        (airing.order_id, airing.screen_id) for airing in ledger.airings if airing.fate == "counted"
    )
    version = terms.current_version(warehouse)
    rows: list[dict[str, object]] = []
    problems = []
    for order_id in ORDERS:
        selection = airings.Selection(order_id, fleet.days[0], fleet.days[-1], version)
        reported = Counter(
            {
                row["screen_id"]: row["plays"]
                for row in airings.count(warehouse, selection, "screen")
                if row["plays"]
            }
        )
        problems += [
            f"{order_id} on {screen}: {due[order_id, screen]:,} plays due, {reported[screen]:,} reported."
            for screen in sorted({*fleet.screen_ids, *reported})
            if reported[screen] != due[order_id, screen]
        ]
        lost = fates[order_id, "unflushed"] + fates[order_id, "damaged"]
        held, counted = fates[order_id, "unverified"], fates[order_id, "counted"]
        rows.append(
            {
                "order_id": order_id,
                "played": counted + lost + held,
                "lost_on_player": lost,
                "held_for_clock": held,
                "to_report": counted,
                "reported": reported.total(),
            }
        )
    return Comparison(rows, problems)
