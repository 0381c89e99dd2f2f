import pytest

from proofplay_dagster.billing.amendments import load
from proofplay_dagster_tests.network import EXAMPLE
from proofplay_dagster_tests.reports.stories import close, receive_example


@pytest.fixture
def worked_months(network):
    """The example, with October closed before its late lines came, and November open."""
    load(network.warehouse, [EXAMPLE / "catalog"])
    receive_example(network, "october")
    close(network, "2026-10")
    receive_example(network, "november")
    return network
