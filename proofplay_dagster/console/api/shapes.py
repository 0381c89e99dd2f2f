"""The types of answers, for the OpenAPI document. They describe what is sent, and never filter it."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, get_type_hints

from pydantic import Field, create_model

from proofplay_dagster.console.api import errors
from proofplay_dagster.reports.standing import Standing
from proofplay_verify.months import Month

Fields = Mapping[str, Any]  # Each field's type, by its name.


def fields_of(dataclass: type) -> dict[str, Any]:
    return {name: str if kind is Month else kind for name, kind in get_type_hints(dataclass).items()}


STANDING = fields_of(Standing)
NOTES = {"notes": list[str]}


def shape(name: str, about: str, always: Fields, sometimes: Fields | None = None) -> Any:
    fields: dict[str, Any] = {
        **{key: (kind, Field(default_factory=lambda: None)) for key, kind in (sometimes or {}).items()},
        **{key: (kind, ...) for key, kind in always.items()},
    }
    return create_model(name, __doc__=about, **fields)


def page_of(row: Any, heading: Fields | None = None, *statuses: int) -> dict[str, Any]:
    """The options of a path that answers with a list."""
    about = (
        "`next` is the path of the next page, or null. `count` is the number of rows in all pages, "
        "and `as_of` is when they were worked out."
    )
    fields = {"data": list[row], "next": str | None, "count": int, "as_of": datetime, **(heading or {})}
    return {
        "response_model": shape(f"{row.__name__}Page", about, fields),
        "responses": errors.documented(410, *statuses),
    }


def file_of(*media_types: str) -> dict[int | str, dict[str, Any]]:
    """The answers of a path that sends a file."""
    content = {name: {"schema": {"type": "string", "format": "binary"}} for name in media_types}
    return {200: {"description": "The file.", "content": content}}
