"""Bound values that are longer than a server takes."""

import re
from typing import Any

from clickhouse_connect.driver.binding import format_bind_value

MAX_BYTES = 131_072  # `http_max_field_value_size`, which no query can raise.


def within_limit(sql: str, values: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The same query, with each long list bound in pieces that the server joins."""
    sent = dict(values)
    for name, value in values.items():
        if isinstance(value, list | tuple) and len(pieces := _pieces(value)) > 1:
            named = {f"{name}__{nth}": piece for nth, piece in enumerate(pieces)}
            joined = ", ".join(rf"{{{piece_name}:\1}}" for piece_name in named)
            sql = re.sub(rf"\{{{name}:([^}}]+)\}}", f"arrayConcat({joined})", sql)
            del sent[name]
            sent |= named
    return sql, sent


def _pieces(items: list[Any] | tuple[Any, ...]) -> list[Any]:
    if len(items) < 2 or len(format_bind_value(items).encode(errors="replace")) < MAX_BYTES:
        return [items]
    half = len(items) // 2
    return _pieces(items[:half]) + _pieces(items[half:])
