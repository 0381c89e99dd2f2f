"""The verdict and the money again, the slow and obvious way, sharing no code with the product.

A catalogue has a timeline for each entry of each file: a list of (first day, the row's cells as text).
"""

from collections import Counter, defaultdict
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

NETWORK = ZoneInfo("America/Sao_Paulo")
WEEK = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAYS = [str(date(2026, 1, 1) + timedelta(days=n)) for n in range(200)]


def on(timeline, day):
    """An entry's row on a day, or None."""
    held = [row for first_day, row in timeline if first_day <= day]
    return held[-1] if held else None


def rows_on(entries, day, /, **cells):
    rows = filter(None, (on(timeline, day) for timeline in entries.values()))
    return [row for row in rows if cells.items() <= row.items()]


def local(ms, zone=NETWORK):
    return datetime.fromtimestamp(ms // 1000, ZoneInfo(str(zone)))


def day_of(line):
    return str(local(line.start).date())


def is_open(screen, ms):
    time, opens, closes = f"{local(ms, screen['timezone']):%H:%M}", screen["opens"], screen["closes"]
    return not opens or (opens <= time < closes if opens < closes else time >= opens or time < closes)


def in_daypart(item, screen, ms):
    moment, since, until = local(ms, screen["timezone"]), item["from"] or "00:00", item["until"] or "24:00"
    time = f"{moment:%H:%M}"
    if until < since and time < until:
        moment -= timedelta(days=1)  # It began the day before.
    elif not since <= time < (until if since < until else "24:00"):
        return False
    return not item["weekdays"] or WEEK[moment.weekday()][:3] in item["weekdays"]


def flight(order, item):
    return item["starts_on"] or order["starts_on"], item["ends_on"] or order["ends_on"]


def flies(order, item, day):
    first, last = flight(order, item)
    return first <= day <= last and day < (order["cancelled_on"] or "9")


def bookings_of(catalog, item, day):
    """Those that have taken effect, whatever their own dates."""
    rows = rows_on(catalog["bookings"], day, order_id=item["order_id"])
    return [row for row in rows if row["item"] in ("", item["item"])]


def is_booked(catalog, item, screen, day):
    def matches(booking):
        return (
            all(booking[cell] in ("", screen[cell]) for cell in ("screen_id", "venue", "venue_type", "city"))
            and booking["tag"] in ("", *screen["tags"].split(","))
            and day <= (booking["ends_on"] or "9")
        )

    bookings = bookings_of(catalog, item, day)
    return not bookings or any(map(matches, bookings))


def creative(catalog, item, content, day):
    """Whether the item has a row of its own for the content, and the seconds. None if it does not take it."""
    rows = rows_on(catalog["creatives"], day, order_id=item["order_id"])
    rows = [row for row in rows if row["item"] in ("", item["item"])]
    for wanted in (item["item"], ""):
        for row in rows:
            if (row["item"], row["content_id"]) == (wanted, content):
                return bool(wanted), int(row["seconds"] or item["spot_seconds"])
    return None if rows else (False, int(item["spot_seconds"]))


def is_voided(line, voids):
    day = local(line.start, NETWORK).date()
    return any(
        line.screen == void.screen_id
        and void.boot in (None, line.boot)
        and (void.first or day) <= day <= (void.last or day)
        for void in voids
    )


def verdict(catalog, line, lines, whole_seconds):
    """`billable` and the item's number, or the reason and None."""
    day = day_of(line)
    order = on(catalog["orders"].get(line.order, []), day)
    screen = on(catalog["screens"].get(line.screen, []), day)
    faults = {"house": not line.order, "partial": line.type == "partial"}
    for reason, applies in (faults | {"unknown_order": not order, "unknown_screen": not screen}).items():
        if applies:
            return reason, None

    def taken(item):
        return creative(catalog, item, line.content, day)

    place = (line.start, line.boot, line.seq)
    ends = [
        o.start + o.duration for o in lines if o.screen == line.screen and (o.start, o.boot, o.seq) < place
    ]
    steps = {
        "outside_flight": lambda item: flies(order, item, day),
        "not_booked": lambda item: is_booked(catalog, item, screen, day),
        "closed_hours": lambda _: is_open(screen, line.start),
        "outside_daypart": lambda item: in_daypart(item, screen, line.start),
        "wrong_creative": taken,
        "short": lambda item: taken(item)[1] * 1000 - line.duration <= (1000 if whole_seconds else 500),
        "overlap": lambda _: max(ends, default=0) - line.start <= min(1500, Fraction(line.duration, 3)),
    }
    items = rows_on(catalog["items"], day, order_id=line.order)
    for reason, passes in steps.items():
        if not (items := list(filter(passes, items))):
            return reason, None

    def particularity(item):
        has_bookings = any(booking["item"] for booking in bookings_of(catalog, item, day))
        return *taken(item), has_bookings, bool(item["weekdays"] or item["from"]), -int(item["item"])

    return "billable", max(items, key=particularity)["item"]


def audience(catalog, line, logged):
    day = day_of(line)
    screen = on(catalog["screens"][line.screen], day)
    moment = local(line.start, screen["timezone"])
    for called in (str(moment.date()), WEEK[moment.weekday()]):
        for row in rows_on(catalog["audience"], day, screen_id=line.screen, day=called):
            if row["from"] <= f"{moment:%H:%M}" < row["until"]:
                return Fraction(row["audience"])
    if len(values := screen["audience"].split()) == 168:
        return Fraction(values[moment.weekday() * 24 + moment.hour])
    return Fraction(screen["audience"] or logged or 1)


def worked_out(catalog, item):
    """What `plays_per_day` or `share` contracts, looking at each quarter of an hour."""
    first, last = flight(catalog["orders"][item["order_id"]][-1][1], item)
    screen_days = seconds = 0
    for day in (day for day in DAYS if first <= day <= last):
        midnight = int(datetime.fromisoformat(day).replace(tzinfo=NETWORK).timestamp()) * 1000
        for screen in rows_on(catalog["screens"], day):
            if is_booked(catalog, item, screen, day):
                quarters = range(midnight, midnight + 86_400_000, 900_000)
                sold = sum(is_open(screen, ms) and in_daypart(item, screen, ms) for ms in quarters)
                screen_days, seconds = screen_days + bool(sold), seconds + 900 * sold
    if item["plays_per_day"]:
        return int(item["plays_per_day"]) * screen_days
    return Fraction(item["share"]) / 100 * seconds // int(item["spot_seconds"])


def earnings(catalog, key, plays, signed):
    """For each day of an item: its value, its discount, and each venue's part in it.

    `plays` has each billable play's line and audience, and `signed` what was worked out at the load.
    """
    so_far, value_so_far, flown = {"plays": 0, "impressions": 0}, 0, Counter()
    for day in DAYS:
        item, order = on(catalog["items"][key], day), on(catalog["orders"][key[0]], day)
        if not item:
            continue
        price, cap = Fraction(item["price"]), signed.get(key) or int(item["contracted"] or 10**18)
        unit, by_venue, value = "impressions" if item["pricing"] == "cpm" else "plays", Counter(), 0
        for line, heads in plays[day]:  # One at a time.
            delivered = {"plays": 1, "impressions": heads}
            units = max(0, min(delivered[unit], cap - so_far[unit]))
            if item["pricing"] != "flat":
                value += units * price / (1000 if unit == "impressions" else 1)
            elif units:
                value += max(0, price - value_so_far - value) / (cap - so_far[unit])
            so_far = {name: so_far[name] + delivered[name] for name in so_far}
            screen = on(catalog["screens"][line.screen], day)
            venue = (screen["venue"], screen["city"]) if screen["venue"] else ("", "")
            by_venue[venue] += delivered[unit]
            flown[venue] += 1
        value_so_far += value
        percent = Fraction(order["agency_discount"] or 0) / 100
        yield day, value, value * percent, by_venue
        is_enough = so_far["plays"] >= cap * (1 - Fraction(item["tolerance"] or 0) / 100)
        if (
            item["pricing"] == "flat"
            and day == flight(order, item)[1]
            and flies(order, item, day)
            and is_enough
        ):
            rest = max(0, price - value_so_far)
            value_so_far += rest
            yield day, rest, rest * percent, Counter(flown)


def cents(values):
    whole, rest = divmod(sum(values) * 100, 1)
    return Decimal(int(whole) + (rest >= Fraction(1, 2))) / 100


class Books:
    """What has been invoiced and stated so far. Everything before `settled_before` was another system's."""

    def __init__(self, settled_before=""):
        self.settled_before, self.signed = settled_before, {}
        self.totals, self.discounts, self.stated, self.carried = Counter(), Counter(), Counter(), Counter()

    def close(self, catalog, month, billable, charges):
        """`billable` has (line, item, audience). Returns the invoices, each item's value and the venues'."""
        invoices, values, earned = {}, {}, Counter()
        for order_id, timeline in catalog["orders"].items():
            days = []
            for key in (key for key in catalog["items"] if key[0] == order_id):
                plays = defaultdict(list)
                for line, item, heads in sorted(billable, key=lambda play: play[0].start):
                    if (line.order, item) == key:
                        plays[day_of(line)].append((line, heads))
                its_days = [row for row in earnings(catalog, key, plays, self.signed) if row[0][:7] <= month]
                values[order_id, int(key[1])] = sum(row[1] for row in its_days if row[0][:7] == month)
                days += its_days
            for day, value, discount, by_venue in days:
                for venue, units in by_venue.items() if value and day[:7] >= self.settled_before else ():
                    earned[venue] += (value - discount) * units / by_venue.total()

            settled = [row for row in days if row[0][:7] < self.settled_before]
            due, before = cents(row[1] for row in days), cents(row[1] for row in days if row[0][:7] < month)
            total = due - cents(row[1] for row in settled) - self.totals[order_id]
            discount = (
                cents(row[2] for row in days) - cents(row[2] for row in settled) - self.discounts[order_id]
            )
            self.totals[order_id] += total
            self.discounts[order_id] += discount
            orders = {day: on(timeline, day) for day in DAYS if day[:7] == month}
            in_flight = any(flies(order, order, day) for day, order in orders.items())
            if total or discount or in_flight or charges[order_id]:
                due_days = orders[max(orders)]["due_days"]
                invoices[order_id] = {
                    "billable_plays": sum(
                        (play[0].order, day_of(play[0])[:7]) == (order_id, month) for play in billable
                    ),
                    "amount": due - before,
                    "adjustment": total - (due - before),
                    "discount": discount,
                    "payable": total - discount + charges[order_id],
                    "due_on": date.fromisoformat(max(orders)) + timedelta(int(due_days))
                    if due_days
                    else None,
                }
        net = sum(row["amount"] + row["adjustment"] - row["discount"] for row in invoices.values())
        return invoices, values, self._statements(catalog, month, earned, net)

    def _statements(self, catalog, month, earned, net):
        """By venue, its revenue and what it is owed. Cents go one by one to whoever is furthest behind."""
        exact = {
            venue: earned[venue] - Fraction(self.stated[venue]) for venue in sorted({*earned, *self.stated})
        }
        exact = {venue: value for venue, value in exact.items() if value}
        revenue = Counter({venue: Decimal(value * 100 // 1) / 100 - 1 for venue, value in exact.items()})
        while revenue.total() < net:
            revenue[max(exact, key=lambda venue: exact[venue] - Fraction(revenue[venue]))] += Decimal("0.01")
        self.stated.update(revenue)
        statements = {}
        for venue in {*revenue, *catalog["venues"]}:
            terms = on(catalog["venues"].get(venue, []), f"{month}-31") or {"revenue_share": 0, "minimum": 0}
            share = (
                cents([Fraction(revenue[venue]) * Fraction(terms["revenue_share"]) / 100])
                + self.carried[venue]
            )
            self.carried[venue] = min(share, 0)
            if revenue[venue] or venue in catalog["venues"]:
                statements[venue] = (revenue[venue], max(share, Decimal(terms["minimum"] or 0)))
        return statements
