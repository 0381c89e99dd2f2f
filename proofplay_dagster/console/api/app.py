"""The HTTP API, beside the pages on the console's port."""

from fastapi import FastAPI, Security
from fastapi.security import HTTPBearer

from proofplay_dagster.console.api import catalog, enrolment, errors, invoices, reports
from proofplay_dagster.console.api.gate import Gate
from proofplay_dagster.console.api.paging import Cursors
from proofplay_dagster.console.api_keys import ApiKeys
from proofplay_dagster.console.state import Console

PREFIX = "/api/v1"
DOCUMENT = f"{PREFIX}/openapi.json"

_ABOUT = (
    "Reports, invoices, evidence, the catalogue and enrolment. Rows have the fields of the commands' "
    "`--format json`, and money is a decimal number in a string. Later releases may add fields."
)


def create_api(console: Console) -> FastAPI:
    app = FastAPI(
        title="Proofplay",
        version="1",
        description=_ABOUT,
        openapi_url=DOCUMENT,
        docs_url=None,  # Both of the framework's pages load their scripts from another host.
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False},
    )
    app.state.console, app.state.cursors = console, Cursors()
    app.add_middleware(Gate, keys=ApiKeys(console.store), public_path=DOCUMENT)
    errors.handle_in(app)
    # This only puts the key in the document. The gate checks it.
    key = Security(
        HTTPBearer(scheme_name="key", description="From `proofplay api-key add`.", auto_error=False)
    )
    for module in (reports, invoices, catalog, enrolment):
        app.include_router(
            module.paths, prefix=PREFIX, dependencies=[key], responses=errors.documented(401, 422, 429, 503)
        )
    return app
