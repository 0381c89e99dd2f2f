"""What an upload from a file carries beside its rows, so that it reads the same for as long as it is kept."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field

READING = "reading"  # The header of such an upload. The endpoint passes on no such name.


@dataclass(frozen=True)
class Reading:
    timezone: str = ""
    types: Mapping[str, str] = field(default_factory=dict)  # Legacy codes that are not plays.
    orders: Mapping[str, str] = field(default_factory=dict)  # Xibo ids that are not their own order.

    def __str__(self) -> str:
        return json.dumps({name: value for name, value in asdict(self).items() if value})

    @classmethod
    def of(cls, header: str) -> "Reading":
        return cls(**json.loads(header))
