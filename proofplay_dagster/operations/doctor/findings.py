"""What a check of the deployment found."""

from dataclasses import dataclass
from typing import Literal

# `unknown` is a check that could not be made. Only `unsafe` keeps `up` from starting.
State = Literal["ok", "warning", "unknown", "unsafe"]


@dataclass(frozen=True)
class Finding:
    check: str
    state: State
    detail: str  # Unless all is well, it ends with the fix.
