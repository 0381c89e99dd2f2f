"""The whole system as an operator meets it: `up` to ready, its cost when idle, each command and each page.

    python benchmarks/commands.py [--screens 15000]

The network has played for a quarter of an hour. A command is timed with its start-up, and a page for its
first visitor, once each.
"""

import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import click
import harness
import httpx
import psutil

from proofplay_dagster import days
from proofplay_dagster.cli.output import print_rows, say
from proofplay_dagster.local import ports, services, stack
from proofplay_dagster.warehouse.connect import open_warehouse
from proofplay_verify.months import Month

IDLE_SECONDS = 120


@contextmanager
def up():
    started = time.perf_counter()
    line = [sys.executable, "-m", "proofplay_dagster", "up"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        try:
            if not any("Proofplay is ready" in said for said in process.stderr):
                raise click.ClickException("up did not start.")
            say(f"up to ready: {time.perf_counter() - started:.1f} s")
            yield
        finally:
            process.terminate()


def used(home):
    """The CPU seconds of every process of the home, by pid, and their memory with shared pages shared out."""
    seconds, memory = {}, 0
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("PROOFPLAY_HOME") == str(home.path):
                seconds[process.pid] = sum(process.cpu_times()[:4])
                memory += process.memory_full_info().pss
    return seconds, memory


def idle(home):
    time.sleep(30)  # Java is still compiling.
    before, _ = used(home)
    time.sleep(IDLE_SECONDS)
    after, memory = used(home)
    share = sum(seconds - before.get(pid, 0) for pid, seconds in after.items()) / IDLE_SECONDS
    say(f"Idle: {share:.1%} of a core and {memory // 10**6} MB, in {len(after)} processes.")


def commands(home, order, screen, day):
    period, month, out = ("--from", day, "--to", day), Month.containing(day), home.path.parent
    return [
        ("--help",),
        ("status",),
        ("token", screen),
        ("report", "proof", order, *period),
        ("report", "proof", order, *period, "--by", "screen", "--out", out / "proof.xlsx"),
        ("report", "proof", order, *period, "--out", out / "proof.pdf"),
        *(("report", name, *period) for name in ("occupancy", "pacing", "sellers", "gaps")),
        ("make-good", "shortfall", order, *period),
        ("invoice", "preview", month),
        ("invoice", "readiness", month),
        ("catalog", "export", out / "catalog"),
        ("catalog", "load", out / "catalog"),
        ("trace", "--screen", screen, "--at", f"{day} 00:10"),
        ("set-aside", "list"),
        ("reconcile",),
        ("export", *period, "--format", "parquet", "--out", out / "lines.parquet"),
        ("sync",),
        ("recalculate", *period),
        ("backup", out / "backup.zip"),
    ]


def pages(home, order, screen, day):
    login_link = harness.command("user", "link")[1].decode().strip()
    address = ports.http_url(ports.LOOPBACK, home.settings.console_port)
    with httpx.Client(base_url=address, timeout=600, trust_env=False) as client:
        harness.sign_in(client, login_link)
        for path, parameters in {
            **{
                path: {}
                for path in ("/", "/silent", "/gaps", "/orders", "/occupancy", "/sellers", "/catalog")
            },
            "/screen": {"id": screen, "day": day},
            "/order": {"id": order},
            "/order/day": {"id": order, "day": day},
            f"/months/{Month.containing(day)}": {},
        }.items():
            yield {"page": path, "ms": round(harness.page_ms(client, path, parameters))}


@click.command(help=__doc__)
@click.option("--screens", default=15_000)
@click.option("--idle/--no-idle", "measures_idle", default=True, help="That takes 2.5 minutes.")
def main(screens, measures_idle):
    with harness.fresh_home(**{f"{role}_port": ports.free_port() for role in stack.ROLES}) as home:
        harness.compile_the_parser()
        with up(), services.broker_url(home) as url, open_warehouse(home) as warehouse:
            fleet = harness.recent_fleet(home, screens, days_ago=1)
            harness.book(warehouse, fleet)
            harness.publish(url, [fleet.cycle(0)])
            harness.command("sync")
            harness.check("Proofplay", harness.plays_by_order(warehouse), fleet.plays_by_order(1))
            harness.settle(warehouse)
            if measures_idle:
                idle(home)
            day = days.instant(days.now_ms() - days.DAY_MS, warehouse.zone).date()
            subject = (home, *fleet.bookings()[0], day)
            print_rows(list(pages(*subject)), "table")
            print_rows([harness.command(*each)[0] for each in commands(*subject)], "table")


if __name__ == "__main__":
    main()
