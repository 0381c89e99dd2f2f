"""The metrics, read when they are asked for. A source that is down costs only its own figures."""

import http.client
import logging
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from threading import Lock

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.registry import Collector

from proofplay_dagster.home import Home
from proofplay_dagster.local import ports, services, web
from proofplay_dagster.pipeline.checks import freshness
from proofplay_dagster.pipeline.parsing.lines import Reason
from proofplay_dagster.sql import statements
from proofplay_dagster.warehouse.connect import open_warehouse

SQL = statements(__file__)

PATIENCE_SECONDS = 8  # Prometheus waits for 10.

Source = Callable[[Home], Iterator[Metric]]

log = logging.getLogger(__name__)


class SystemCollector(Collector):
    def __init__(self, home: Home) -> None:
        self._home = home
        self._threads = ThreadPoolExecutor()
        self._readings: dict[Source, Future[list[Metric]]] = {}
        self._lock = Lock()

    def collect(self) -> Iterator[Metric]:
        started = [service for service in services.health(self._home) if service.state != "stopped"]
        up = GaugeMetricFamily("proofplay_part_up", "1 if a local service is running.", labels=["part"])
        restarts = CounterMetricFamily(
            "proofplay_part_restarts", "Restarts of a local service.", labels=["part"]
        )
        for service in started:
            up.add_metric([service.name], service.state == "running")
            restarts.add_metric([service.name], service.restarts)
        yield from (up, restarts)

        # Reading must not start a service that `up --only` has left out.
        names = {service.name for service in started}
        sources: dict[str, Source] = {"endpoint": _read_endpoint} if web.ENDPOINT.name in names else {}
        if self._home.settings.clickhouse_url or services.WAREHOUSE.name in names:
            sources |= {"warehouse": _read_warehouse, "broker": _read_broker}
        readings = {name: self._reading(source) for name, source in sources.items()}
        done, _ = wait(readings.values(), PATIENCE_SECONDS)
        read = GaugeMetricFamily("proofplay_source_up", "1 if a source gave its figures.", labels=["source"])
        for name, reading in readings.items():
            trouble = reading.exception() if reading in done else "It did not answer in time."
            read.add_metric([name], not trouble)
            if trouble:
                log.warning("No figures from the %s: %s", name, trouble, extra={"source": name})
            else:
                yield from reading.result()
        yield read

    def _reading(self, source: Source) -> Future[list[Metric]]:
        """One at a time, so that requests do not pile up on a source that hangs."""
        with self._lock:
            if source not in self._readings or self._readings[source].done():
                self._readings[source] = self._threads.submit(lambda: list(source(self._home)))
            return self._readings[source]


def _read_endpoint(home: Home) -> Iterator[Metric]:
    port = ports.chosen(home, web.ENDPOINT_METRICS)
    with closing(http.client.HTTPConnection(ports.LOOPBACK, port, PATIENCE_SECONDS)) as connection:
        connection.request("GET", "/metrics")
        families = text_string_to_metric_families(connection.getresponse().read().decode())
    yield from (each for each in families if each.name.startswith("proofplay_") and each.type != "gauge")


def _read_broker(home: Home) -> Iterator[Metric]:
    with open_warehouse(home) as warehouse, services.broker_reader(home) as reader:
        waiting = freshness.waiting(warehouse, reader)
    yield GaugeMetricFamily("proofplay_lag_uploads", "Uploads that wait in the broker.", waiting.uploads)
    yield GaugeMetricFamily(
        "proofplay_lag_seconds", "How long the oldest has waited.", waiting.oldest_seconds
    )
    yield GaugeMetricFamily("proofplay_unfinished_batches", "Stored, but not yet in plays.", waiting.batches)


def _read_warehouse(home: Home) -> Iterator[Metric]:
    with open_warehouse(home) as warehouse:
        fresh = freshness.of_reports(warehouse)
        fates = warehouse.row(SQL["lines"])
        held = {row["reason"]: row["lines"] for row in warehouse.rows(SQL["set_aside"])}
    for name, through in (("imported", fresh.imported_through), ("summarized", fresh.summarized_through)):
        if through:
            yield GaugeMetricFamily(
                f"proofplay_{name}_through_timestamp_seconds",
                f"When the newest {name} upload was received.",
                through.timestamp(),
            )
    yield GaugeMetricFamily("proofplay_stale_days", "Days whose summaries are behind.", len(fresh.stale_days))
    lines = CounterMetricFamily("proofplay_lines", "Lines imported, by what became of them.", labels=["fate"])
    for fate, count in fates.items():
        lines.add_metric([fate], count)
    set_aside = GaugeMetricFamily("proofplay_set_aside_lines", "Lines still set aside.", labels=["reason"])
    for reason in (each.name.lower() for each in Reason):
        set_aside.add_metric([reason], held.get(reason, 0))
    yield from (lines, set_aside)
