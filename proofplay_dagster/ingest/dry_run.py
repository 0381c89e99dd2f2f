"""What the import would say of an upload, line by line and field by field, for a client's developer.

The importer's parser is built for speed, and gives only a reason. A property test keeps the two in step.
"""

import re
from codecs import BOM_UTF8
from dataclasses import dataclass, field
from http import HTTPStatus

from player_agent import protocol
from proofplay_dagster.broker.interface import Upload
from proofplay_dagster.ingest.bodies import text_of
from proofplay_dagster.ingest.limits import Refusal
from proofplay_dagster.ingest.receipt import MAX_AHEAD_MS, YEAR_2000_MS, skew_ms

MAX_LINES = 5000

_TYPES = protocol.AIRING_TYPES + protocol.EVENT_TYPES
_NAMES = ("boot", "seq", "order_id", "content_id", "type", "start", "end", "screen_id", "uuid")
_ID = f"text of up to {protocol.MAX_ID_CHARACTERS} characters in UTF-8, with no control character"
_INSTANT = (re.compile(rb"-?[0-9]{1,18}"), "Unix milliseconds, as a whole number")
_TEXT = (re.compile(rb"[^\x00-\x1f\x7f]*"), _ID)
_FORMS = {
    "boot": (re.compile(rb"[0-9]{1,20}"), "a whole number from 0 to 2^64 - 1"),
    "seq": (re.compile(rb"[0-9]{1,18}"), "a whole number of up to 18 digits"),
    "start": _INSTANT,
    "end": _INSTANT,
    "uuid": (re.compile(rb"(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"), "a UUID with its dashes"),
}


@dataclass(frozen=True)
class BadLine:
    line: int
    reason: str  # The one for which it would be set aside.
    field: str | None
    cause: str


@dataclass
class Report:
    screen_id: str
    clock_correction_ms: int  # What would be added to the times of the boot that the upload names.
    lines: int = 0
    good: int = 0
    bad: list[BadLine] = field(default_factory=list)


class _Bad(Exception):
    """A reason, a field and a cause."""


def check(upload: Upload, first_ms: int) -> Report:
    """`first_ms` is the start of the network's first day. Earlier uploads are not looked at."""
    text = text_of(upload.body, upload.gzipped).removeprefix(BOM_UTF8).removesuffix(b"\n")
    if text.count(b"\n") >= MAX_LINES:
        raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"A dry run takes up to {MAX_LINES:,} lines.")
    skew = skew_ms(upload.headers, upload.received_ms) or 0
    is_corrected = protocol.BOOT_HEADER in upload.headers and not _is_unverified(upload)
    report = Report(upload.screen_id, skew if is_corrected else 0)
    for number, line in enumerate(text.split(b"\n"), 1):
        if line.strip():
            report.lines += 1
            try:
                _check_time(upload, *_read(line, upload.screen_id), skew, first_ms)
                report.good += 1
            except _Bad as bad:
                report.bad.append(BadLine(number, *bad.args))
    return report


def _read(line: bytes, screen_id: str) -> tuple[int, int]:
    """The boot and the start of a line that is sound in itself."""
    if len(line) + 1 >= protocol.MAX_LINE_BYTES:
        raise _Bad("unreadable", None, f"The line has {len(line):,} bytes. Is its newline missing?")
    if len(values := line.removesuffix(b"\r").split(b";")) != len(_NAMES):
        raise _Bad("unreadable", None, f"The line has {len(values)} fields, not the 9 of {';'.join(_NAMES)}.")
    fields = dict(zip(_NAMES, values, strict=True))
    for name, value in fields.items():
        form, wanted = _FORMS.get(name, _TEXT)
        is_bad_id = name in ("order_id", "content_id") and not _is_id(value)
        if is_bad_id or not form.fullmatch(value) or (name == "boot" and int(value) >= 2**64):
            raise _Bad("unreadable", name, f"{_shown(value)} is not {wanted}.")
    if fields["screen_id"] != screen_id.encode():
        raise _Bad(
            "wrong_screen", "screen_id", f"{_shown(fields['screen_id'])} is not the token's, {screen_id!r}."
        )
    if fields["type"].decode(errors="replace") not in _TYPES:
        raise _Bad("unknown_type", "type", f"{_shown(fields['type'])} is not one of {', '.join(_TYPES)}.")
    if (duration := int(fields["end"]) - int(fields["start"])) < 0:
        raise _Bad("ends_before_start", "end", f"It is {-duration:,} ms before the start.")
    if duration > protocol.MAX_DURATION_MS:
        raise _Bad("too_long", "end", f"It is {duration:,} ms after the start, which is over an hour.")
    return int(fields["boot"]), int(fields["start"])


def _check_time(upload: Upload, boot: int, start: int, skew: int, first_ms: int) -> None:
    latest_ms = upload.received_ms + MAX_AHEAD_MS
    if _is_unverified(upload):
        raise _Bad("unverified_clock", None, f"The upload has {protocol.UNVERIFIED_HEADER}: 1.")
    if skew:
        off = f"{protocol.CLOCK_HEADER} is {abs(skew):,} ms {'behind' if skew > 0 else 'ahead'}"
        if upload.headers.get(protocol.BOOT_HEADER) != str(boot):
            raise _Bad("wrong_clock", "boot", f"{off}, and {protocol.BOOT_HEADER} does not name this boot.")
        if not YEAR_2000_MS <= (start := start + skew) <= latest_ms:
            raise _Bad("wrong_clock", "start", f"{off}, but this line cannot be off by as much.")
    if start < first_ms:
        hint = " Is it in seconds? Send milliseconds." if first_ms <= start * 1000 <= latest_ms else ""
        raise _Bad("before_first_day", "start", f"It is before the network's first day.{hint}")
    if start > latest_ms:
        raise _Bad("in_the_future", "start", f"It is {start - upload.received_ms:,} ms from now.")
    if start >= int(upload.headers.get(protocol.REPLACED_HEADER, start + 1)):
        raise _Bad("replaced_player", "start", "It is after another player enrolled for this screen.")


def _is_unverified(upload: Upload) -> bool:
    return upload.headers.get(protocol.UNVERIFIED_HEADER) == "1"


def _is_id(value: bytes) -> bool:
    try:
        return protocol.is_id(value.decode())
    except UnicodeDecodeError:
        return False


def _shown(value: bytes) -> str:
    return repr(value[:80].decode(errors="replace"))
