import pytest

from proofplay_dagster.billing import amendments
from proofplay_dagster_tests.network import EXAMPLE


@pytest.fixture
def network(network):
    """With the example's catalogue, in which MALL-1 is an hour behind São Paulo."""
    amendments.load(network.warehouse, [EXAMPLE / "catalog"])
    return network
