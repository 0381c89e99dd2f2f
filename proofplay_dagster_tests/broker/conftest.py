"""One real RabbitMQ for these tests, and a queue for each."""

import uuid
from dataclasses import replace

import pytest

from proofplay_dagster.broker.rabbitmq import session
from proofplay_dagster.home import Home
from proofplay_dagster.settings import Settings
from proofplay_dagster_tests.broker import rabbitmq_server
from proofplay_dagster_tests.network import Network


@pytest.fixture(scope="session")
def rabbitmq_home(tmp_path_factory):
    home = Home.open(Settings(home=tmp_path_factory.mktemp("rabbitmq")))
    with rabbitmq_server.running(home):
        yield home


@pytest.fixture
def rabbitmq_url(rabbitmq_home, monkeypatch):
    monkeypatch.setattr(session, "NEW_QUEUE_SECONDS", 0)
    return f"{rabbitmq_server.url(rabbitmq_home)}?queue=test_{uuid.uuid4().hex}"


@pytest.fixture(params=["kafka", "rabbitmq"])
def any_url(request):
    return request.getfixturevalue("broker_url" if request.param == "kafka" else "rabbitmq_url")


@pytest.fixture
def network_on(warehouse, use_settings):
    """Gives the test's one network, on the broker at a URL."""

    def on(url):
        return Network(
            replace(warehouse, home=use_settings(replace(warehouse.home.settings, broker_url=url)))
        )

    return on
