"""Xibo's and Broadsign's files as each screen's rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.files import files
from proofplay_dagster.pipeline.files.screen_rows import Refuse, ScreenRows, screen_id

MAX_FILE_BYTES = 64 * 1024 * 1024  # Inflated. A file is read whole.

Rows = Callable[[bytes], Iterable[tuple[str, bytes | None]]]  # The screen and text of each row, if wanted.


def read(
    paths: Iterable[Path], source: str, rows: Rows, refuse: Refuse, advance: Callable[[int], None]
) -> Iterator[list[ScreenRows]]:
    """A list for each file. The rows before any damage are kept."""
    for path in paths:
        by_screen: defaultdict[str, dict[int, bytes]] = defaultdict(dict)
        number = 0
        try:
            for number, (screen, text) in enumerate(rows(_content(path, source, advance)), 1):
                if text:
                    by_screen[screen_id(screen.encode(errors="surrogatepass"))][number] = text + b"\n"
        except ProofplayError as error:
            refuse(path, f"{error} Only its first {number:,} rows could be read." if number else str(error))
        yield [
            ScreenRows(path, screen, b"".join(texts.values()), len(texts), ",".join(map(str, texts)))
            for screen, texts in by_screen.items()
        ]


def _content(path: Path, source: str, advance: Callable[[int], None]) -> bytes:
    content = bytearray()
    for block in files.blocks(path, advance):
        if not content and (seems := files.kind(block)) and source not in seems:
            raise ProofplayError(f"it is not a {source} log, but {seems}.")
        # XML declares its own encoding.
        if (
            not content
            and (wrapping := files.wrapping(block))
            and not (source == "xibo" and "UTF-16" in wrapping)
        ):
            raise ProofplayError(f"it is {wrapping}")
        content += block
        if len(content) > MAX_FILE_BYTES:
            raise ProofplayError(f"it holds over {MAX_FILE_BYTES >> 20} MiB. Split it.")
    return bytes(content)
