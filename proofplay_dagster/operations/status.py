"""The state of the whole system, as far as it can be had when a service is down."""

from dataclasses import dataclass

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.local import services, stack
from proofplay_dagster.local.services import ServiceHealth
from proofplay_dagster.pipeline.checks import freshness
from proofplay_dagster.warehouse.connect import open_warehouse


@dataclass(frozen=True)
class Status:
    figures: dict[str, object]
    services: list[ServiceHealth]
    problems: list[str]


def assess(home: Home) -> Status:
    # First, because reading the lag starts the local services for a moment if nothing else has.
    health = {service.name: service for service in services.health(home)}
    for role in stack.ROLES.values():
        for service in role.services:
            health.setdefault(service.name, ServiceHealth(service.name, "stopped"))
    problems = [f"{name} is restarting." for name, service in health.items() if service.state == "restarting"]
    figures: dict[str, object] = {}
    try:
        with open_warehouse(home) as warehouse:
            fresh = freshness.of_reports(warehouse)
            figures |= {
                "imported_through": fresh.imported_through,
                "summarized_through": fresh.summarized_through,
                "days_to_refresh": len(fresh.stale_days),
            }
            with services.broker_reader(home) as reader:
                waiting, troubles = freshness.waiting(warehouse, reader), reader.troubles()
            figures |= {
                "lag_uploads": waiting.uploads,
                "lag_seconds": round(waiting.oldest_seconds),
                "unfinished_batches": waiting.batches,
                "dead_letters": troubles.dead_letters,
            }
    except ProofplayError as error:
        problems.append(str(error))
    return Status(figures, list(health.values()), problems)
