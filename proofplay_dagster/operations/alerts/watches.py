"""What is wrong now, as far as the broker, the warehouse and the machine can tell."""

import asyncio
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from functools import partial

from proofplay_dagster import days
from proofplay_dagster.broker.connect import open_publisher
from proofplay_dagster.broker.interface import Reader
from proofplay_dagster.days import HOUR_MS
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.gaps import mapping, reading
from proofplay_dagster.home import Home
from proofplay_dagster.local import services
from proofplay_dagster.operations.alerts.outbox import Alert
from proofplay_dagster.operations.alerts.rounds import CannotTell, Watch
from proofplay_dagster.operations.backups import standing
from proofplay_dagster.pipeline import voids
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.connect import open_warehouse

SQL = voids.filled(statements(__file__), is_voided=voids.is_voided(voids.LOADED))

STALLED_MS = HOUR_MS // 2
LOW_DISK_SHARE = 0.1
# A jump in set-aside lines: so many within the hour, and a share this far above three times the week's.
SET_ASIDE_LINES, SET_ASIDE_SHARE = 100, 0.001
# A jump in silent screens: so many, and this share of all, within this time.
SILENT_SCREENS, SILENT_SHARE, SILENT_WITHIN_MS = 5, 0.02, 2 * HOUR_MS
SHARED_MS = 120_000  # Two boots that play side by side for this long within an hour are two players.


def for_home(home: Home) -> list[Watch]:
    return [
        *(Watch(look.__name__, partial(look, home)) for look in (parts, disk, broker, warehouse, lag)),
        Watch(broker_troubles.__name__, partial(broker_troubles, home)),
        *(
            Watch(look.__name__, partial(look, home), 60)
            for look in (broker_losses, set_aside_lines, failed_uploads)
        ),
        *(
            Watch(look.__name__, partial(look, home), 300)
            for look in (silent_screens, shared_screens, missing_uploads, backup)
        ),
    ]


def parts(home: Home) -> Iterator[Alert]:
    for part in services.health(home):
        if part.state == "restarting":
            yield Alert("part_down", part.name, f"{part.name} is being restarted. See {part.name}.log.")


def disk(home: Home) -> Iterator[Alert]:
    usage = shutil.disk_usage(home.path)
    yield from _low_disk("the home", usage.free, usage.used + usage.free)


def _low_disk(where: str, free: int, total: int) -> Iterator[Alert]:
    if free < LOW_DISK_SHARE * total:
        yield Alert(
            "low_disk", where, f"The disk of {where} has {free / 1e9:.1f} GB free: {free / total:.0%}."
        )


def backup(home: Home) -> Iterator[Alert]:
    backups = standing.load(home)
    made_ms = backups.made_ms
    since_ms = made_ms or int((home.path / "timezone").stat().st_mtime * 1000)  # When the home was made.
    if days.now_ms() - since_ms >= home.settings.alert_backup_hours * HOUR_MS:
        since = f"{days.instant(since_ms, home.settings.timezone):%Y-%m-%d %H:%M}"
        state = f"The last backup was made at {since}" if made_ms else "No backup of this home is on record"
        yield Alert("backup_overdue", "", f"{state}. Run `proofplay backup`.")
    if not home.settings.backup_url:
        return
    if backups.drill_since_ms and days.now_ms() - backups.drill_since_ms >= 8 * days.DAY_MS:
        yield Alert(
            "backup_overdue", "drill", "No drill has passed for 8 days. Run `proofplay backup --drill`."
        )
    for work, cause in backups.failures.items():
        yield Alert("backup_failed", work, f"{standing.FAILURES[work]} {cause}")


def broker(home: Home) -> Iterator[Alert]:
    try:
        with services.broker_url(home) as url, closing(open_publisher(url)) as publisher:
            is_ready = asyncio.run(publisher.is_ready())
    except ProofplayError:
        is_ready = False
    if not is_ready:
        yield Alert(
            "broker_refusing",
            "",
            "The broker is not accepting uploads. The players keep their files. See ingest.log.",
        )


def warehouse(home: Home) -> Iterator[Alert]:
    try:
        with open_warehouse(home) as opened:
            disks = opened.rows(SQL["disks"]) if home.settings.clickhouse_url else []
    except ProofplayError as error:
        yield Alert("warehouse_down", "", f"The warehouse cannot be used. {error}")
        return
    for each in disks:
        yield from _low_disk(f"ClickHouse ({each['name']})", each["free_space"], each["total_space"])


def lag(home: Home) -> Iterator[Alert]:
    with _reader(home) as reader:
        try:
            with _warehouse(home) as opened:
                position = raw.position(opened)
        except CannotTell:  # The lag matters most now, so measure it from the broker's committed offsets.
            position = None
        waiting, kept_ms = reader.lag(position), reader.retention_ms()
    age_ms = 0 if waiting.oldest_received_ms is None else days.now_ms() - waiting.oldest_received_ms
    text = f"{waiting.uploads:,} uploads wait in the broker, the oldest for {age_ms / HOUR_MS:.1f} hours."
    if age_ms >= STALLED_MS:
        yield Alert("import_stalled", "", text)
    elif not waiting.is_exact:
        raise CannotTell("The broker's oldest upload is out of sight.")
    if kept_ms and age_ms >= kept_ms // 2:
        yield Alert("lag_near_retention", "", f"{text} It drops them after {kept_ms // HOUR_MS} hours.")


