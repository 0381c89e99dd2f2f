"""An ordinary day under `up`: the fleet's uploads come over HTTP at their real pace.

    python benchmarks/steady.py [--minutes 20] [--screens 15000]

It gives the CPU time of every process of the home, and how far behind the summaries were after each refresh.
Dagster keeps every run for an hour, so its storage is measured again once the runs have been thinned out.
"""

import sqlite3
import time
from collections import Counter
from contextlib import closing, suppress
from datetime import UTC
from itertools import chain, count

import click
import commands
import harness
import httpx
import psutil

from player_agent.protocol import UPLOAD_PATH
from proofplay_dagster import days
from proofplay_dagster.cli.output import print_rows, say
from proofplay_dagster.defs import housekeeping
from proofplay_dagster.ingest.tokens import Tokens
from proofplay_dagster.local import ports, services, stack
from proofplay_dagster.pipeline.checks import freshness
from proofplay_dagster.runs import runner
from proofplay_dagster.simulator.bulk import CYCLE_MS, BulkFleet
from proofplay_dagster.warehouse.connect import open_warehouse

WARM_UP_SECONDS = 30  # Java is still compiling.
BYTES_IN_USE = (
    "SELECT (page_count - freelist_count) * page_size "
    "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)


def cpu_seconds(home):
    """By service, with the processes that it has started. Dagster's runs are those of `dagster-code`."""
    seconds = Counter()
    for service in services.health(home):
        with suppress(psutil.Error):
            process = psutil.Process(service.pid)
            for each in (process, *process.children(recursive=True)):
                seconds[service.name] += sum(each.cpu_times()[:4])
    seconds["all, with the supervisors"] = sum(commands.used(home)[0].values())
    return seconds


def dagster_bytes(home):
    """Of a database, the pages in use. Its freed pages and its write-ahead file are used again."""
    size = 0
    for path in home.folder("dagster").rglob("*"):
        if path.suffix == ".db":
            with closing(sqlite3.connect(path)) as database:
                size += database.execute(BYTES_IN_USE).fetchone()[0]
        elif not path.name.endswith(("-wal", "-shm")):
            size += path.stat().st_size
    return size


def send(home, fleet, warehouse):
    """Upload at the fleet's pace for ever. Yields the seconds since the first upload, after each."""
    tokens, began, summarized = Tokens(home).issue(fleet.screens), None, None
    address = ports.http_url(ports.LOOPBACK, home.settings.ingest_port)
    with httpx.Client(base_url=address, trust_env=False) as client:
        for number, upload in enumerate(chain.from_iterable(map(fleet.cycle, count()))):
            began = began or time.monotonic()
            time.sleep(max(began + number * CYCLE_MS / 1000 / len(tokens) - time.monotonic(), 0))
            headers = {"Authorization": f"Bearer {tokens[upload.screen_id]}", "Content-Encoding": "gzip"}
            client.post(UPLOAD_PATH, content=upload.body, headers=headers).raise_for_status()
            if number % 200 == 0:
                before, summarized = summarized, freshness.of_reports(warehouse).summarized_through
                if summarized != before:
                    behind = days.now(UTC) - summarized
                    say(f"The summaries were refreshed, and are {behind.total_seconds():.0f} s behind.")
            yield time.monotonic() - began


def thinned_out(warehouse):
    """The bytes of the runs that housekeeping keeps of one hour, and those of all that is no run."""
    with runner.runner(warehouse) as jobs:
        say(f"{jobs.instance.get_runs_count()} runs in all.")
        housekeeping.delete_runs(jobs.instance, days.now(UTC) + housekeeping.ALL_KEPT)
        with_runs, kept = dagster_bytes(warehouse.home), jobs.instance.get_run_records()
        for record in kept:
            housekeeping.delete_run(jobs.instance, record.dagster_run.run_id)
    others, jobs_kept = dagster_bytes(warehouse.home), {record.dagster_run.job_name for record in kept}
    return (with_runs - others) * len(jobs_kept) / len(kept), others  # Two hours keep two of each job.


@click.command(help=__doc__)
@click.option("--minutes", default=20.0, help="Best a multiple of 10, the time between two refreshes.")
@click.option("--screens", default=15_000)
def main(minutes, screens):
    with harness.fresh_home(**{f"{role}_port": ports.free_port() for role in stack.ROLES}) as home:
        harness.compile_the_parser()
        with commands.up(), open_warehouse(home) as warehouse:
            harness.book(warehouse, fleet := BulkFleet(screens, start_ms=days.now_ms() - 2 * CYCLE_MS))
            sending = send(home, fleet, warehouse)
            began = next(seconds for seconds in sending if seconds > WARM_UP_SECONDS)
            cpu_before, bytes_before = cpu_seconds(home), dagster_bytes(home)
            seconds = next(seconds for seconds in sending if seconds > began + minutes * 60) - began
            cpu, grown = cpu_seconds(home) - cpu_before, dagster_bytes(home) - bytes_before
            rows = [{"process": name, "share": f"{spent / seconds:.1%}"} for name, spent in cpu.most_common()]
            print_rows(rows, "table")
            say(f"Dagster's storage, as written: {grown * 86_400 / seconds / 1e6:.0f} MB a day.")
            kept, others = thinned_out(warehouse)
            a_day = kept * 24 + max(others - bytes_before, 0) * 86_400 / seconds
            say(f"Thinned out: {a_day / 1e6:.0f} MB a day, of which the runs are {kept * 24 / 1e6:.0f}.")


if __name__ == "__main__":
    main()
