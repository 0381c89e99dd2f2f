"""A bad line is set aside with its reason, and holds up nothing else."""

import gzip
import random
from dataclasses import replace

import pytest
from confluent_kafka import Producer

from proofplay_dagster.broker.kafka.topic import Address
from proofplay_dagster.days import now_ms
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster_tests.local.waiting import eventually
from proofplay_dagster_tests.network import Line, an_upload, at, plays

NINE = at("2026-10-05 09:00")
GOOD = Line(7, NINE)


def with_field(number, value):
    fields = str(GOOD).encode().split(b";")
    fields[number] = value
    return b";".join(fields)


# Each line, why it is set aside, and whether its boot and seq still count as received.
BAD_LINES = [
    (b"\xff\xff;torn", "unreadable", False),
    (str(GOOD).encode()[:-5], "unreadable", True),
    (str(GOOD).encode() + b";tenth", "unreadable", False),
    (b"\x00" * 500, "unreadable", False),
    (b"boot;seq;order_id;content_id;type;start;end;screen_id;uuid", "unreadable", False),
    (with_field(0, str(2**64).encode()), "unreadable", False),
    (with_field(1, b"-1"), "unreadable", False),
    (with_field(1, b"0x10"), "unreadable", False),
    (with_field(2, b"x" * 65), "unreadable", True),
    (with_field(2, b"x" * 2_000_000), "unreadable", True),
    (with_field(2, b"tab\there"), "unreadable", True),
    (with_field(3, b"latin-1 \xe9"), "unreadable", True),
    (with_field(3, b"lone\rreturn"), "unreadable", True),
    (with_field(5, b"1.79e12"), "unreadable", False),
    (with_field(5, b"9" * 30), "unreadable", False),
    (with_field(8, b"g" * 8 + str(GOOD).encode()[-28:]), "unreadable", True),
    (with_field(7, b"MALL-1"), "wrong_screen", False),
    (with_field(7, b"lift-1"), "wrong_screen", False),
    (with_field(4, b"PLAY"), "unknown_type", True),
    (with_field(4, b"renumbered"), "unknown_type", True),
    (str(GOOD.but(duration=-1)).encode(), "ends_before_start", True),
    (str(GOOD.but(duration=3_600_001)).encode(), "too_long", True),
    (str(GOOD.but(duration=2**32)).encode(), "too_long", True),
    (str(GOOD.but(start=at("2026-01-01") - 1)).encode(), "before_first_day", True),
    (str(GOOD.but(start=-5000)).encode(), "before_first_day", True),
    (str(GOOD.but(start=10**17)).encode(), "in_the_future", True),
]


def set_aside_rows(network):
    return network.warehouse.rows(
        "SELECT line_number, hex(text) AS bytes, reason, seq "
        "FROM set_aside_lines ORDER BY batch, upload, line_number"
    )


def test_each_bad_line_is_set_aside_with_its_bytes_and_the_others_go_on(network):
    good = [str(line).encode() for line in plays(len(BAD_LINES), first_seq=100)]
    mixed = [text for pair in zip(good, (bad for bad, _, _ in BAD_LINES), strict=True) for text in pair]
    network.receive(an_upload(plays(3, screen="MALL-1")), an_upload(b"\n".join(mixed), "LIFT-1"))

    found = [
        (row["line_number"], bytes.fromhex(row["bytes"]), row["reason"], row["seq"])
        for row in set_aside_rows(network)
    ]
    assert found == [
        (2 * place + 2, text, reason, 7 if numbered else None)
        for place, (text, reason, numbered) in enumerate(BAD_LINES)
    ]
    assert network.plays_by_day() == {"2026-10-05": len(good) + 3}
    assert network.books()["received"] == len(mixed) + 3


def test_lines_at_the_very_limits_are_accepted_as_they_were_sent(network):
    received = now_ms()
    lines = [
        Line(1, at("2026-01-01"), 3_600_000, order="007", boot=2**64 - 1),
        Line(2, received + 600_000, 0, order="广告" * 32, content='"quoted" \\N, null'),
        Line(3, NINE, order=" 7 ", content="🙂" * 64),
    ]
    network.receive(an_upload([*lines, Line(4, received + 600_001)], received=received))
    stored = network.warehouse.rows("SELECT boot, order_id, content_id, duration_ms FROM plays ORDER BY seq")
    assert [tuple(row.values()) for row in stored] == [
        (x.boot, x.order, x.content, x.duration) for x in lines
    ]
    assert network.set_aside() == ["in_the_future"]


