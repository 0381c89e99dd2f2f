"""HTTP to the one server that the agent was given, perhaps through a proxy. It never follows a redirect."""

from __future__ import annotations

import http.client
import ipaddress
import socket
import ssl
import threading
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple, Protocol, cast
from urllib.parse import unquote_to_bytes, urlsplit

from player_agent.clock import EARLIEST_MS
from player_agent.errors import AgentError
from player_agent.protocol import TIME_HEADER

SILENCE_SECONDS = 30.0  # With no byte moving.
DEADLINE_SECONDS = 120.0  # For a whole request.

_MAX_BODY_BYTES = 4096
_NO_CHECK_TIME = 0x200000  # OpenSSL's X509_V_FLAG_NO_CHECK_TIME, which `ssl` does not name.
_WRONG_DATES = (9, 10)  # X509_V_ERR_CERT_NOT_YET_VALID and X509_V_ERR_CERT_HAS_EXPIRED.


class Request(NamedTuple):
    method: str
    path: str
    headers: Mapping[str, str]
    body: bytes | None = None


class Answer(NamedTuple):
    status: int
    headers: Mapping[str, str]  # Names in lower case.
    body: bytes = b""


class Link(Protocol):
    def exchange(self, request: Request, now_ms: int | None) -> Answer:
        """Raises `OSError` if no answer comes. `now_ms` is the true time, where it is known."""

    def hang_up(self) -> None: ...


class _Proxy(NamedTuple):
    host: str
    port: int
    headers: dict[str, str]

    @classmethod
    def parse(cls, url: str) -> _Proxy:
        try:
            address = urlsplit(url if "://" in url else f"http://{url}")
            host, port = (address.hostname or "").encode("idna").decode(), address.port or 80
            if address.scheme != "http" or not host or address.path.strip("/") or not _is_plain(host):
                raise ValueError
            if address.query or address.fragment:
                raise ValueError
        except ValueError:  # The message leaves the address out, since it may hold a password.
            raise AgentError(
                "The proxy is not an address such as http://user:password@proxy.example.com:3128. "
                "In a password, write /, ? and # as %2F, %3F and %23."
            ) from None
        if address.username is None:
            return cls(host, port, {})
        login = b64encode(unquote_to_bytes(f"{address.username}:{address.password or ''}")).decode()
        return cls(host, port, {"Proxy-Authorization": f"Basic {login}"})


class HttpLink:
    def __init__(
        self, url: str, ca_file: str | None = None, allow_http: bool = False, proxy: str | None = None
    ) -> None:
        try:
            address = urlsplit(url)
            self._host, self._port = (address.hostname or "").encode("idna").decode(), address.port
            if address.scheme not in ("http", "https") or not self._host or not _is_plain(url):
                raise ValueError(url)
        except ValueError:
            raise AgentError(f"{url!r} is not an address such as https://ingest.example.com.") from None
        self._proxy = _Proxy.parse(proxy) if proxy else None
        hosts = [self._host, *([self._proxy.host] if self._proxy else [])]
        if address.scheme == "http" and not allow_http and not all(map(_is_loopback, hosts)):
            raise AgentError(f"{url} would show the token to the network. Use https, or allow plain HTTP.")
        self._prefix = address.path.rstrip("/")
        self._port = self._port or (443 if address.scheme == "https" else 80)
        self._authority = (
            f"[{self._host}]:{self._port}" if ":" in self._host else f"{self._host}:{self._port}"
        )
        self._headers: dict[str, str] = {}
        if self._proxy and address.scheme == "http":  # Many proxies open a tunnel only for TLS.
            self._prefix, self._headers = f"http://{self._authority}{self._prefix}", self._proxy.headers
        self._connection: http.client.HTTPConnection | None = None
        try:
            self._tls = ssl.create_default_context(cafile=ca_file) if address.scheme == "https" else None
        except OSError as error:
            raise AgentError(f"{ca_file} is not a file of certificates: {error}.") from None

    def exchange(self, request: Request, now_ms: int | None) -> Answer:
        try:
            if self._connection is None or self._connection.sock is None:
                self._connection = self._connect()
            if self._tls:
                _check_dates(self._connection, request, now_ms)
            return self._ask(self._connection, request)
        except (OSError, http.client.HTTPException) as error:
            self.hang_up()
            raise OSError(str(error) or type(error).__name__) from error

    def hang_up(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _connect(self) -> http.client.HTTPConnection:
        host, port = self._proxy[:2] if self._proxy else (self._host, self._port)
        if self._tls is None:
            return _connected(http.client.HTTPConnection(host, port, SILENCE_SECONDS))
        secure = http.client.HTTPSConnection(host, port, timeout=SILENCE_SECONDS, context=self._tls)
        if self._proxy:  # TLS runs through the tunnel to the server, so the proxy never sees the token.
            secure.set_tunnel(self._host, self._port, {"Host": self._authority, **self._proxy.headers})
        try:
            return _connected(secure)
        except ssl.SSLCertVerificationError as error:
            if error.verify_code not in _WRONG_DATES:
                raise
        # To a board in 1970 every certificate is from the future. The chain and the name are still verified,
        # and `_check_dates` holds the dates against a better clock than the system's.
        flags = self._tls.verify_flags
        self._tls.verify_flags = flags | _NO_CHECK_TIME
        try:
            return _connected(secure)
        finally:
            self._tls.verify_flags = flags

    def _ask(self, connection: http.client.HTTPConnection, request: Request) -> Answer:
        deadline = threading.Timer(DEADLINE_SECONDS, _cut, [connection.sock])
        deadline.daemon = True
        deadline.start()
        try:
            headers = {**request.headers, **self._headers}
            connection.request(request.method, self._prefix + request.path, request.body, headers)
            with connection.getresponse() as response:
                if response.length is not None and response.length <= _MAX_BODY_BYTES:
                    body = response.read()
                else:  # A portal's may never end.
                    body = response.read(_MAX_BODY_BYTES) if response.getheader(TIME_HEADER) else b""
                    self.hang_up()
                headers = {name.lower(): text for name, text in response.getheaders()}
                return Answer(response.status, headers, body)
        finally:
            deadline.cancel()


def _connected(connection: http.client.HTTPConnection) -> http.client.HTTPConnection:
    try:
        connection.connect()
    except OSError:
        connection.close()
        raise
    return connection


def _check_dates(connection: http.client.HTTPConnection, request: Request, now_ms: int | None) -> None:
    """Check the certificate's dates: loosely to ask the time, and strictly before a secret is sent."""
    certificate: Any = cast(ssl.SSLSocket, connection.sock).getpeercert()
    first, last = (ssl.cert_time_to_seconds(certificate[name]) * 1000 for name in ("notBefore", "notAfter"))
    is_valid = last >= EARLIEST_MS if now_ms is None or request.method == "GET" else first <= now_ms <= last
    if not is_valid:
        raise OSError(
            f"the certificate is valid from {certificate['notBefore']} to {certificate['notAfter']}"
        )


def _cut(stream: socket.socket) -> None:
    with suppress(OSError):
        socket.socket.shutdown(stream, socket.SHUT_RDWR)


def _is_plain(url: str) -> bool:
    return (
        not any(character <= " " or character in "@?#" for character in url) and urlsplit(url).path.isascii()
    )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
