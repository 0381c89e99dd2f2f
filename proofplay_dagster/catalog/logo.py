"""The network's logo, which the catalogue keeps in base 64 so that every backup has it."""

import base64
import io
from collections.abc import Iterable
from pathlib import Path

from PIL import Image

from proofplay_dagster.catalog.titles import bare
from proofplay_dagster.translation.phrases import phrase

SUFFIXES = (".png", ".jpg", ".jpeg")
MAX_BYTES = 2 * 1024 * 1024
MAX_SIDE = 5000  # Pixels.


def read(name: str, files: Iterable[Path]) -> str:
    """The image of that name among some files. Raises `ValueError` with the rest of a sentence about it."""
    images = sorted(file for file in files if file.suffix.lower() in SUFFIXES and file.is_file())
    # An upload's name has lost its accents and spaces.
    named = [file for file in images if file.name == name] or [
        f for f in images if bare(f.name) == bare(name)
    ]
    if not named:
        raise ValueError(phrase("is not the name of a PNG or JPEG image beside this file"))
    try:
        with named[0].open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        with Image.open(io.BytesIO(data), formats=("PNG", "JPEG")) as image:
            if len(data) <= MAX_BYTES and max(image.size) <= MAX_SIDE:
                image.load()
                return base64.b64encode(data).decode()
    except (OSError, SyntaxError, Image.DecompressionBombError):
        raise ValueError(phrase("cannot be read as a PNG or JPEG image")) from None
    raise ValueError(
        phrase(
            "is over %(size)s MiB or %(side)s pixels. Make it smaller", size=MAX_BYTES >> 20, side=MAX_SIDE
        )
    )


def as_file(logo: str) -> tuple[str, bytes]:
    """The suffix and the content of a stored logo."""
    data = base64.b64decode(logo)
    return ".png" if data.startswith(b"\x89PNG") else ".jpg", data
