"""Named statements, kept in a `.sql` file beside the module that runs them."""

import re
from pathlib import Path


def statements(module_file: str) -> dict[str, str]:
    """The statements of `x.sql` beside `x.py`. Each follows a line such as `-- name: load_plays`."""
    text = Path(module_file).with_suffix(".sql").read_text(encoding="utf-8")
    parts = re.split(r"(?m)^-- name: (\w+)\n", text)
    return {name: body.strip().removesuffix(";") for name, body in zip(parts[1::2], parts[2::2], strict=True)}
