"""The endpoint that a simulation uploads to."""

from collections.abc import Iterator
from contextlib import contextmanager

from proofplay_dagster.home import Home
from proofplay_dagster.local import services, stack, web


@contextmanager
def endpoint_url(home: Home) -> Iterator[str]:
    """The URL of a running `up`'s endpoint. If there is none, one is started until the block ends."""
    for service in services.health(home):
        if (service.name, service.state) == (web.ENDPOINT.name, "running"):
            yield service.address
            return
    with stack.running(home, "ingest") as addresses:
        yield addresses["ingest"]
