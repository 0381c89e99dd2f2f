"""What version 0.1.0 spends on the lines of `benchmarks/verdicts.py`, which runs this in a checkout of it.

So the imports are of that version's modules. Each line of input starts a run, which prints a line of JSON.
"""

import json
import sys
import time

import harness
import psutil

from proofplay_dagster.local import services
from proofplay_dagster.pipeline import flow, marks, raw, summaries
from proofplay_dagster.pipeline.stopwatch import Stopwatch
from proofplay_dagster.warehouse.connect import open_warehouse


def summarize(screens, orders, cycles):
    with harness.fresh_home() as home, open_warehouse() as warehouse:
        fleet = harness.recent_fleet(home, screens, orders=orders)
        harness.book(warehouse, fleet)
        for uploads in map(fleet.cycle, range(cycles)):
            raw.store(warehouse, uploads, ["benchmark"] * len(uploads), raw.PLAYER)
            flow.import_stored(warehouse)
        (engine,) = (psutil.Process(each.pid) for each in services.health(home) if each.name == "warehouse")
        stale = marks.stale_days(warehouse)
        for _ in sys.stdin:
            warehouse.execute("TRUNCATE TABLE summaries")
            run = {}
            for work in (summaries.refresh, summaries.recalculate):
                harness.settle(warehouse)
                began = time.process_time() + sum(engine.cpu_times()[:2])
                for day in stale:
                    work(warehouse, day, Stopwatch())
                run[work.__name__] = time.process_time() + sum(engine.cpu_times()[:2]) - began
            billable = warehouse.value("SELECT sum(plays) FROM daily_delivery WHERE reason = 'billable'")
            print(json.dumps(run | {"billable": billable}), flush=True)


if __name__ == "__main__":
    summarize(*map(int, sys.argv[1:]))
