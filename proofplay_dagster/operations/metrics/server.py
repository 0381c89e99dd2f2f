"""The metrics' process, which serves one page on a port of its own."""

import uvicorn
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from proofplay_dagster import logs
from proofplay_dagster.home import Home
from proofplay_dagster.operations.metrics.collector import SystemCollector
from proofplay_dagster.settings import Settings


def create_app(home: Home) -> Starlette:
    registry = CollectorRegistry()
    registry.register(SystemCollector(home))
    return Starlette(
        routes=[
            Route(
                "/metrics", lambda _: Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
            ),
            Route("/healthz", PlainTextResponse("Proofplay's metrics are at /metrics.\n")),
        ]
    )


if __name__ == "__main__":
    logs.start(settings := Settings.load())
    if settings.metrics_port:
        uvicorn.run(
            create_app(Home.open(settings)),
            host=settings.metrics_host,
            port=settings.metrics_port,
            log_config=None,
            log_level="warning",
        )
