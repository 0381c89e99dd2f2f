"""The options of an import, stored with each of its uploads so that a replay reads the rows the same way."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace

READING = "reading"  # The header that holds them. The endpoint passes on no such name.

# In version 1, which uploads from release 0.1.0 have, every unmapped legacy code is a play, every
# unmapped id is an order, only a count above 1 makes a total, and impressions are not read.
VERSION = 2


@dataclass(frozen=True)
class RowOptions:
    timezone: str = ""
    types: Mapping[str, str] = field(default_factory=dict)  # The type of each mapped legacy code.
    orders: Mapping[str, str] = field(default_factory=dict)  # The order of each mapped id in the upload.
    has_mapping: bool = False  # If so, an id that `orders` lacks is not taken for an order's.
    set_aside_as: str = ""  # A reason that holds for every row, and that only the rest of the file showed.
    version: int = VERSION

    def __str__(self) -> str:
        return json.dumps({name: value for name, value in asdict(self).items() if value})

    @classmethod
    def from_header(cls, header: str) -> "RowOptions":
        return cls(**{"version": 1, **json.loads(header)})

    def remapped(self, types: Mapping[str, str], orders: Mapping[str, str]) -> "RowOptions":
        """These options with more mappings and the current version, for rows that are reprocessed."""
        orders = {**self.orders, **orders}
        has_mapping = self.has_mapping or bool(orders)
        return replace(
            self, types={**self.types, **types}, orders=orders, has_mapping=has_mapping, version=VERSION
        )

    def order(self, ids: tuple[str, ...], default: str | None) -> str | None:
        """The order of the first of a row's ids that is mapped. With no mapping at all, it is `default`."""
        return next(
            (self.orders[id] for id in ids if id in self.orders), None if self.has_mapping else default
        )
