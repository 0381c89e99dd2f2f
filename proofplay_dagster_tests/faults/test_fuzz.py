"""The upload path under mangled and oversized input, against the contract read a line at a time."""

import gzip
import random
import re
import subprocess
import sys
import time
import zlib
from codecs import BOM_UTF8
from dataclasses import replace

import psutil
import pytest

from player_agent.protocol import AIRING_TYPES, EVENT_TYPES, MAX_INFLATED_BYTES
from proofplay_dagster.ingest.inflate import DamagedGzip, InflatesTooFar, inflate
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster.pipeline.parsing import parser, upload_text
from proofplay_dagster.pipeline.parsing.lines import TYPES, Reason
from proofplay_dagster_tests.network import an_upload, plays

MAX_IMPORTER_BYTES = 1_000_000_000
SCRAPS = [
    *(bytes([byte]) for byte in b';\r\n\t\x0b\x0c "\\-+.,0e\x00\x1c\x7f\x80\xff'),
    *(text.encode() for text in ("\r\n", "\ufeff", "\x85", "\u2028", "٣", "é", "\\N", "null", "0x1F")),
    b"\xed\xa0\x80",
]
FIELDS = [
    *(
        str(number).encode()
        for number in (0, -1, "-0", "007", 10**18 - 1, 10**18, 1 - 10**18, 2**64 - 1, 2**64)
    ),
    *(
        text.encode()
        for text in ("", "boot", "partial", "renumbered", "PLAY", "🙂" * 64, "x" * 65, "x" * 2000)
    ),
    *(b"LIFT-0", b"LIFT-1", b"3F2B8C1E-77AA-8D10-9C55-0E4100000412"),
]
IMPORT = """
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_dagster_tests.network import Network
with open_warehouse() as warehouse:
    Network(warehouse).import_waiting()
print(open("/proc/self/status").read())
"""


def mangled(draw, text, times):
    text = bytearray(text)
    for _ in range(times):
        place = draw.randrange(len(text) + 1)
        text[place : place + draw.randrange(3)] = draw.choice([*SCRAPS, b"", draw.randbytes(2)])
    return bytes(text)


def a_text(draw, screen):
    rows = []
    for line in plays(draw.randrange(12), screen=screen):
        fields = str(line).encode().split(b";")
        if draw.random() < 0.5:
            fields[draw.randrange(9)] = draw.choice(FIELDS)
        rows.append(draw.choice([b";".join(fields)] * 9 + SCRAPS[:1] + [draw.choice(SCRAPS)]))
    return mangled(draw, draw.choice([b"\n", b"\r\n"]).join([*rows, b""]), draw.randrange(5))


def plainly_inflated(body):
    """The text, or None."""
    text = b""
    while True:
        member = zlib.decompressobj(31)
        try:
            text += member.decompress(body)
        except zlib.error:
            return None
        if not member.eof or not (body := member.unused_data):
            return text if member.eof else None


def is_id(field):
    text = field.decode(errors="surrogateescape")
    return len(text) <= 64 and not re.search("[\x00-\x1f\x7f-\x9f\udc80-\udcff]", text)


def plainly_read(line, screen):
    """A line's values, or why it is set aside."""
    line = line.removesuffix(b"\r")
    if line.count(b";") != 8 or re.search(rb"[\x00-\x1f\x7f]", line) or len(line) > 1021:
        return Reason.UNREADABLE
    boot, seq, order, content, kind, start, end, own_screen, uuid = line.split(b";")
    forms = [(rb"\d{1,20}", boot), (rb"\d{1,18}", seq), (rb"-?\d{1,18}", start), (rb"-?\d{1,18}", end)]
    forms.append((rb"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", uuid))
    if not (
        all(re.fullmatch(*form) for form in forms) and int(boot) < 2**64 and is_id(order) and is_id(content)
    ):
        return Reason.UNREADABLE
    if own_screen != screen.encode():
        return Reason.WRONG_SCREEN
    if (kind := kind.decode("latin-1")) not in AIRING_TYPES + EVENT_TYPES:
        return Reason.UNKNOWN_TYPE
    if not 0 <= (duration := int(end) - int(start)) <= 3_600_000:
        return Reason.ENDS_BEFORE_START if duration < 0 else Reason.TOO_LONG
    uuid = bytes.fromhex(uuid.decode().replace("-", ""))
    return int(boot), int(seq), TYPES.index(kind), order, content, int(start), duration, uuid


