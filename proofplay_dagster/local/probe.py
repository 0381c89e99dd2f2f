"""Checking that a local service answers."""

import http.client
from contextlib import closing
from urllib.parse import urlsplit


def answers_ok(url: str, timeout_seconds: float, cookie: str = "") -> bool:
    """Whether a GET of `url` gives 200. Never goes through a proxy."""
    parts = urlsplit(url)
    try:
        with closing(http.client.HTTPConnection(parts.netloc, timeout=timeout_seconds)) as connection:
            connection.request("GET", parts.path, headers={"Cookie": cookie} if cookie else {})
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False
