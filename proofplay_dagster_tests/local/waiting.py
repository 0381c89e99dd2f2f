"""Waiting for what other processes do."""

import os
import time

import psutil

from proofplay_dagster.local import services


def eventually(condition, seconds=90):
    """The first true value that `condition` returns."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{condition} did not come true"
        time.sleep(0.05)
    return value


def processes_of(home):
    """Every other live process that was given this home."""
    return [
        process
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get("PROOFPLAY_HOME") == str(home.path)
        and process.pid != os.getpid()
    ]


def part(home, name):
    return next((part for part in services.health(home) if part.name == name), None)


def running_again(home, before):
    """The part's health, once another process than `before`'s is ready."""

    def check():
        now = part(home, before.name)
        return now.state == "running" and now.pid != before.pid and now

    return eventually(check)
