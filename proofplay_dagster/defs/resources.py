"""The warehouse and the broker. Both follow the settings, so no password is ever in a run's config."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager

import dagster as dg

from proofplay_dagster.broker.connect import open_reader
from proofplay_dagster.broker.interface import Reader
from proofplay_dagster.home import Home
from proofplay_dagster.local import services
from proofplay_dagster.settings import Settings
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.connect import open_warehouse


class ClickHouse(dg.ConfigurableResource):  # type: ignore[type-arg]
    """PROOFPLAY_CLICKHOUSE_URL, or the embedded engine."""

    def warehouse(self, run_id: str = "") -> AbstractContextManager[Warehouse]:
        return open_warehouse(run_id=run_id)


class Broker(dg.ConfigurableResource):  # type: ignore[type-arg]
    """PROOFPLAY_BROKER_URL, or the local Kafka."""

    @contextmanager
    def reader(self) -> Iterator[Reader]:
        with services.broker_url(Home.open(Settings.load())) as url, closing(open_reader(url)) as reader:
            yield reader
