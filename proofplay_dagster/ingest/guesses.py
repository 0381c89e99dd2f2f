"""A limit on guessing a secret over HTTP, for enrolment codes and the BI port's password."""

import ipaddress
import time
from collections import Counter
from collections.abc import Callable

from starlette.requests import Request

# Wrong guesses in a minute.
FROM_AN_ADDRESS = 10
IN_ALL = 600  # This also bounds the addresses that are kept.


class TooManyGuesses(Exception):
    """The guess must not be checked, even if it is right."""


class Guesses:
    """The wrong guesses of this minute. For one event loop."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._wrong: Counter[str] = Counter()

    def take(self, address: str) -> Callable[[], None]:
        """Count a guess as wrong before it is checked. Call the result if it turns out to be right."""
        if time.monotonic() - self._began >= 60:
            self._began, self._wrong = time.monotonic(), Counter()
        wrong = self._wrong
        if wrong[address] >= FROM_AN_ADDRESS or wrong.total() >= IN_ALL:
            raise TooManyGuesses
        wrong[address] += 1

        def forgive() -> None:
            wrong[address] -= 1
            if not wrong[address]:
                del wrong[address]

        return forgive


def client_address(request: Request) -> str:
    """Who is asking. Only a proxy on this machine is believed, and an IPv6 network counts as one address."""
    peer = request.client.host if request.client else ""
    try:
        address = ipaddress.ip_address(peer)
        if address.is_loopback and (forwarded := request.headers.getlist("x-forwarded-for")):
            address = ipaddress.ip_address(forwarded[-1].rpartition(",")[2].strip())
    except ValueError:
        return peer
    if isinstance(address, ipaddress.IPv4Address):
        return str(address)
    return str(address.ipv4_mapped or ipaddress.ip_network((int(address), 64), strict=False))