@pytest.mark.parametrize("seed", range(4))
def test_mangled_uploads_parse_as_they_do_a_line_at_a_time(seed, monkeypatch):
    if seed % 2:  # As if the uploads were large, and so were read in parts.
        monkeypatch.setattr(upload_text, "_PART_BYTES", 600)
    draw, uploads, due = random.Random(seed), [], {}
    for number in range(2000):
        screen = f"LIFT-{number % 3}"
        upload = an_upload(a_text(draw, screen), screen)
        uploads.append(upload := replace(upload, body=mangled(draw, upload.body, draw.random() < 0.05)))
        if (text := plainly_inflated(upload.body)) is None:
            due[number, 0] = Reason.UNREADABLE_MESSAGE
        for place, line in enumerate((text or b"").removeprefix(BOM_UTF8).split(b"\n"), 1):
            if line.strip():
                due[number, place] = plainly_read(line, screen)
    parsed = parser.parse(raw.table(uploads, [""] * len(uploads), raw.PLAYER))

    values = ("boot", "seq", "type", "order_id", "content_id", "sent_ms", "duration_ms", "uuid")
    found = [(line, tuple(line[name] for name in values)) for line in parsed.lines.to_pylist()]
    found += [(line, line["reason"]) for line in parsed.rejects.table().to_pylist()]
    assert {(line["upload"], line["line_number"]): fate for line, fate in found} == due
    assert len(found) == parsed.received == len(due)
    assert {fate for fate in due.values() if isinstance(fate, Reason)} == set(list(Reason)[:6])


def test_mangled_gzip_inflates_as_zlib_has_it_or_is_refused():
    draw = random.Random(0)
    for _ in range(10_000):
        texts = [
            draw.randbytes(draw.choice([0, 9, 20_000])) + b"line\n" * 9 for _ in range(draw.randint(1, 2))
        ]
        body = b"".join(gzip.compress(text, draw.choice([0, 1]), mtime=0) for text in texts)
        body = mangled(draw, body, draw.randrange(3))[: draw.choice([None, None, draw.randrange(len(body))])]
        try:
            assert inflate(body) == b"".join(texts) or inflate(body) == plainly_inflated(body)
        except DamagedGzip:
            assert plainly_inflated(body) is None


def test_a_gzip_of_a_gigabyte_is_refused_at_the_limit():
    with pytest.raises(InflatesTooFar):
        inflate(gzip.compress(bytes(MAX_INFLATED_BYTES)) * 60)


def import_with_memory_capped():
    """In a process of its own, which is killed at the cap. Its own high-water mark has the last word."""
    with psutil.Popen([sys.executable, "-c", IMPORT], stdout=subprocess.PIPE, text=True) as importer:
        while importer.poll() is None:
            if importer.memory_info().rss > MAX_IMPORTER_BYTES:
                importer.kill()
            time.sleep(0.02)
        assert importer.returncode == 0
        peak = int(re.search(r"VmHWM:\s+(\d+) kB", importer.stdout.read())[1]) * 1024
    print(f"The importer's peak: {peak:,} bytes.")
    assert peak < MAX_IMPORTER_BYTES


def test_uploads_of_16_mib_of_two_byte_lines_are_imported_within_a_gigabyte(network):
    lines, count = MAX_INFLATED_BYTES // 2, 2
    network.publish(*(an_upload(b"x\n" * lines, f"LIFT-{n}") for n in range(count)), an_upload(plays(3)))
    import_with_memory_capped()
    due = {"received": count * lines + 3, "accepted": 3, "duplicates": 0, "set_aside": count * lines}
    assert network.books() == due


def test_uploads_of_one_endless_line_or_of_nothing_but_newlines_are_too(network):
    texts = [b"x" * MAX_INFLATED_BYTES] * 7 + [b";" * MAX_INFLATED_BYTES, b"\n" * MAX_INFLATED_BYTES]
    network.publish(*(an_upload(text, "LIFT-1") for text in texts))
    import_with_memory_capped()
    assert network.books() == {"received": 8, "accepted": 0, "duplicates": 0, "set_aside": 8}
