"""Finding log files, opening them, and naming what kind they are."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Collection, Iterable, Iterator
from io import BufferedReader, FileIO
from itertools import chain
from pathlib import Path

from isal import igzip, isal_zlib

from proofplay_dagster.errors import ProofplayError

_FIRST_BYTES = 64 * 1024  # All of a small file, in one read.
_READ_BYTES = 120 * 1024  # A larger buffer would be mapped and unmapped for each read.

MAX_LINE_BYTES = 64 * 1024

JSON = "JSON, such as --source broadsign takes"
ZIP = "a zip archive. Unpack it first."
UTF_16 = "UTF-16 text. Save it as UTF-8."

_KINDS = {
    rb"<": "XML, such as --source xibo takes",
    rb"[{\[]": JSON,
    rb"[^\n]*FromDT": "a CMS's export, such as --source xibo takes",
    rb"\d+\t\d{4}-\d\d-\d\d": "a daily log, such as --source broadsign takes",
    rb"BrightSignLogVersion": "a player's log, such as --source brightsign takes",
    rb"\d+;\d+;(?:[^;\n]*;){3}\d+;\d+;[^;\n]*;": "a Proofplay player's log",
    rb"\d+;\d+;(?:[^;\n]*;){3}\d{4}-\d\d-\d\d": "a play log, such as --source legacy takes",
    rb"PAR1": "Parquet",
}
# Some rows inside these would read, among debris, so the first bytes decide.
_WRAPPINGS = {
    rb"PK\x03\x04": ZIP,
    rb"(?s:.){257}ustar(?:\x0000|  \0)": "a tar archive. Unpack it first.",
    rb"\xff\xfe(?:[\t-~]\0){8}|\xfe\xff(?:\0[\t-~]){8}": UTF_16,
}
_ANY_WRAPPING = re.compile(b"|".join(b"(%s)" % pattern for pattern in _WRAPPINGS))


def find(paths: Iterable[Path]) -> list[Path]:
    """The files, and those in the folders at any depth but for hidden ones, each once."""
    return list(dict.fromkeys(each for path in paths for each in (_below(path) if path.is_dir() else [path])))


def _below(folder: Path) -> Iterator[Path]:
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        raise ProofplayError(f"{folder} cannot be read: {error.strerror}.") from None
    for entry in entries:
        if not entry.name.startswith("."):
            is_folder = entry.is_dir(follow_symlinks=False)
            yield from _below(folder / entry.name) if is_folder else [folder / entry.name]


def blocks(path: Path, advance: Callable[[int], None]) -> Iterator[bytes]:
    """A file's content, inflated if it is gzip. `advance` is told of the bytes read from the disk."""
    try:
        with BufferedReader(FileIO(path), _FIRST_BYTES) as file:
            is_gzip = file.peek(2).startswith(b"\x1f\x8b")
            content = igzip.open(file) if is_gzip else file  # type: ignore[no-untyped-call]
            position = 0
            while block := content.read1(_READ_BYTES):
                # `tell` releases the interpreter's lock, which is slow, so only gzip asks for it.
                read = file.tell() - position if is_gzip and file.seekable() else len(block)
                advance(read)
                position += read
                yield block
    except (EOFError, igzip.BadGzipFile, isal_zlib.error):  # type: ignore[misc]  # The stub is wrong.
        raise ProofplayError("its gzip is cut short or damaged.") from None
    except OSError as error:
        raise ProofplayError(f"it cannot be read: {error.strerror}.") from None


def log_blocks(
    path: Path, source: str, advance: Callable[[int], None], readable: Collection[str] = ()
) -> Iterator[bytes]:
    """The same, but raises if the file is another source's, or has a `wrapping` that is not `readable`."""
    for number, block in enumerate(blocks(path, advance)):
        if not number and (seems := kind(block)) and source not in seems:
            raise ProofplayError(f"it is not a {source} log, but {seems}.")
        if not number and (wrapped := wrapping(block)) and wrapped not in readable:
            raise ProofplayError(f"it is {wrapped}")
        yield block


def whole(each_block: Iterable[bytes], max_bytes: int) -> bytes:
    content = bytearray()
    for block in each_block:
        content += block
        if len(content) > max_bytes:
            raise ProofplayError(f"it holds over {max_bytes >> 20} MiB. Split it.")
    return bytes(content)


def lines(each_block: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """The numbered lines that are not blank, without their line ends, NULs and byte order marks."""
    rest, number = b"", 0
    for block in chain(each_block, [b"\n"]):
        *ended, rest = (rest + block.replace(b"\0", b"")).split(b"\n")
        for line in ended:
            number += 1
            if (text := line.removeprefix(BOM_UTF8).rstrip(b"\r")).strip():
                yield number, text
        if len(rest) > MAX_LINE_BYTES:
            raise ProofplayError(f"row {number + 1:,} is longer than {MAX_LINE_BYTES >> 10} KiB.")


def kind(content: bytes) -> str | None:
    """What a file seems to be, going by its first bytes."""
    head = content[:4096].replace(b"\0", b"").removeprefix(BOM_UTF8).lstrip()
    return next((name for pattern, name in _KINDS.items() if re.match(pattern, head)), None)


def wrapping(content: bytes) -> str | None:
    """The archive or encoding that keeps a file's rows from being read, and what to do about it."""
    match = _ANY_WRAPPING.match(content)
    return list(_WRAPPINGS.values())[match.lastindex - 1] if match and match.lastindex else None
