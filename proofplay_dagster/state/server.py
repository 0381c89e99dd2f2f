"""Connections to a PostgreSQL server, and what its failures mean to a user."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import sqlalchemy as sa

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.state.interface import StateUnavailable

_SCHEMES = ("postgres", "postgresql", "postgresql+psycopg2")
# A server that vanishes without closing its connections is given up after about 20 seconds.
_PATIENCE = {
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "20000",
}


def parse_url(url: str, setting: str) -> sa.URL:
    """The URL with its driver and time limits. `setting` is the variable that gave it."""
    if find_spec("dagster_postgres") is None:
        raise ProofplayError(
            f"{setting} is set, but the PostgreSQL driver is not installed. "
            "Install Proofplay with its `postgres` extra: pip install 'proofplay[postgres]'."
        )
    try:
        parts = sa.make_url(url)
        # An `@` that was not encoded leaves the password's end in the host, which errors name.
        if parts.drivername not in _SCHEMES or not parts.database or url.count("@") > 1:
            raise ValueError(parts.drivername)
    except (ValueError, sa.exc.ArgumentError):
        raise ProofplayError(
            f"{setting} must look like postgresql://user:password@host:port/database, "
            "with the password percent-encoded."
        ) from None
    return parts.set(drivername="postgresql+psycopg2", query=_PATIENCE | dict(parts.query))


def engine(url: sa.URL, session: dict[str, str], **pooling: Any) -> sa.Engine:
    """`session` holds the server's settings for each connection. Errors show no bound value."""
    options = " ".join(f"-c {name}={value}" for name, value in session.items())
    return sa.create_engine(url, connect_args={"options": options}, hide_parameters=True, **pooling)


@contextmanager
def reachable(setting: str) -> Iterator[None]:
    try:
        yield
    except sa.exc.DBAPIError as error:
        if not (isinstance(error, sa.exc.OperationalError) or error.connection_invalidated):
            raise
        cause = str(error.orig).strip().partition("\n")[0]
        raise StateUnavailable(f"PostgreSQL cannot be used: {cause}. Check it and {setting}.") from None
