from datetime import date
from itertools import count

import pytest

from proofplay_dagster import days
from proofplay_dagster.billing import amendments
from proofplay_dagster.broker.interface import Lag, Position
from proofplay_dagster.gaps import mapping
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster.reports.gaps import report
from proofplay_dagster_tests.network import Line, Network, an_upload, at

ORDERS = "order_id,advertiser,starts_on,ends_on,pricing,price,contracted,spot_seconds\n"


class EmptyBroker:
    def lag(self, after):
        return Lag(0, None, Position(after.topic_id))


class Operations(Network):
    """A network whose uploads skip the broker, for speed, unless a test publishes them."""

    def __init__(self, warehouse, folder):
        super().__init__(warehouse)
        self.folder, self._loads, self._has_orders = folder, count(), False

    def catalog(self, effective=None, **files):
        folder = self.folder / f"catalog-{next(self._loads)}"
        folder.mkdir()
        self._has_orders |= "orders" in files
        for name, text in files.items():
            (folder / f"{name}.csv").write_text(text, encoding="utf-8")
        amendments.load(self.warehouse, [folder], effective)

    def send(self, *uploads):
        """Lists of lines, or uploads, as one batch. They arrive a millisecond apart."""
        uploads = [
            an_upload(upload, received=days.now_ms() + n - len(uploads))
            if isinstance(upload, list)
            else upload
            for n, upload in enumerate(uploads)
        ]
        raw.store(self.warehouse, uploads, ["test"] * len(uploads), raw.PLAYER)
        self.stage_and_load()
        if self._has_orders:  # Only the estimates read the summaries.
            self.carry_on()
        return self.idle()

    def idle(self):
        """A refresh that finds nothing in the broker."""
        return mapping.refresh(self.warehouse, EmptyBroker())

    def map_gaps(self):
        with self.reader() as reader:
            mapping.refresh(self.warehouse, reader)

    def rows(self, first="2026-10-05", last=None, **more):
        return report(self.warehouse, *map(date.fromisoformat, (first, last or first)), **more).rows

    def gaps(self, first="2026-10-05", last=None, **more):
        """Such as ("lost", "05 09:00:30", "05 09:01:00", 3)."""
        return [
            (row["kind"], f"{row['start']:%d %X}", f"{row['end']:%d %X}", row["missing_lines"])
            for row in self.rows(first, last, **more)
        ]

    def stored(self):
        return sorted(tuple(row.values()) for row in self.warehouse.rows("SELECT * FROM gap_map"))


def event(kind, seq, time, **fields):
    return Line(seq, at(time), 0, "", "", kind, **fields)


@pytest.fixture
def ops(warehouse, tmp_path):
    return Operations(warehouse, tmp_path)


@pytest.fixture
def live(network, tmp_path):
    """With a broker."""
    return Operations(network.warehouse, tmp_path)


@pytest.fixture
def clock(monkeypatch):
    """Sets the server's clock to a local time."""
    return lambda time: monkeypatch.setattr(days, "now_ms", lambda: at(time))
