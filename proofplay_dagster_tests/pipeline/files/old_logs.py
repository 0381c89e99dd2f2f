"""Legacy files for a story, and their import without Dagster's runs."""

from dataclasses import asdict
from datetime import datetime, timedelta

from proofplay_dagster.pipeline.files import files, logs
from proofplay_dagster.pipeline.importing import batches


def rows(
    count, start="2026-10-05 09:00:00", first_seq=1, screen="LIFT-1", order="SODA", code=1, boot=1791190000
):
    """Back-to-back plays of ten seconds."""
    times = [datetime.fromisoformat(start) + timedelta(seconds=10 * n) for n in range(count + 1)]
    return [
        f"{boot};{first_seq + n};{order};soda-a;{code};{times[n]};{times[n + 1]};{screen}\n".encode()
        for n in range(count)
    ]


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else b"".join(content))
    return path


def imported(network, *paths, **options):
    """The counts, and why files were `refused`, by name."""
    report = logs.store(network.warehouse, files.find(paths), logs.Options(**options))
    network.carry_on()
    refused = {path.name: why for path, why in report.refused.items()}
    return {**asdict(batches.counts(network.warehouse, report.batches)), "refused": refused}


def starts(network):
    """In UTC."""
    sql = "SELECT toString(started_at) AS at FROM plays ORDER BY started_at"
    return network.warehouse.query(sql)["at"].to_pylist()
