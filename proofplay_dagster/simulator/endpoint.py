"""The endpoint that a simulation uploads to."""

from collections.abc import Iterator
from contextlib import contextmanager

from proofplay_dagster.home import Home
from proofplay_dagster.local import services, stack, web


@contextmanager
def endpoint_url(home: Home) -> Iterator[str]:
    """That of a running `up`, or else of an endpoint that runs until the block ends."""
    for part in services.health(home):
        if (part.name, part.state) == (web.ENDPOINT.name, "running"):
            yield part.address
            return
    with stack.running(home, "ingest") as addresses:
        yield addresses["ingest"]