def broker_troubles(home: Home) -> Iterator[Alert]:
    with _reader(home) as reader:
        troubles = reader.troubles()
    if troubles.has_refused:
        text = "The broker has just refused uploads. The players keep their files. See ingest.log."
        yield Alert("uploads_refused", "", text)
    if troubles.dead_letters:
        text = f"{troubles.dead_letters:,} messages are dead letters. See `proofplay dead-letters list`."
        yield Alert("dead_letters", "", text)


def broker_losses(home: Home) -> Iterator[Alert]:
    with _warehouse(home) as opened:
        losses = opened.rows(SQL["losses"])
    for loss in losses:
        batch = f"batch {loss['batch']}"
        if loss["incident"]:
            yield Alert(loss["incident"], batch, raw.INCIDENTS[loss["incident"]], clears=False)
        if loss["expired"]:
            text = f"The broker dropped {loss['expired']:,} uploads unread. See `proofplay report gaps`."
            yield Alert("uploads_expired", batch, text, clears=False)


def missing_uploads(home: Home) -> Iterator[Alert]:
    with _warehouse(home) as opened:
        uploads = opened.value(SQL["missing_uploads"])
    if uploads:
        yield Alert(
            "uploads_missing",
            "",
            f"{uploads:,} uploads that RabbitMQ confirmed are not in the warehouse, though later ones are. "
            "Unless they are dead letters, the queue was purged or the warehouse was put back. "
            "See `proofplay report gaps`.",
        )


def set_aside_lines(home: Home) -> Iterator[Alert]:
    with _warehouse(home) as opened:
        lines, share, usual_share = opened.row(SQL["set_aside"]).values()
    if lines >= SET_ASIDE_LINES and share >= 3 * usual_share + SET_ASIDE_SHARE:
        yield Alert(
            "set_aside_jump",
            "",
            f"{lines:,} lines were set aside within an hour: {share:.2%} of all, against {usual_share:.2%} "
            "in the week before. See `proofplay set-aside list`.",
        )


def failed_uploads(home: Home) -> Iterator[Alert]:
    with _warehouse(home) as opened:
        uploads = opened.value(SQL["failed_uploads"])
    if uploads:
        yield Alert(
            "import_failed",
            "",
            f"{uploads:,} uploads made the import fail, and were set aside whole. "
            "See `proofplay set-aside show --reason import_failed`.",
        )


def shared_screens(home: Home) -> Iterator[Alert]:
    with _warehouse(home) as opened:
        shared = opened.rows(SQL["shared_screens"], shared_ms=SHARED_MS)
    for screen in shared:
        screen_id, boots = screen["screen_id"], " and ".join(map(str, screen["boots"]))
        yield Alert(
            "shared_screen",
            screen_id,
            f"Two players report as {screen_id} at once, with the boots {boots}. Their plays overlap, "
            "and are not billed. Switch off the one that is not on the screen, and run "
            f"`proofplay void lines --screen {screen_id} --boot BOOT --reason TEXT` with its boot.",
        )


def silent_screens(home: Home) -> Iterator[Alert]:
    today = days.today(home.settings.timezone)
    with _warehouse(home) as opened:
        gap_map = reading.read(opened, today - timedelta(days=1), today)
    if gap_map.heard_through is None:
        return
    if gap_map.is_stalled:
        yield Alert(
            "gap_map_stalled",
            "",
            f"The gap map has heard nothing since {gap_map.heard_through:%Y-%m-%d %H:%M}. Either the players "
            "cannot reach the endpoint, or the jobs are not running.",
        )
    silences = gap_map.gaps[(gap_map.gaps["kind"] == "silent") & gap_map.gaps["is_ongoing"]]
    since_ms = days.now_ms() - mapping.DUE_MS - SILENT_WITHIN_MS
    screens = int((silences.groupby("screen")["start_ms"].min() >= since_ms).sum())
    if screens >= max(SILENT_SCREENS, SILENT_SHARE * len(gap_map.screens)):
        yield Alert(
            "silent_screens_jump",
            "",
            f"{screens:,} of {len(gap_map.screens):,} screens went silent in their opening hours within "
            f"{SILENT_WITHIN_MS // HOUR_MS} hours. See `proofplay report gaps`.",
        )


@contextmanager
def _unless_down() -> Iterator[None]:
    try:
        yield
    except ProofplayError as error:
        raise CannotTell(str(error)) from error


@contextmanager
def _warehouse(home: Home) -> Iterator[Warehouse]:
    with _unless_down(), open_warehouse(home) as opened:
        yield opened


@contextmanager
def _reader(home: Home) -> Iterator[Reader]:
    with _unless_down(), services.broker_reader(home) as reader:
        yield reader
