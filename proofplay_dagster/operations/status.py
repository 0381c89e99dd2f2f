"""The state of the whole system, as far as it can be had when a part is down."""

from contextlib import closing
from dataclasses import dataclass

from proofplay_dagster.broker.connect import open_reader
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.local import services, stack
from proofplay_dagster.local.services import PartHealth
from proofplay_dagster.pipeline.checks import freshness
from proofplay_dagster.warehouse.connect import open_warehouse


@dataclass(frozen=True)
class Status:
    figures: dict[str, object]
    parts: list[PartHealth]
    problems: list[str]


def of(home: Home) -> Status:
    # First, because reading the lag starts the local services for a moment if nothing else has.
    known = {part.name: part for part in services.health(home)}
    own = [part.name for role in stack.ROLES.values() for part in role.parts]
    parts = [*known.values(), *(PartHealth(name, "stopped") for name in own if name not in known)]
    problems = [f"{part.name} is {part.state}." for part in parts if part.state == "restarting"]
    figures: dict[str, object] = {}
    try:
        with open_warehouse(home) as warehouse:
            fresh = freshness.of_reports(warehouse)
            figures |= {
                "imported_through": fresh.imported_through,
                "summarized_through": fresh.summarized_through,
                "days_to_refresh": len(fresh.stale_days),
            }
            with services.broker_url(home) as url, closing(open_reader(url)) as reader:
                waiting, troubles = freshness.waiting(warehouse, reader), reader.troubles()
            figures |= {
                "lag_uploads": waiting.uploads,
                "lag_seconds": round(waiting.oldest_seconds),
                "unfinished_batches": waiting.batches,
                "dead_letters": troubles.dead_letters,
            }
    except ProofplayError as error:
        problems.append(str(error))
    return Status(figures, parts, problems)
