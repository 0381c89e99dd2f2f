"""The Dagster UI's process. Dagster's own command has no way to keep other web sites out of it."""

import click
import dagster as dg
import uvicorn
from dagster._core.workspace.context import WorkspaceProcessContext
from dagster._core.workspace.load_target import WorkspaceFileTarget
from dagster_webserver.app import create_app_from_workspace_process_context
from starlette.types import ASGIApp

from proofplay_dagster import logs
from proofplay_dagster.local import ports
from proofplay_dagster.local.editors_only import behind_login
from proofplay_dagster.local.same_origin import same_origin_only
from proofplay_dagster.settings import Settings


def protected(app: ASGIApp, host: str, settings: Settings) -> ASGIApp:
    if settings.dagster_url:
        app = behind_login(app, ports.http_url(settings.console_host, settings.console_port), "/server_info")
    return same_origin_only(app, host, settings.dagster_url or "")


@click.command()
@click.option("--workspace", required=True)
@click.option("--host", required=True)
@click.option("--port", type=int, required=True)
def main(workspace: str, host: str, port: int) -> None:
    logs.start(settings := Settings.load())
    with dg.DagsterInstance.get() as instance:
        # The defaults of Dagster's own command, for the connections to PostgreSQL.
        instance.optimize_for_webserver(statement_timeout=15_000, pool_recycle=3600, max_overflow=20)
        with WorkspaceProcessContext(instance, WorkspaceFileTarget([workspace]), dg.__version__) as context:
            app = protected(create_app_from_workspace_process_context(context), host, settings)
            uvicorn.run(app, host=host, port=port, log_level="warning")


if __name__ == "__main__":
    main()
