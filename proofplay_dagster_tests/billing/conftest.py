from itertools import count

import pytest

from proofplay_dagster.billing import amendments, closing, issued
from proofplay_dagster.pipeline.importing import raw
from proofplay_dagster_tests.network import Network, an_upload
from proofplay_verify.months import Month

ORDERS = "order_id,advertiser,starts_on,ends_on,pricing,price,contracted,spot_seconds\n"


class Finance(Network):
    """A network whose uploads skip the broker and whose closes skip Dagster, for speed."""

    def __init__(self, warehouse, folder):
        super().__init__(warehouse)
        self.folder, self._loads = folder, count()

    def catalog(self, effective=None, **files):
        folder = self.folder / f"catalog-{next(self._loads)}"
        folder.mkdir()
        for name, text in files.items():
            (folder / f"{name}.csv").write_text(text, encoding="utf-8")
        amendments.load(self.warehouse, [folder], effective)

    def soda(self, price="0.35", contracted=1000):
        order = f"SODA,Aurora,2026-08-01,2026-11-30,per_play,{price},{contracted},10\n"
        self.catalog(screens="screen_id\nLIFT-1\n", orders=ORDERS + order)

    def load(self, lines, source=raw.PLAYER, audience=None):
        """As far as `plays`. Another source is only a label here, so that lines keep their milliseconds."""
        screens = dict.fromkeys(line.screen for line in lines)
        uploads = [an_upload([line for line in lines if line.screen == screen]) for screen in screens]
        batch = raw.store(self.warehouse, uploads, ["test"] * len(uploads), raw.PLAYER)
        self.stage_and_load()
        if source != raw.PLAYER:
            logged = "CAST({audience:Nullable(String)}, 'Nullable(Decimal(18, 6))')"
            for table, change in (
                ("plays", f"audience = {logged}"),
                ("staged_lines", f"audiences = arrayMap(_ -> {logged}, starts_ms)"),
            ):
                sql = f"ALTER TABLE {table} UPDATE source = '{source}', {change} WHERE batch = {batch}"
                self.warehouse.execute(sql, audience=audience, settings={"mutations_sync": 2})

    def air(self, lines):
        self.load(lines)
        self.carry_on()

    def close(self, month, earlier=""):
        closed = closing.close(self.warehouse, Month.parse(month), sync=lambda _: None, earlier=earlier)
        return {invoice.order_id: invoice for invoice in closed.invoices}

    def invoices(self, month):
        return {invoice.order_id: invoice for invoice in issued.invoices(self.warehouse, Month.parse(month))}

    def evidence(self, month, order_id):
        path = self.folder / "evidence.jsonl.gz"
        self.run("invoice", "evidence", month, order_id, "--out", path)
        return path


def money(invoice):
    return tuple(str(getattr(invoice, name)) for name in ("amount", "adjustment", "total", "payable"))


@pytest.fixture
def finance(warehouse, tmp_path):
    return Finance(warehouse, tmp_path)
