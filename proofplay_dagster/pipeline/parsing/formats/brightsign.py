"""BrightSign's playback log. A stored row is a line of `key=value` fields between tabs, with `L=p`."""

from proofplay_dagster.pipeline.parsing.formats import fields, local_time
from proofplay_dagster.pipeline.parsing.formats.options import RowOptions


def parse(text: bytes, options: RowOptions) -> fields.Airing:
    """Raises `ValueError` if it cannot be read. A file's name is never taken for an order's id."""
    entry = dict(field.partition("=")[::2] for field in text.decode().rstrip("\r\n").split("\t"))
    start, end = (local_time.wall_ms(entry.get(key, "").replace("/", "-")) for key in "SE")
    if entry.get("L") != "p" or not (name := entry.get("N")):
        raise ValueError(text)
    facts = (entry.get("Z"), name, end)
    return fields.Airing(facts, "play", (name,), options.order((name,), None), fields.as_id(name), start, end)
