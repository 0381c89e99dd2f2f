"""The Proofplay player agent. Standard library only; `docs/players/agent.md` is its manual."""

from __future__ import annotations

from typing import TYPE_CHECKING

from player_agent.errors import AgentError

if TYPE_CHECKING:
    from player_agent.agent import Agent

__all__ = ["Agent", "AgentError"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    """`Agent` is imported on first use, because the server imports this package for `protocol` alone."""
    if name != "Agent":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from player_agent.agent import Agent

    return Agent
