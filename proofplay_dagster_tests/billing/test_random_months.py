"""Random catalogues, zones, overlaps, dated changes, late lines and voids, against the naive model."""

import csv
import io
import random
from collections import Counter, defaultdict
from datetime import date, timedelta
from decimal import Decimal
from fractions import Fraction

import pytest

from proofplay_dagster.billing import accounting, audit, credits, drafts, issued, revenue_share
from proofplay_dagster.billing.evidence import export, keys
from proofplay_dagster.operations.corrections import correcting
from proofplay_dagster.operations.corrections.requests import VoidLines, Withdraw
from proofplay_dagster.pipeline.verdicts import REASONS
from proofplay_dagster.reports import proof_sources
from proofplay_dagster_tests.billing import naive
from proofplay_dagster_tests.network import Line, at
from proofplay_verify import verify
from proofplay_verify.months import Month

MONTHS = ("2026-03", "2026-04", "2026-05")
# The ends of months, and the days on which Lisbon and Lord Howe change their clocks.
DAYS = ("02-28", "03-28", "03-31", "04-04", "04-30")
ZONES = ("America/Manaus", "America/New_York", "Europe/Lisbon", "Asia/Kathmandu", "Australia/Lord_Howe")
HOURS = (("", ""), ("", ""), ("", ""), ("06:00", "22:00"), ("18:00", "10:00"), ("04:00", "24:00"))
DAYPARTS = (
    *[("", "", "")] * 3,
    ("", "06:00", "18:00"),
    ("sat sun", "", ""),
    ("tue thu sat", "20:00", "05:00"),
)
VENUES = (("Sol", "Rio"), ("Sol", "Recife"), ("Lua", "Rio"), ("", "Rio"))
KEYS = {
    "screens": ("screen_id",),
    "orders": ("order_id",),
    "items": ("order_id", "item"),
    "bookings": ("order_id", "item", "screen_id", "venue", "venue_type", "city", "tag"),
    "creatives": ("order_id", "item", "content_id"),
    "audience": ("screen_id", "day"),
    "venues": ("venue", "city"),
}


def a_screen(rng, screen_id):
    hourly = " ".join(str(rng.randrange(40)) for _ in range(168))
    return {
        "screen_id": screen_id,
        **dict(
            zip(("opens", "closes", "venue", "city"), rng.choice(HOURS) + rng.choice(VENUES), strict=True)
        ),
        "timezone": rng.choice(ZONES),
        "venue_type": rng.choice(["lift", "lobby"]),
        "tags": rng.choice(["gold", "gold,beach", "beach"]),
        "audience": rng.choice(["", "", "2.5", "0.0625", hourly]),
    }


def an_order(rng, order_id):
    return {
        "order_id": order_id,
        "advertiser": "Anyone",
        "starts_on": rng.choice(["2026-02-01", "2026-02-01", "2026-03-29"]),
        "ends_on": rng.choice(["2026-04-30", "2026-06-15"]),
        **order_terms(rng),
    }


def order_terms(rng):
    return {
        "agency_discount": rng.choice(["", "20", "12.5"]),
        "due_days": rng.choice(["", "15"]),
        "cancelled_on": "",
    }


def a_deal(rng):
    pricing = rng.choice(["per_play", "cpm", "flat"])
    prices = ["0.0125", "0.35", "7.77"] if pricing == "per_play" else ["100.00", "333.33", "1234.5"]
    contracted = str(rng.randint(4, 300 if pricing == "cpm" else 40))
    return {
        "pricing": pricing,
        "price": rng.choice(prices),
        "contracted": contracted if pricing == "flat" or rng.random() < 0.7 else "",
        "tolerance": rng.choice(["", "60", "90"]),
    }


def an_item(rng, order_id, item):
    return {
        "order_id": order_id,
        "item": item,
        "starts_on": "",
        "ends_on": rng.choice(["", "", "2026-03-31"]),
        "spot_seconds": rng.choice(["10", "10", "2", "25"]),
        **dict(zip(("weekdays", "from", "until"), rng.choice(DAYPARTS), strict=True)),
        **a_deal(rng),
        "plays_per_day": "",
        "share": "",
    }


def a_booking(rng, order_id, item, screen):
    """It matches the screen for now, and whichever others it may."""
    cells = rng.choice([["screen_id"], ["city"], ["venue_type"], ["tag"], ["venue", "city"], ["tag", "city"]])
    place = screen | {"tag": screen["tags"].split(",")[0]}
    blank = dict.fromkeys(KEYS["bookings"], "") | {"ends_on": rng.choice(["", "2026-04-04"])}
    return blank | {"order_id": order_id, "item": item} | {cell: place[cell] for cell in cells}


