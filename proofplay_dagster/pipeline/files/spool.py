"""A dead player's card."""

from collections.abc import Iterator
from pathlib import Path

from player_agent.errors import AgentError
from player_agent.spool import read_spool
from proofplay_dagster.broker.interface import Upload
from proofplay_dagster.days import now_ms
from proofplay_dagster.errors import ProofplayError


def uploads(folder: Path) -> Iterator[tuple[str, Upload]]:
    """What the agent would have sent from the spool in `folder`, which is left as it is."""
    try:
        for piece in read_spool(folder):
            size, lines = len(piece.body), piece.body.count(b"\n")
            yield (
                str(folder / piece.name),
                Upload(piece.screen_id, now_ms(), piece.body, False, size, lines, piece.headers),
            )
    except (AgentError, OSError) as error:
        raise ProofplayError(str(error)) from error
