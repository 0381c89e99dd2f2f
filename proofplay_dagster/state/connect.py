"""Opening the state that the settings name."""

import os
from functools import lru_cache

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.state.embedded import EmbeddedState
from proofplay_dagster.state.interface import SHARED, State


def open_state(home: Home) -> State:
    """It connects at first use, and needs no closing."""
    if home.settings.postgres_url:
        return _postgres(home, os.getpid())
    # Or these keys would be used without their revocations.
    if home.settings.keys_folder or (home.keys / SHARED).exists():
        raise ProofplayError(
            f"The keys in {home.keys} are for a state in PostgreSQL. Set PROOFPLAY_POSTGRES_URL."
        )
    return EmbeddedState(home)


@lru_cache(maxsize=8)
def _postgres(home: Home, _process: int) -> State:
    """One for each process, so that it keeps its connections and shares none with a forked child."""
    from proofplay_dagster.state.postgres import PostgresState

    return PostgresState(home)
