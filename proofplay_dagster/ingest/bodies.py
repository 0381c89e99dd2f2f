"""Reading a request's body, and refusing one that is not lines of text."""

import asyncio
import re
import time
from codecs import BOM_UTF8
from contextlib import suppress
from http import HTTPStatus

from starlette.requests import Request

from player_agent import protocol
from proofplay_dagster.ingest.inflate import GZIP_MAGIC, DamagedGzip, inflate
from proofplay_dagster.ingest.limits import Limits, Refusal

_MAX_DISCARDED_BYTES = 4 * protocol.MAX_INFLATED_BYTES
_JSON_TYPE = re.compile(r"[^;]*json", re.IGNORECASE)
_JSON_BODY = re.compile(rb'\s*(\{\s*["}]|\[\s*[-"{\[\]0-9]|"[0-9])')
_NOT_JSON = "The upload is JSON. Send plain text: one line for each record, of nine fields separated by ';'."


class Body:
    """A request's body, read against the clock."""

    def __init__(self, request: Request, limits: Limits) -> None:
        self._request = request
        self._silence_seconds = limits.silence_seconds
        self._deadline = time.monotonic() + limits.upload_seconds
        self._is_asked_for = request.headers.get("expect", "").lower() != "100-continue"
        self._declared_bytes = int(request.headers.get("content-length", 0))  # The server has checked it.
        self._size = 0
        self.has_ended = False

    @property
    def least_bytes(self) -> int:
        return max(self._size, self._declared_bytes)

    async def read(self) -> bytes:
        self._is_asked_for = True
        try:
            async with asyncio.timeout(min(self._silence_seconds, self._deadline - time.monotonic())):
                event = await self._request.receive()
        except TimeoutError:
            self.has_ended = True
            raise Refusal(HTTPStatus.REQUEST_TIMEOUT, "The upload took too long to arrive.") from None
        piece: bytes = event.get("body", b"")
        self._size += len(piece)
        self.has_ended = not event.get("more_body")
        if event["type"] != "http.request" or (self.has_ended and self._size < self._declared_bytes):
            raise Refusal(HTTPStatus.REQUEST_TIMEOUT, "The connection ended before the upload did.")
        return piece

    async def discard(self) -> None:
        """A client that is still sending when the connection closes sees a reset, and never the answer.

        It needs no token to get this far, so it is not given the time of a whole upload.
        """
        self._deadline = min(self._deadline, time.monotonic() + self._silence_seconds)
        with suppress(Refusal):
            while self._is_asked_for and not self.has_ended and self.least_bytes <= _MAX_DISCARDED_BYTES:
                await self.read()


def is_gzipped(request: Request) -> bool:
    """What an upload's headers say of its body. Refuses those that promise anything but text."""
    if _JSON_TYPE.match(request.headers.get("content-type", "")):
        raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, _NOT_JSON)
    encoding = request.headers.get("content-encoding", "").lower()
    if encoding not in ("", "identity", "gzip", "x-gzip"):
        raise Refusal(HTTPStatus.BAD_REQUEST, "The Content-Encoding must be gzip, or be left out.")
    return encoding.endswith("gzip")


def text_of(sent: bytes, gzipped: bool) -> bytes:
    try:
        text = inflate(sent) if gzipped and sent else sent
    except DamagedGzip as error:
        raise Refusal(HTTPStatus.BAD_REQUEST, str(error)) from None
    if not text:
        raise Refusal(HTTPStatus.BAD_REQUEST, "The upload is empty.")
    _refuse_other_formats(text)
    return text


def measure(sent: bytes, gzipped: bool) -> tuple[int, int]:
    """The bytes and newlines of an upload's text."""
    text = text_of(sent, gzipped)
    return len(text), text.count(b"\n")


def _refuse_other_formats(text: bytes) -> None:
    """No line of these could be read, and after a 202 their sender would delete them."""
    if text.startswith(GZIP_MAGIC):
        raise Refusal(
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
            "The upload is gzip. Compress it once, and send it with 'Content-Encoding: gzip'.",
        )
    # Both ends must look like JSON, so that one damaged line does not get a file of good ones refused.
    if _JSON_BODY.match(text.removeprefix(BOM_UTF8)) and text.rstrip().endswith((b"}", b"]", b'"')):
        raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, _NOT_JSON)
