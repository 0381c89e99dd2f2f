"""Broker to reports: `proofplay sync` beside its peers, on the same lines.

    python benchmarks/importing.py [--cycles 5] [--screens 15000] [--uuids random] [--peer NAME] [--publish]

Each contender runs in a process of its own, which is timed once its modules are imported, and must count
every order's plays exactly. Proofplay judges every play against a full catalogue, and brings the summaries,
the rollups and the gap map up to date. `peers/` says what the others leave out. Times vary by a fifth, so
the two rivals run three times, and Proofplay before and after each peer, in a new home. Their medians count.
"""

import gzip
import os
import re
import statistics
from collections import defaultdict
from pathlib import Path

import click
import harness
from peers import engine_alone, kafka_engine, old_pipeline, plain_pandas

from proofplay_dagster.cli.output import say
from proofplay_dagster.local import services
from proofplay_dagster.warehouse.connect import open_warehouse

DOCS = Path(__file__).parent.parent / "docs"
TABLE = re.compile(r"(?m)^\| Pipeline \|.*\n(?:\|.*\n)+")
BYTES_A_PLAY = "SELECT sum(bytes_on_disk) / sum(rows) FROM system.parts WHERE active AND table = 'plays'"
PROOFPLAY = "Proofplay"
PEERS = {
    "pandas": "Plain pandas",
    "kafka-engine": "ClickHouse's Kafka engine",
    "mariadb": "MariaDB's LOAD DATA",
    "text": "ClickHouse alone, from text",
    "ceiling": "The ceiling: parsed, sorted rows",
}
RIVALS = ("pandas", "kafka-engine")
UUIDS = {"random": "random UUIDs", "agent": "the agent's UUIDs"}


def proofplay():
    spent = harness.sync()
    with open_warehouse() as warehouse:
        return spent, harness.plays_by_order(warehouse)


def contest(screens, cycles, uuids, turns):
    """The lines, and the median of what each contender spent on them."""
    with harness.fresh_home() as home, services.broker_url(home) as url, open_warehouse(home) as warehouse:
        fleet = harness.recent_fleet(home, screens, uuids=uuids)
        harness.book(warehouse, fleet)
        text, uploads = home.path / "lines.txt", list(map(fleet.cycle, range(cycles)))
        lines = harness.publish(url, uploads)
        if "kafka-engine" in turns:
            kafka_engine.publish(url, uploads)
        if {"mariadb", "text"} & set(turns):
            write_text(text, uploads)
        say(f"{lines:,} lines with {UUIDS[uuids]} wait in Kafka, {fleet.unique_lines(cycles):,} different.")
        calls = {
            "pandas": (plain_pandas.run, url),
            "kafka-engine": (kafka_engine.run, url, lines),
            "mariadb": (old_pipeline.run, text, False),
            "text": (engine_alone.text_insert, text),
            "ceiling": (engine_alone.ceiling,),
        }
        runs = defaultdict(list)

        def timed(name, home, *call):
            harness.settle(warehouse)
            run = harness.measured(home, *call)
            spent, plays = run.result
            harness.check(name, plays, fleet.plays_by_order(cycles))
            say(
                f"{name}: {spent.seconds:.1f} s, {spent.cpu_seconds:.1f} CPU s, "
                f"{run.peak_mb} MB in its process, {run.engine_peak_mb} MB in the home's engine."
            )
            runs[name].append(spent)

        timed(PROOFPLAY, home, proofplay)
        for peer in turns:
            timed(PEERS[peer], home, *calls[peer])
            with harness.fresh_home(broker_url=url) as another, open_warehouse(another) as empty:
                harness.book(empty, fleet)
                timed(PROOFPLAY, another, proofplay)
        say(f"plays takes {disk(warehouse)}.")
        return lines, {
            name: harness.Spent(*map(statistics.median, zip(*each, strict=True)))
            for name, each in runs.items()
        }


def write_text(path, runs_of_uploads):
    """Synced, or the next contender would share the disk with its gigabyte."""
    with path.open("wb") as file:
        file.writelines(gzip.decompress(upload.body) for uploads in runs_of_uploads for upload in uploads)
        file.flush()
        os.fsync(file.fileno())


def disk(warehouse):
    sizes = [f"{warehouse.value(BYTES_A_PLAY):.2f} bytes a play as inserted"]
    for statement, state in {
        "OPTIMIZE TABLE plays FINAL": "merged",
        "ALTER TABLE plays CLEAR COLUMN uuid SETTINGS mutations_sync = 2": "without the UUID",
    }.items():
        warehouse.execute(statement)
        sizes.append(f"{warehouse.value(BYTES_A_PLAY):.2f} {state}")
    return ", ".join(sizes)


def table(results):
    rows = [
        ["Pipeline", "UUIDs", "Lines a second", "Proofplay's ratio", "Seconds", "CPU seconds"],
        ["---"] * 6,
    ]
    for uuids, (lines, by_name) in results.items():
        for name, (seconds, cpu_seconds) in by_name.items():
            rate, ratio = round(lines / seconds, -3), seconds / by_name[PROOFPLAY].seconds
            rows.append([name, uuids, f"{rate:,.0f}", f"{ratio:.2f}", f"{seconds:.1f}", f"{cpu_seconds:.1f}"])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


@click.command(help=__doc__)
@click.option("--cycles", default=5, help="Quarters of an hour, of 139 lines a screen.")
@click.option("--screens", default=15_000)
@click.option("--uuids", type=click.Choice(list(UUIDS)), multiple=True, default=["random"])
@click.option("--peer", "peers", type=click.Choice(list(PEERS)), multiple=True, help="Only these, once each.")
@click.option("--alone", is_flag=True, help="Leave out the peers.")
@click.option("--publish", is_flag=True, help="Write the table into docs/.")
def main(cycles, screens, uuids, peers, alone, publish):
    turns = () if alone else peers or (*PEERS, *RIVALS, *RIVALS)
    results = {each: contest(screens, cycles, each, turns) for each in uuids}
    click.echo(table(results))
    if publish:
        page = DOCS / "reference" / "benchmarks.md"
        page.write_text(TABLE.sub(table(results), page.read_text(encoding="utf-8"), 1), encoding="utf-8")


if __name__ == "__main__":
    main()
