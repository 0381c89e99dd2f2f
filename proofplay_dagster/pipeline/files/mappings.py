"""Mappings from another system's codes and ids to ours, typed as options or kept in a file."""

from collections.abc import Iterable
from pathlib import Path

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.files import files, tables

MAX_FILE_BYTES = 16 * 1024 * 1024
HOUSE = "house"  # In a file, the order of content that nobody pays for.

_COLUMNS = {
    "id": (
        "id",
        "layoutid",
        "mediaid",
        "widgetid",
        "campaignid",
        "layout",
        "media",
        "campaign",
        "file",
        "arquivo",
    ),
    "order_id": ("orderid", "order", "pedido", "pi"),
}


def pairs(texts: Iterable[str]) -> dict[str, str]:
    """A mapping from options such as `2=partial`."""
    mapping: dict[str, str] = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.rpartition("="))
        if not equals or mapping.setdefault(key, value) != value:
            raise ProofplayError(f"{text!r} must have the form FROM=TO, with one TO for each FROM.")
    return mapping


def orders_in(path: Path) -> dict[str, str]:
    """The order of each id in a table. An id whose order is left empty is not mapped."""
    try:
        content = files.whole(files.blocks(path, lambda _: None), MAX_FILE_BYTES)
    except ProofplayError as error:
        raise ProofplayError(f"{path}: {error}") from None
    rows = tables.read(path, content, _COLUMNS, _COLUMNS)
    if rows is None:
        raise ProofplayError(
            f"{path}: it needs a header with the columns id and order_id. Nothing was imported."
        )
    mapping: dict[str, str] = {}
    for number, row in rows:
        id, order = row["id"], "" if row["order_id"].lower() == HOUSE else row["order_id"]
        if row["order_id"] and not id:
            raise ProofplayError(f"{path}, row {number}: the id is empty. Nothing was imported.")
        if row["order_id"] and mapping.setdefault(id, order) != order:
            raise ProofplayError(
                f"{path}, row {number}: the id {id} already has the order {mapping[id] or HOUSE}. "
                "Nothing was imported."
            )
    if not mapping:
        raise ProofplayError(f"{path}: no id in it has an order. Nothing was imported.")
    return mapping
