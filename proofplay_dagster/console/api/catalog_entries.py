"""The catalogue's entries as JSON objects. Their fields are the columns of its files."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, Field, PlainValidator, WithJsonSchema, create_model

from proofplay_dagster.catalog import template
from proofplay_dagster.catalog.kinds import KINDS, REQUIRED, Column, Kind
from proofplay_dagster.catalog.records import Value, columns
from proofplay_dagster.catalog.sheets import tidy
from proofplay_dagster.console.api.errors import Fault, Refusal
from proofplay_dagster.console.api.queries import Strict
from proofplay_dagster.console.api.shapes import shape

MAX_ENTRIES = 100_000  # Of each kind, in one request.


def _single(value: object) -> object:
    """The catalogue's own checks come next, and say what the text must be."""
    if isinstance(value, bool | list | dict) or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError("It must be a string, a number or null.")
    if isinstance(value, str) and value.encode(errors="replace").decode() != value:
        raise ValueError("It has half of a Unicode character.")
    return value


def _needed(value: object) -> object:
    if value is None or not tidy(str(value), ""):
        raise ValueError("It cannot be empty.")
    return _single(value)


def _tags(value: object) -> object:
    if isinstance(value, list) and all(isinstance(tag, str) for tag in value):
        return list(map(_single, value))
    return _single(value)


def _field(kind: Kind, column: Column) -> tuple[Any, Any]:
    """Any term may be left out of a change to an entry, but for those of a range, which is replaced whole."""
    is_needed = column.blank is REQUIRED and (column.name in kind.key or kind.ranged)
    schema: dict[str, Any] = {"type": ["string", "number", *["null"] * (not is_needed)]}
    check = _needed if is_needed else _single
    if column.name == "tags":
        schema, check = {"type": ["array", "string", "null"], "items": {"type": "string"}}, _tags
    about = template.hint(kind, column)
    field = Field(description=about) if is_needed else Field(default_factory=lambda: None, description=about)
    return Annotated[Any, PlainValidator(check), WithJsonSchema(schema)], field


def _lists(name: str, keys_only: bool) -> Any:
    lists: dict[str, Any] = {}
    for kind in KINDS.values():
        chosen = columns(kind)[: kind.key_size if keys_only else None]
        fields: dict[str, Any] = {column.name: _field(kind, column) for column in chosen}
        entry: Any = create_model(f"{kind.name.title()}{name}", __base__=Strict, **fields)
        lists[kind.name] = (list[entry], Field([], max_length=MAX_ENTRIES))
    return create_model(f"{name}Lists", __base__=Strict, **lists)


if TYPE_CHECKING:

    class Entries(Strict): ...

    class Keys(Strict): ...

else:
    Entries, Keys = _lists("Entry", keys_only=False), _lists("Key", keys_only=True)


def stored(kind: Kind) -> Any:
    fields = {column.name: str | None for column in columns(kind)}
    return shape(
        f"{kind.name.title()}Row", "Each value is text, as in a file, or null if it is empty.", fields
    )


def sent(body: BaseModel) -> list[tuple[Kind, Sequence[dict[str, Value]]]]:
    """The kinds that a body has entries of, each with only the fields that were sent."""
    kinds = [
        (kind, [{name: vars(entry)[name] for name in entry.model_fields_set} for entry in entries])
        for kind in KINDS.values()
        if (entries := getattr(body, kind.name))
    ]
    if not kinds:
        raise Refusal(422, Fault("body", f"It has no entries. Give a list of any of: {', '.join(KINDS)}."))
    return list(kinds)
