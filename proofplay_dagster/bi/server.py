"""The BI port: as much of ClickHouse's HTTP interface as a client needs to read the views."""

import base64
import re
import secrets
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial
from typing import Any

import uvicorn
from clickhouse_connect.driver.exceptions import ClickHouseError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response, StreamingResponse
from starlette.routing import Route

from proofplay_dagster import logs
from proofplay_dagster.bi import querying, read_only
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.ingest.guesses import Guesses, TooManyGuesses, client_address
from proofplay_dagster.settings import Settings
from proofplay_dagster.warehouse.client import Warehouse
from proofplay_dagster.warehouse.connect import open_warehouse

USER = "bi"
QUERIES_AT_ONCE = 2  # More would leave the import no memory.
WAIT_SECONDS = 300

_FORMATS = re.compile(r"Native|Arrow(Stream)?|Parquet|Pretty\w*|(CSV|TSV|TabSeparated|JSON|RowBinary)\w*")
_ENDS_IN_FORMAT = re.compile(r"(?is)(.*\s)FORMAT\s+(\w+)[\s;]*")
# clickhouse-connect asks for the settings first. A server's may hold secrets, and none can be changed here.
_HANDSHAKE = "SELECT name, value, readonly FROM system.settings LIMIT 10000"
_NO_SETTINGS = "SELECT 'readonly' AS name, '1' AS value, 1 AS readonly"
# What clients send about the transport. None of it changes an answer.
_IGNORED = {
    *("query", "query_id", "database", "session_id", "session_timeout", "default_format", "user", "password"),
    *("client_protocol_version", "wait_end_of_query", "enable_http_compression", "max_execution_time"),
    *("send_progress_in_http_headers", "http_headers_progress_interval_ms", "readonly"),
    "output_format_arrow_string_as_string",
}


def create_app(home: Home) -> Starlette:
    password = home.settings.bi_password or ""
    basic = b"Basic " + base64.b64encode(f"{USER}:{password}".encode())
    slots, guesses = threading.BoundedSemaphore(QUERIES_AT_ONCE), Guesses()

    def is_known(request: Request) -> bool:
        headers = request.headers
        given = headers.get("authorization", "").encode()
        if "x-clickhouse-key" in headers:
            pair = f"{headers.get('x-clickhouse-user')}:{headers['x-clickhouse-key']}"
            given = b"Basic " + base64.b64encode(pair.encode())
        if not (given and password):  # Some clients first ask with no login. That is no guess.
            return False
        forgive = guesses.take(client_address(request))
        if is_right := secrets.compare_digest(given, basic):
            forgive()
        return is_right

    def answer(fields: dict[str, str]) -> Response:
        if not slots.acquire(timeout=WAIT_SECONDS):
            return _refusal(202, f"{QUERIES_AT_ONCE} other queries are still running. Try again later.", 503)
        try:
            with ExitStack() as stack:
                result = _run(stack.enter_context(open_warehouse(home)), fields)
                return StreamingResponse(
                    _chunks(result, stack.pop_all()), media_type="application/octet-stream"
                )
        except querying.QueryFailed as error:
            return _refusal(error.code, str(error), 400)
        except read_only.Refused as error:
            return _refusal(497, str(error), 403)
        except (ProofplayError, ClickHouseError) as error:
            return _refusal(1001, logs.Censor(home.settings)(str(error)), 500)
        finally:
            slots.release()

    async def query(request: Request) -> Response:
        try:
            if not is_known(request):
                return _refusal(516, f"Authentication failed. The user is {USER}.", 403)
        except TooManyGuesses:
            return _refusal(516, "Too many wrong passwords. Try again in a minute.", 429)
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > read_only.MAX_QUERY_BYTES:
                return _refusal(62, f"The query is longer than {read_only.MAX_QUERY_BYTES:,} bytes.", 413)
        fields = dict(request.query_params)
        fields["query"] = f"{fields.get('query', '')}\n{body.decode(errors='replace')}".strip()
        return await run_in_threadpool(answer, fields)

    return Starlette(
        routes=[Route("/ping", PlainTextResponse("Ok.\n")), Route("/", query, methods=["GET", "POST"])]
    )


def _run(warehouse: Warehouse, fields: dict[str, str]) -> Any:
    values = {name: value for name, value in fields.items() if name.startswith("param_")}
    if settings := sorted(fields.keys() - values.keys() - _IGNORED):
        raise read_only.Refused(f"The setting {settings[0]} cannot be changed here.")
    formatted = _ENDS_IN_FORMAT.fullmatch(fields["query"])
    text, data_format = formatted.groups() if formatted else (fields["query"], None)
    if not _FORMATS.fullmatch(data_format := data_format or fields.get("default_format", "TabSeparated")):
        raise read_only.Refused(f"The format {data_format} is not offered here.")

    def send(sql: str, settings: dict[str, int | str]) -> Any:
        client: Any = warehouse.client
        client.params.update(values)  # They are escaped already, and binding them would do so again.
        try:
            return client.raw_stream(f"{sql}\n FORMAT {data_format}", settings=settings, use_database=False)
        finally:
            for name in values:
                del client.params[name]

    return querying.ask(warehouse, _NO_SETTINGS if text.strip() == _HANDSHAKE else text, send)


def _chunks(result: Any, warehouse: ExitStack) -> Iterator[bytes]:
    with warehouse, closing(result):
        yield from iter(partial(result.read, 1 << 20), b"")


def _refusal(code: int, message: str, status: int) -> Response:
    return PlainTextResponse(f"Code: {code}. {message}\n", status, {"X-ClickHouse-Exception-Code": str(code)})


if __name__ == "__main__":
    logs.start(loaded := Settings.load())
    if loaded.bi_port:
        uvicorn.run(
            create_app(Home.open(loaded)),
            host=loaded.bi_host,
            port=loaded.bi_port,
            log_config=None,
            log_level="warning",
            proxy_headers=False,  # `client_address` reads them.
            timeout_graceful_shutdown=5,
        )