def a_creative(order_id, item, content_id, seconds=""):
    return {"order_id": order_id, "item": item, "content_id": content_id, "seconds": seconds}


def airings(rng, screens, orders):
    lines = []
    for screen in screens:
        for day in DAYS:
            # Half run across the network's midnight, and the others across some hour.
            hour = rng.choice([23, rng.randrange(24)])
            start = at(f"2026-{day} {hour:02}:57:30")
            for _ in range(32):
                duration = rng.choice([10_000] * 6 + [25_000] * 4 + [9500, 9499, 9000, 8999, 2000, 2000])
                kind = "partial" if rng.random() < 0.03 else "play"
                order, content = rng.choice([*orders * 4, "", "NOBODY"]), rng.choice("aabc")
                lines.append(
                    Line(len(lines) + 1, start, duration, order, content, kind, screen, rng.randint(1, 2))
                )
                start += duration + rng.choice([0] * 10 + [80, -666, -667, -1500, -1501, -duration])
    return lines


class Catalog(defaultdict):
    """The naive model's catalogue, which loads the same rows into the product's."""

    def __init__(self, finance):
        super().__init__(dict)
        self.finance = finance

    def amend(self, effective=None, **files):
        texts = {}
        for kind, rows in files.items():
            writer = csv.DictWriter(text := io.StringIO(), rows[0])
            writer.writeheader()
            writer.writerows(rows)
            texts[kind] = text.getvalue()
            for row in rows:
                key = tuple(row[cell] for cell in KEYS[kind])
                timeline = self[kind].setdefault(key if key[1:] else key[0], [])
                timeline.append((str(effective or "2000-01-01"), row))
        self.finance.catalog(effective, **texts)

    def latest(self, kind):
        return [timeline[-1][1] for timeline in self[kind].values()]


def first_load(rng, catalog, books):
    screens = [a_screen(rng, f"S{n}") for n in range(5)]
    items = [an_item(rng, f"O{n}", item) for n in range(5) for item in ("1", "2", "30")[: 1 + n % 3]]
    for item, quantity in ((items[0], {"plays_per_day": "1"}), (items[-1], {"share": "0.02"})):
        item |= {
            "pricing": "flat",
            "contracted": "",
            "tolerance": "99",
            "starts_on": "2026-03-31",
            "ends_on": "2026-04-04",
            **quantity,
        }
    slots = {"from": "00:00", "until": "12:00"}, {"from": "03:00", "until": "23:00"}
    catalog.amend(
        screens=screens,
        orders=[an_order(rng, f"O{n}") for n in range(5)],
        items=items,
        bookings=[
            a_booking(rng, *key, rng.choice(screens)) for key in (("O1", ""), ("O1", "2"), ("O2", "30"))
        ],
        creatives=[a_creative("O2", "", "a"), a_creative("O2", "2", "a", "2"), a_creative("O2", "30", "b")],
        audience=[
            {
                "screen_id": screen["screen_id"],
                "day": day,
                **slot,
                "audience": rng.choice(["0", "7", "19.25"]),
            }
            for screen in screens[:3]
            for day, slot in zip(("2026-03-28", "saturday"), slots, strict=True)
        ],
        venues=[
            {"venue": venue, "city": city, "revenue_share": "33.3", "minimum": rng.choice(["", "40.00"])}
            for venue, city in VENUES[:2]
        ],
    )
    for item in (items[0], items[-1]):
        books.signed[item["order_id"], item["item"]] = naive.worked_out(catalog, item)


def dated_changes(rng, catalog, books, month):
    repriced = [
        item for item in catalog.latest("items") if (item["order_id"], item["item"]) not in books.signed
    ]
    orders = [
        order | order_terms(rng)
        for order in rng.sample(catalog.latest("orders"), 2)
        if not order["cancelled_on"]
    ]
    more = {}
    if month == "2026-04":
        orders[0]["cancelled_on"] = "2026-04-30"
        more = {
            "bookings": [a_booking(rng, "O3", "1", rng.choice(catalog.latest("screens")))],
            "creatives": [a_creative("O1", "1", "b")],
            "venues": [catalog.latest("venues")[0] | {"revenue_share": "50"}],
        }
    catalog.amend(
        date.fromisoformat(f"{month}-01") + timedelta(days=rng.choice([0, 3, 28])),
        screens=[a_screen(rng, screen_id) for screen_id in rng.sample(list(catalog["screens"]), 2)],
        orders=orders,
        items=[item | a_deal(rng) for item in rng.sample(repriced, 4)],
        **more,
    )


