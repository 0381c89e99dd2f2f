"""Finding log files, opening them, and naming what kind they are."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from io import BufferedReader, FileIO
from pathlib import Path

from isal import igzip, isal_zlib

from proofplay_dagster.errors import ProofplayError

_FIRST_BYTES = 64 * 1024  # All of a small file, in one read.
_READ_BYTES = 120 * 1024  # A larger buffer would be mapped and unmapped for each read.

_KINDS = {
    rb"<": "XML, such as --source xibo takes",
    rb"[{\[]": "JSON, such as --source broadsign takes",
    rb"\d+;\d+;(?:[^;\n]*;){3}\d+;\d+;[^;\n]*;": "a Proofplay player's log",
    rb"\d+;\d+;(?:[^;\n]*;){3}\d{4}-\d\d-\d\d": "a play log, such as --source legacy takes",
    rb"PAR1": "Parquet",
}
# Some rows inside these would read, among debris, so the first bytes decide.
_WRAPPINGS = {
    rb"PK\x03\x04": "a zip archive. Unpack it first.",
    rb"(?s:.){257}ustar(?:\x0000|  \0)": "a tar archive. Unpack it first.",
    rb"\xff\xfe(?:[\t-~]\0){8}|\xfe\xff(?:\0[\t-~]){8}": "UTF-16 text. Save it as UTF-8.",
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
                # Each question to the system lets another thread in, which costs more than the answer.
                read = file.tell() - position if is_gzip and file.seekable() else len(block)
                advance(read)
                position += read
                yield block
    except (EOFError, igzip.BadGzipFile, isal_zlib.error):  # type: ignore[misc]  # The stub is wrong.
        raise ProofplayError("its gzip is cut short or damaged.") from None
    except OSError as error:
        raise ProofplayError(f"it cannot be read: {error.strerror}.") from None


def kind(content: bytes) -> str | None:
    """What a file that begins so seems to be."""
    head = content[:4096].replace(b"\0", b"").removeprefix(BOM_UTF8).lstrip()
    return next((name for pattern, name in _KINDS.items() if re.match(pattern, head)), None)


def wrapping(content: bytes) -> str | None:
    """What stands between a file that begins so and its rows, and what to do about it."""
    found = _ANY_WRAPPING.match(content)
    return list(_WRAPPINGS.values())[found.lastindex - 1] if found and found.lastindex else None
