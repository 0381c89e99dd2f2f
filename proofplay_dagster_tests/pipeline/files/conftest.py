import pytest

from proofplay_dagster.catalog import load
from proofplay_dagster_tests.network import EXAMPLE


@pytest.fixture
def network(network):
    """With the example's catalogue, in which MALL-1 is an hour behind São Paulo."""
    load.load(network.warehouse, [EXAMPLE / "catalog"])
    return network
