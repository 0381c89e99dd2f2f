"""Importing the spool folder from a dead player's card."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from player_agent.errors import AgentError
from player_agent.spool import read_spool
from proofplay_dagster.broker.interface import Upload
from proofplay_dagster.days import now_ms
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.pipeline.files import imports, intake
from proofplay_dagster.pipeline.files.screen_rows import ImportReport
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster.pipeline.parsing.lines import IMPORT
from proofplay_dagster.warehouse.client import Warehouse


def store(warehouse: Warehouse, folders: Sequence[Path]) -> ImportReport:
    """Import what the agent would have sent from each folder, which is left as it is."""
    with imports.recorded(warehouse, "spool", folders, {}) as (_, import_id):
        uploads = (upload for folder in folders for upload in _uploads(folder, import_id))
        return ImportReport(import_id, intake.carry(warehouse, intake.in_batches(uploads), raw.PLAYER))


def _uploads(folder: Path, import_id: int) -> Iterator[tuple[str, Upload]]:
    try:
        for piece in read_spool(folder):
            size, lines = len(piece.body), piece.body.count(b"\n")
            headers = {**piece.headers, IMPORT: str(import_id)}
            yield (
                str(folder / piece.name),
                Upload(piece.screen_id, now_ms(), piece.body, False, size, lines, headers),
            )
    except (AgentError, OSError) as error:
        raise ProofplayError(str(error)) from error
