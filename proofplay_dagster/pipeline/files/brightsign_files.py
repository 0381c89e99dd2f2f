"""BrightSign's log files: a header that names the player, and then a line for each thing that it did."""

import re
from itertools import chain
from pathlib import Path

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.files import files, vendor_files
from proofplay_dagster.pipeline.files.screen_rows import Advance
from proofplay_dagster.pipeline.files.vendor_files import Rows, SkippedRow, VendorRow
from proofplay_dagster.pipeline.parsing.formats import brightsign
from proofplay_dagster.pipeline.parsing.formats.options import RowOptions

_VERSION = rb"BrightSignLogVersion\t[1-4]\s*"
_HEADER = re.compile(rb"([A-Za-z][\w ]*)\t([^\t]*)")
_OTHER_KINDS = {b"L=e\t": "event", b"L=s\t": "state", b"L=d\t": "diagnostic", b"L=u\t": "variable"}


def rows(screen_id: str, options: RowOptions, advance: Advance, path: Path) -> Rows:
    """The screen is `screen_id`, or else the serial number in the header."""
    lines = files.lines(files.log_blocks(path, "brightsign", advance))
    if not (first := next(lines, None)):
        return
    if not re.fullmatch(_VERSION, first[1]):
        raise ProofplayError(
            "it is not a brightsign log: it does not begin with BrightSignLogVersion 1 to 4."
        )
    serial = ""
    for number, line in chain([first], lines):
        if header := _HEADER.fullmatch(line):
            if header[1] == b"SerialNumber":
                serial = header[2].decode(errors="replace").strip()
        elif kind := _OTHER_KINDS.get(line[:4]):
            yield SkippedRow(number, kind)
        elif screen := screen_id or serial:
            yield VendorRow(
                number, screen, line, vendor_files.airing_or_none(brightsign.parse, line, options)
            )
        else:
            raise ProofplayError("its header has no SerialNumber. Give its screen with --screen.")
