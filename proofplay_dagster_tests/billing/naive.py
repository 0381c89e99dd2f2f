"""The billing rules again, the slow and obvious way, sharing no code with the product."""

from datetime import datetime
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

NETWORK = ZoneInfo("America/Sao_Paulo")


def on(timeline, day):
    """The terms on a day, from a list of (first day, terms)."""
    held = [terms for first_day, terms in timeline if first_day <= day]
    return held[-1] if held else None


def local(ms, zone):
    return datetime.fromtimestamp(ms // 1000, zone)


def is_open(screen, ms):
    if not screen["opens"]:
        return True
    time = f"{local(ms, ZoneInfo(screen['timezone'])):%H:%M}"
    opens, closes = screen["opens"], screen["closes"]
    return opens <= time < closes if opens < closes else time >= opens or time < closes


def verdict(catalog, line, lines, whole_seconds):
    day = str(local(line.start, NETWORK).date())
    order = on(catalog["orders"].get(line.order, []), day)
    screen = on(catalog["screens"].get(line.screen, []), day)
    bookings = catalog["bookings"].get(line.order, [])
    place = (line.start, line.boot, line.seq)
    ends = [
        o.start + o.duration for o in lines if o.screen == line.screen and (o.start, o.boot, o.seq) < place
    ]
    if not line.order:
        return "house"
    if line.type == "partial":
        return "partial"
    if not order:
        return "unknown_order"
    if not screen:
        return "unknown_screen"
    if not order["starts_on"] <= day <= order["ends_on"]:
        return "outside_flight"
    if bookings and not any(s == line.screen and first <= day <= last for s, first, last in bookings):
        return "not_booked"
    if not is_open(screen, line.start):
        return "closed_hours"
    if order["spot_seconds"] * 1000 - line.duration > (1000 if line in whole_seconds else 500):
        return "short"
    if ends and max(ends) - line.start > 1500:
        return "overlap"
    return "billable"


def billed(catalog, order_id, verdicts):
    """The month and value of each billable play, taken one at a time."""
    plays, impressions, found = 0, 0, []
    for line in sorted(verdicts, key=lambda line: line.start):
        if line.order == order_id and verdicts[line] == "billable":
            day = str(local(line.start, NETWORK).date())
            order = on(catalog["orders"][order_id], day)
            audience = Fraction(on(catalog["screens"][line.screen], day)["audience"])
            price, contracted = Fraction(order["price"]), order["contracted"]
            if order["pricing"] == "cpm":
                value = max(0, min(audience, contracted - impressions)) * price / 1000
            else:
                value = (plays < contracted) * (
                    price if order["pricing"] == "per_play" else price / contracted
                )
            found.append((day[:7], value))
            plays, impressions = plays + 1, impressions + audience
    return found


def cents(values):
    whole, rest = divmod(sum(values) * 100, 1)
    return Decimal(int(whole) + (rest >= Fraction(1, 2))) / 100


def invoices(catalog, verdicts, month, totals, settled_before=""):
    """By order: billable plays, amount, adjustment and total. `totals` are the earlier invoices'."""
    found = {}
    for order_id, timeline in catalog["orders"].items():
        plays = billed(catalog, order_id, verdicts)
        due = cents(value for of, value in plays if of <= month)
        before = cents(value for of, value in plays if of < month)
        settled = cents(value for of, value in plays if of < settled_before)
        adjustment = before - settled - totals.get(order_id, 0)
        total = due - before + adjustment
        days = [f"{month}-{day:02}" for day in range(1, 32)]
        if total or any(
            on(timeline, day)["starts_on"] <= day <= on(timeline, day)["ends_on"] for day in days
        ):
            found[order_id] = (sum(of == month for of, _ in plays), due - before, adjustment, total)
    return found
