"""The dry run explains in plain Python what the importer decides by column. They must never disagree."""

from itertools import product
from random import Random

from player_agent import protocol
from proofplay_dagster import days
from proofplay_dagster.ingest import dry_run
from proofplay_dagster_tests.network import Line, an_upload

NUMBERS = [
    b"0",
    b"-1",
    b"+1",
    b"1.0",
    b"1e3",
    b"007",
    b"9" * 18,
    b"9" * 19,
    b"%d" % (2**64 - 1),
    b"%d" % 2**64,
]
TEXTS = [
    b"",
    b" ",
    b"PLAY",
    b"boot",
    b"MALL-1",
    b"x" * 65,
    "🎬".encode() * 64,
    b"x" * 950,
    b"\xff",
    b"\xc2\x85",
]
BYTES = b";\r\t\x00\x7f -gF0"


def a_line(random, boot, seq, now):
    start = now - random.choice([10**4, 10**7, 10**8, 2 * 10**8, 10**11, -(10**7), now - now // 1000])
    line = Line(seq, start, random.choice([0, 10_000, 10_000, 3_600_000, 3_600_001, -1]), boot=boot)
    fields = str(line).encode().split(b";")
    if random.random() < 0.4:
        fields[random.randrange(9)] = random.choice(NUMBERS + TEXTS)
    text = bytearray(b";".join(fields))
    if random.random() < 0.2:
        place = random.choice([random.randrange(len(text)), len(text)])
        text[place : place + random.randrange(2)] = bytes([random.choice(BYTES)])
    return random.choice([bytes(text)] * 30 + [b"", b" \t\r"])


def test_dry_run_and_import_give_every_line_the_same_reason(network):
    random, now = Random(1), days.now_ms()
    clocks = [{}, *({protocol.CLOCK_HEADER: str(ms)} for ms in (now, now // 1000, now - 10**8, now + 10**8))]
    others = [{}, {protocol.UNVERIFIED_HEADER: "1"}, {protocol.REPLACED_HEADER: str(now - 10**6)}]
    uploads = []
    for boot, (clock, other, names_boot) in enumerate(product(clocks, others, [True, False]), 100):
        text = b"\n".join(a_line(random, boot, seq, now) for seq in range(1000, 1150))
        headers = clock | other | ({protocol.BOOT_HEADER: str(boot)} if names_boot else {})
        screen = f"S{boot}"
        uploads.append(an_upload(text.replace(b"LIFT-1", screen.encode()), screen, now, headers))
    network.publish(*uploads)
    network.import_waiting()

    first_ms = days.start_ms(network.home.settings.first_day, network.warehouse.zone)
    reports = [dry_run.check(upload, first_ms) for upload in uploads]
    foretold = {(report.screen_id, bad.line, bad.reason) for report in reports for bad in report.bad}
    rows = network.warehouse.rows("SELECT screen_id, line_number, reason FROM set_aside_lines")
    assert foretold == {tuple(row.values()) for row in rows}
    assert len({reason for *_, reason in foretold}) == 10
    assert sum(report.lines for report in reports) == network.warehouse.value(
        "SELECT sum(received) FROM staged_batches"
    )
