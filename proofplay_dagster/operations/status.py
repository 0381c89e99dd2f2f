"""The state of the whole system, as far as it can be had when a service is down."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from proofplay_dagster import days
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps import entries
from proofplay_dagster.gaps.reading import STALL_MS
from proofplay_dagster.home import Home, LockHeld
from proofplay_dagster.local import dagster_home, services, stack, web
from proofplay_dagster.local.services import ServiceHealth
from proofplay_dagster.pipeline.checks import freshness
from proofplay_dagster.pipeline.checks.freshness import Waiting
from proofplay_dagster.pipeline.importing import batches
from proofplay_dagster.sql import statements
from proofplay_dagster.state.connect import open_state
from proofplay_dagster.translation.phrases import Phrase, moment, phrase
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.connect import open_warehouse

SQL = statements(__file__)

_MINUTE_MS = 60_000
_SLOW_IMPORT_MS = 5 * _MINUTE_MS  # A running importer takes an upload within four minutes.


@dataclass(frozen=True)
class Trouble:
    """A reason why reports may lack what has played."""

    kind: Literal["warehouse", "broker", "endpoint", "no_uploads", "importer", "summaries", "gap_map"]
    text: Phrase

    @property
    def holds_data_up(self) -> bool:
        """False for what may be just a quiet network."""
        return self.kind != "no_uploads"


@dataclass(frozen=True)
class Status:
    figures: dict[str, object]
    services: list[ServiceHealth]
    problems: list[str]  # Services that fail or do not answer.
    troubles: list[Trouble]  # In the order of an upload's path.


def assess(home: Home) -> Status:
    """Never raises for a service that is down: that is one of the troubles."""
    # First, because reading the lag starts the local services for a moment if nothing else has.
    local = services.health(home)
    states = {service.name: service.state for service in local}
    names = (service.name for role in stack.ROLES.values() for service in role.services)
    local += [ServiceHealth(name, "stopped") for name in names if name not in states]
    problems = [f"{name} is restarting." for name, state in states.items() if state == "restarting"]
    figures: dict[str, object] = {}
    try:
        with open_warehouse(home) as warehouse:
            fresh, waiting = freshness.of_reports(warehouse), None
            figures |= {
                "imported_through": fresh.imported_through,
                "summarized_through": fresh.summarized_through,
                "days_to_refresh": len(fresh.stale_days),
            }
            try:
                with services.broker_reader(home) as reader:
                    waiting = freshness.waiting(warehouse, reader)
                    figures |= {
                        "lag_uploads": waiting.uploads,
                        "lag_seconds": round(waiting.oldest_seconds),
                        "unfinished_batches": waiting.batches,
                        "dead_letters": reader.troubles().dead_letters,
                    }
            except ProofplayError as error:
                problems.append(str(error))
            troubles = list(_diagnose(warehouse, waiting, states))
    except ProofplayError as error:
        problems.append(str(error))
        text = phrase("The warehouse is not answering, so it is not known how far behind the reports are.")
        troubles = [Trouble("warehouse", text)]
    return Status(figures, local, problems, troubles)


def _diagnose(warehouse: Warehouse, waiting: Waiting | None, states: Mapping[str, str]) -> Iterator[Trouble]:
    """`waiting` is None if the broker did not answer. `states` has the services that ever ran in the home."""
    now_ms, progress = days.now_ms(), warehouse.row(SQL["progress"])
    jobs_run = all(
        states.get(each.name) == "running" for each in (dagster_home.DAEMON, dagster_home.CODE_SERVER)
    )
    yield from _endpoint(warehouse.home, states.get(web.ENDPOINT.name), progress["last_upload_ms"], waiting)

    if waiting is None:
        text = phrase("The broker is not answering, so it is not known how many uploads wait.")
        yield Trouble("broker", text)
    elif (
        waited_ms := max(waiting.oldest_seconds * 1000, now_ms - (progress["unloaded_ms"] or now_ms))
    ) >= _MINUTE_MS:
        if not (jobs_run or _is_importing(warehouse)):
            text = phrase("The importer is stopped; uploads have waited %(time)s.", time=_lasting(waited_ms))
            yield Trouble("importer", text)
        elif waited_ms >= _SLOW_IMPORT_MS:
            text = phrase("The importer is behind; uploads have waited %(time)s.", time=_lasting(waited_ms))
            yield Trouble("importer", text)

    cause = (
        phrase("Dagster is running, so see its runs and schedules.")
        if jobs_run
        else phrase("Dagster's daemon is not running here.")
    )
    if (waited_ms := now_ms - (progress["unsummarized_ms"] or now_ms)) >= STALL_MS:
        text = phrase(
            "The summaries are behind: imported lines have waited %(time)s to reach the reports. %(cause)s",
            time=_lasting(waited_ms),
            cause=cause,
        )
        yield Trouble("summaries", text)

    if not (heard_ms := entries.load_watermark(warehouse).heard_ms):
        text = phrase("The gap map has not been made yet, so it is not known which screens are silent.")
        yield Trouble("gap_map", text)
    elif now_ms - heard_ms > STALL_MS:
        text = phrase(
            "The gap map is behind: it is not known which screens fell silent after %(moment)s. %(cause)s",
            moment=moment(days.instant(heard_ms, warehouse.zone)),
            cause=cause,
        )
        yield Trouble("gap_map", text)


def _endpoint(
    home: Home, state: str | None, last_upload_ms: int, waiting: Waiting | None
) -> Iterator[Trouble]:
    """With a broker of the network's own, the endpoint may run on a machine of which nothing is known."""
    now_ms = days.now_ms()
    quiet_ms = now_ms - last_upload_ms
    if waiting and waiting.uploads:
        quiet_ms = min(quiet_ms, int(waiting.oldest_seconds * 1000))
    is_here = not home.settings.broker_url or (state is not None and quiet_ms >= 2 * _MINUTE_MS)
    if is_here and state != "running":
        text = phrase(
            "The endpoint is not running, so players cannot upload. They keep their lines meanwhile."
        )
        yield Trouble("endpoint", text)
    elif waiting and not waiting.uploads and quiet_ms >= STALL_MS:
        since = moment(days.instant(last_upload_ms, home.settings.timezone))
        text = phrase(
            "%(text)s %(cause)s",
            text=phrase("No upload has arrived since %(moment)s.", moment=since)
            if last_upload_ms
            else phrase("No upload has arrived yet."),
            cause=phrase("The endpoint is running.")
            if state == "running"
            else phrase("It is not known whether the endpoint is running on another machine."),
        )
        yield Trouble("no_uploads", text)


def _is_importing(warehouse: Warehouse) -> bool:
    """Whether a command or another Dagster holds the importer's lock."""
    try:
        with open_state(warehouse.home).lock(f"{warehouse.database}.{batches.WRITER}", timeout=0):
            return False
    except LockHeld:
        return True


def _lasting(ms: float) -> Phrase:
    minutes = int(ms // _MINUTE_MS)
    if minutes < 2:
        return phrase("a minute")
    if minutes < 120:
        return phrase("%(count)s minutes", count=minutes)
    return phrase("%(count)s hours", count=minutes // 60)
