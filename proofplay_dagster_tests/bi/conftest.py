from dataclasses import replace

import pytest

from proofplay_dagster.bi import views
from proofplay_dagster.operations.corrections import correcting
from proofplay_dagster_tests.billing.conftest import Finance


class Analyst(Finance):
    def sql(self, query):
        """The rows of `proofplay sql`, as tuples of what its JSON has."""
        return [tuple(row.values()) for row in self.json("sql", query)]

    def void(self, request):
        correcting.apply(self.warehouse, request, "ana", "A test bench")
        self.carry_on()

    def stored_days(self, view):
        sql = f"SELECT DISTINCT toString(day) AS its_day FROM $data.{view} ORDER BY its_day"
        return self.warehouse.query(views.named(self.warehouse, sql))["its_day"].to_pylist()

    def directly(self, query):
        """As a client of the server itself would ask."""
        settings = {"database": views.database(self.warehouse)}
        return self.warehouse.client.query(query, settings=settings).result_rows


@pytest.fixture
def analyst(warehouse, tmp_path, use_settings):
    """Makes an `Analyst` with some settings. The views' databases go with the warehouse's."""

    def with_settings(**settings):
        home = use_settings(replace(warehouse.home.settings, **settings))
        return Analyst(replace(warehouse, home=home), tmp_path)

    yield with_settings
    for name in ("$views", "$data"):
        warehouse.execute(views.named(warehouse, f"DROP DATABASE IF EXISTS {name} SYNC"))