def corrections(rng):
    """For each month. Some reach lines that come later, and some reach back into closed months."""
    one, another, a_third = rng.sample([f"S{n}" for n in range(5)], 3)
    first, last = (date.fromisoformat(f"2026-{day}") for day in (rng.choice(DAYS[:2]), rng.choice(DAYS[2:4])))
    return [
        [VoidLines(one, boot=rng.randint(1, 2))],
        [VoidLines(another, first=first, last=last), VoidLines(one, first=last, last=last)],
        [Withdraw(1), VoidLines(a_third, boot=1, first=last), Withdraw(2)],
    ]


@pytest.mark.parametrize("seed", [1, 2])
def test_random_months_agree_with_the_naive_model(finance, seed):
    rng, earlier, warehouse = random.Random(seed), ("bill", "settled")[seed % 2], finance.warehouse
    catalog, books = Catalog(finance), naive.Books(MONTHS[0] if earlier == "settled" else "")
    first_load(rng, catalog, books)
    lines = airings(rng, [f"S{n}" for n in range(6)], [f"O{n}" for n in range(6)])
    arrival = {line: rng.choice([0, 0, 0, 1, 2]) for line in lines}
    seen, closed, judged, voids = set(), {}, {}, {}
    by_month = corrections(random.Random(seed))
    for wave, name in enumerate(MONTHS):
        month, arrived = Month.parse(name), [line for line in lines if arrival[line] == wave]
        finance.load(arrived, *(("legacy", "3.5") if wave == 1 else ()))
        if wave == 1:
            catalog.amend(
                screens=[a_screen(rng, "S5")], orders=[an_order(rng, "O5")], items=[an_item(rng, "O5", "4")]
            )
        dated_changes(rng, catalog, books, name)
        charges = Counter({rng.choice(list(catalog["orders"])): Decimal("12.34")})
        credits.charge(warehouse, month, *charges.most_common(1)[0], "Artwork")
        for request in by_month[wave]:
            number = correcting.apply(warehouse, request, "ana", "A mistake").number
            if isinstance(request, Withdraw):
                del voids[request.number]
            else:
                voids[number] = request
        if wave == 2:  # The other closes find their summaries stale.
            finance.carry_on()
            previews = drafts.preview(warehouse, month, earlier)

        closed[name] = finance.close(name, earlier)
        if wave == 1:
            proof = proof_sources.as_invoiced(warehouse, f"O{seed}", month, ["screen", "window"])

        known = [
            line for line in lines if arrival[line] <= wave and not naive.is_voided(line, voids.values())
        ]
        judged[name] = {line: naive.verdict(catalog, line, known, arrival[line] == 1) for line in known}
        billable = [
            (line, item, naive.audience(catalog, line, "3.5" * (arrival[line] == 1)))
            for line, (_, item) in judged[name].items()
            if item
        ]
        invoices, values, statements = books.close(catalog, name, billable, charges)
        figures = next(iter(invoices.values()))
        assert {
            order: {f: getattr(invoice, f) for f in figures} for order, invoice in closed[name].items()
        } == invoices
        stated = revenue_share.statements(warehouse, month)
        assert {(row.venue, row.city): (row.revenue, row.owed) for row in stated} == statements
        rows = [
            (order, row) for order, its_rows in issued.item_rows(warehouse, month).items() for row in its_rows
        ]
        for key, value in values.items():
            amounts = [row.amount for order, row in rows if (order, row.item) == key]
            assert abs(Fraction(sum(amounts)) - value) <= Fraction(len(amounts), 100)
        explained = Counter()
        for row in accounting.rows(warehouse, month, by="item"):
            explained[row["order_id"]] += row["amount"]
        assert explained == Counter({order: invoice.payable for order, invoice in closed[name].items()})
        seen |= {reason for reason, _ in judged[name].values()} | {row.kind for _, row in rows}

    assert seen == {*REASONS, "delivery", "rest"}
    assert [invoice.payable for invoice in previews.invoices] == [
        i.payable for i in closed[MONTHS[2]].values()
    ]
    assert {month: finance.invoices(month) for month in MONTHS} == closed
    april, trusted = Month.parse("2026-04"), [keys.signing_key(finance.home).public_key()]
    assert audit.problems(warehouse, april) == []
    assert (
        proof_sources.as_invoiced(warehouse, f"O{seed}", april, ["screen", "window"]).counted == proof.counted
    )
    assert any(invoice.late_units for invoice in closed["2026-04"].values())
    paths = {invoice: finance.folder / order_id for order_id, invoice in closed["2026-04"].items()}
    export.save_all(warehouse, april, paths, finance.folder)
    for invoice, path in paths.items():
        assert verify.verify(path, trusted).verdicts == Counter(
            reason
            for line, (reason, _) in judged["2026-04"].items()
            if line.order == invoice.order_id and line.start < at("2026-05-01")
        )
