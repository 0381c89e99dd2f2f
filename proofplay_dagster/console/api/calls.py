"""One API request: its warehouse, its use of the pages' query cache, and its paged or file answer."""

import tempfile
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import wait
from datetime import date, datetime
from functools import cached_property
from typing import Annotated, BinaryIO, TypeVar
from urllib.parse import quote, urlencode

from fastapi import Depends, Request, Response
from fastapi.responses import StreamingResponse

from proofplay_dagster import days
from proofplay_dagster.console.api import errors
from proofplay_dagster.console.api.paging import Cursors, Listing
from proofplay_dagster.console.api.queries import Paged
from proofplay_dagster.console.api_keys import ApiKey
from proofplay_dagster.console.query_cache import NotReady, View
from proofplay_dagster.console.state import Console
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.reports.pack import file_name
from proofplay_dagster.warehouse.client import Warehouse, WarehouseUnavailable

T = TypeVar("T")

PATIENCE_SECONDS = 50.0  # Less than a proxy usually waits.
_CHECK_SECONDS = 2.0


class Call:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.console: Console = request.app.state.console
        self.key: ApiKey = request.state.key
        self._zone = self.console.home.settings.timezone
        self._deadline = time.monotonic() + PATIENCE_SECONDS
        self._as_of_ms = days.now_ms()
        self.began_at = self.as_of

    @property
    def today(self) -> date:
        return days.today(self._zone)

    @property
    def as_of(self) -> datetime:
        """When the oldest of the figures that it has used was worked out."""
        return days.instant(self._as_of_ms, self._zone)

    @cached_property
    def warehouse(self) -> Warehouse:
        return self._checked()

    @cached_property
    def view(self) -> View:
        return View(self.console.cache, self.warehouse, patience=0)

    def figure(self, inputs: Hashable, work: Callable[..., T], *arguments: Hashable) -> T:
        """Like `View.get`, but waits longer, and fails as soon as the warehouse stops answering."""
        begun = self.view.begin(inputs, work, *arguments)
        while not wait([begun.future], min(_CHECK_SECONDS, self._deadline - time.monotonic())).done:
            if begun.future.cancelled() or time.monotonic() >= self._deadline:
                break
            self._checked()
        self._as_of_ms = min(self._as_of_ms, begun.asked_ms)
        try:
            return self.view.get(inputs, work, *arguments)
        except NotReady:
            self.view.end()  # So that the next request finds this work, rather than starting it again.
            raise errors.try_again(503, "The figures are still being worked out. Ask again.", 1) from None

    def page(self, query: Paged, listed: Callable[[], Listing], blamed: str | None = None) -> Response:
        """A page of a list. `listed` is called only for the first, and its refusals are about `blamed`."""
        cursors: Cursors = self.request.app.state.cursors
        path = self.request.url.path
        given = [pair for pair in self.request.query_params.multi_items() if pair[0] != "cursor"]
        asked = path, frozenset(pair for pair in given if pair[0] != "limit")
        token, _, offset = (query.cursor or ".0").partition(".")
        with errors.blaming(blamed, given):
            listing = cursors.resume(asked, token) if token else self._dated(listed())
        following, end = None, int(offset) + query.limit
        if end < len(listing.items):
            cursor = f"{token or cursors.keep(asked, listing)}.{end}"
            following = f"{path}?{urlencode([*given, ('cursor', cursor)])}"
        data = listing.records(listing.items[int(offset) : end])
        return errors.as_json(
            {"data": data, "next": following, "count": len(listing.items), **listing.heading}
        )

    def file(self, name: str, media_type: str, write: Callable[[BinaryIO], object]) -> Response:
        """Written whole before it is sent, so that a failure is an error and never half a file."""
        if not self.console.downloads.acquire(blocking=False):
            raise errors.try_again(429, "Other files are being prepared.", 10)
        try:
            file = tempfile.TemporaryFile(dir=self.console.home.folder("console"))  # noqa: SIM115
            try:
                write(file)
            except BaseException:
                file.close()
                raise
        finally:
            self.console.downloads.release()
        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file_name(name), safe='')}",
            "Content-Length": str(file.tell()),
        }
        return StreamingResponse(_read_and_close(file), headers=headers, media_type=media_type)

    def _dated(self, listing: Listing) -> Listing:
        return Listing(listing.items, {"as_of": self.as_of, **listing.heading}, listing.records)

    def _checked(self) -> Warehouse:
        try:
            return self.console.connection.checked()
        except ProofplayError as error:  # Whatever the cause, the request is not to blame.
            raise WarehouseUnavailable(str(error)) from error


def _read_and_close(file: BinaryIO) -> Iterator[bytes]:
    with file:
        file.seek(0)
        while block := file.read(1 << 20):
            yield block


async def _call(request: Request) -> Call:
    return Call(request)


ThisCall = Annotated[Call, Depends(_call)]
