"""The metrics' process, which serves one page on a port of its own."""

from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import waitress
from prometheus_client import CollectorRegistry, make_wsgi_app

from proofplay_dagster import logs
from proofplay_dagster.home import Home
from proofplay_dagster.operations.metrics.collector import SystemCollector
from proofplay_dagster.settings import Settings


def create_app(home: Home) -> WSGIApplication:
    registry = CollectorRegistry()
    registry.register(SystemCollector(home))
    page: WSGIApplication = make_wsgi_app(registry)

    def app(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] == "/metrics":
            return page(environ, start_response)
        start_response("200 OK" if environ["PATH_INFO"] == "/healthz" else "404 Not Found", [])
        return [b"Proofplay's metrics are at /metrics.\n"]

    return app


if __name__ == "__main__":
    settings = Settings.load()
    logs.start(settings)
    waitress.serve(
        create_app(Home.open(settings)), host=settings.metrics_host, port=settings.metrics_port, ident=""
    )