@pytest.mark.parametrize("gzipped", [True, False])
def test_a_file_from_windows_with_blank_lines_counts_like_a_clean_one(network, gzipped):
    first, second, third = map(str, plays(3))
    text = f"\ufeff{first}\r\n\r\n \t\r\n{second[:-36]}{second[-36:].upper()}\r\n\n{third}".encode()
    body = gzip.compress(text[:50]) + gzip.compress(text[50:]) if gzipped else text
    network.receive(
        replace(an_upload(text, "LIFT-1"), body=body, gzipped=gzipped), an_upload(b"\n \n", "MALL-1")
    )
    assert network.books() == {"received": 3, "accepted": 3, "duplicates": 0, "set_aside": 0}


def test_a_message_that_cannot_be_read_is_set_aside_whole(network):
    damaged = replace(an_upload(plays(5)), body=b"\x1f\x8b not gzip \xff")
    network.publish(damaged, an_upload(plays(2)))
    address = Address.parse(network.home.settings.broker_url)
    stranger = Producer(address.client_settings())
    stranger.produce(address.topic, str(GOOD).encode(), b"LIFT-1")
    assert stranger.flush(30) == 0
    network.catch_up()

    assert {(row["reason"], bytes.fromhex(row["bytes"])) for row in set_aside_rows(network)} == {
        ("unreadable_message", damaged.body),
        ("unreadable_message", str(GOOD).encode()),
    }
    assert network.books() == {"received": 4, "accepted": 2, "duplicates": 0, "set_aside": 2}


def test_a_screens_junk_is_counted_past_its_allowance_and_no_line_with_numbers_is_lost(network):
    received, numbered = now_ms(), str(GOOD).encode()[:-5]
    junk = an_upload(b"x\n" * 600_000 + numbered + f"\n{GOOD}".encode(), "LIFT-1", received)
    network.receive(junk, an_upload([b"y" * 1_500_000] * 2, "MALL-1", received))
    network.receive(an_upload(b"x\n" * 50, "LIFT-1", received), an_upload(b"torn", "QUIET-1", received))
    assert network.books() == {"received": 600_055, "accepted": 1, "duplicates": 0, "set_aside": 600_054}
    sql = "SELECT screen_id, count(), countIf(text != ''), count(seq) FROM set_aside_lines"
    assert [tuple(row.values()) for row in network.warehouse.rows(f"{sql} GROUP BY 1 ORDER BY 1")] == [
        ("LIFT-1", 1003, 1001, 1),
        ("MALL-1", 2, 1, 0),
        ("QUIET-1", 1, 1, 0),
    ]
    assert network.json("set-aside", "list")[0]["lines"] == 600_051
    assert network.json("set-aside", "show", "--screen", "LIFT-1")[0]["text"].startswith("(50 unreadable")


def test_the_parts_of_large_batches_merge(warehouse):
    for _ in range(8):
        warehouse.execute("INSERT INTO raw_uploads (body) SELECT randomString(5000000)")
        warehouse.execute(
            "INSERT INTO staged_lines (uuids) SELECT arrayMap(n -> generateUUIDv4(n), range(320000))"
        )
    eventually(lambda: warehouse.value("SELECT uniqExact(_part) FROM raw_uploads") < 8)
    eventually(lambda: warehouse.value("SELECT uniqExact(_part) FROM staged_lines") < 8)


def test_one_batch_may_span_more_days_than_clickhouse_likes_partitions(network):

    lines = [Line(day + 1, at("2026-02-01") + day * 86_400_000) for day in range(120)]
    raw.store(network.warehouse, [an_upload(lines)], ["0:0"], "player")
    network.stage_and_load()
    assert network.books()["accepted"] == 120


def test_randomly_damaged_uploads_lose_no_undamaged_line(network):
    draw = random.Random(1)
    uploads, intact, received = [], set(), 0
    for screen in map(str, range(300)):
        lines = plays(20, screen=screen)
        text = bytearray("".join(f"{line}\n" for line in lines).encode())
        for _ in range(draw.randrange(12)):
            place = draw.randrange(len(text))
            text[place : place + draw.randrange(4)] = draw.choice(
                [draw.randbytes(2), b";", b"\r", b"\n", b'"', b"-", b""]
            )
        survivors = bytes(text).split(b"\n")
        received += sum(bool(line.strip()) for line in survivors)
        intact |= {(screen, line.seq, line.start) for line in lines if str(line).encode() in survivors}
        uploads.append(an_upload(bytes(text), screen))
    network.receive(*uploads)

    stored = network.warehouse.rows("SELECT screen_id, seq, toUnixTimestamp64Milli(started_at) FROM plays")
    assert intact <= {tuple(row.values()) for row in stored}
    assert network.books()["received"] == received
