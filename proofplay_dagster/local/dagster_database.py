"""PostgreSQL for Dagster's history, in the place of SQLite files in the home."""

import os
from importlib.util import find_spec

from proofplay_dagster.errors import ProofplayError

# Dagster shows its settings in the UI and hands them to other processes, so they hold only this name.
VARIABLE = "DAGSTER_POSTGRES_URL"
SETTINGS = f"\nstorage:\n  postgres:\n    postgres_url:\n      env: {VARIABLE}\n".encode()

_SCHEMES = ("postgres", "postgresql", "postgresql+psycopg2")


def use(url: str) -> None:
    """Make this the database of Dagster in this process and its children, if it answers."""
    import sqlalchemy as sa

    if find_spec("dagster_postgres") is None:
        raise ProofplayError(
            "PROOFPLAY_DAGSTER_DATABASE_URL is set, but Dagster's PostgreSQL storage is not installed. "
            "Install Proofplay with its `postgres` extra: pip install 'proofplay[postgres]'."
        )
    try:
        parts = sa.make_url(url)
        # An `@` that was not encoded leaves the password's end in the host, which errors name.
        if parts.drivername not in _SCHEMES or not parts.database or url.count("@") > 1:
            raise ValueError(parts.drivername)
    except (ValueError, sa.exc.ArgumentError):
        raise ProofplayError(
            "PROOFPLAY_DAGSTER_DATABASE_URL must look like postgresql://user:password@host:port/database, "
            "with the password percent-encoded."
        ) from None
    parts = parts.set(drivername="postgresql+psycopg2")  # Dagster's driver is not SQLAlchemy's default.
    try:
        sa.create_engine(parts, poolclass=sa.NullPool, connect_args={"connect_timeout": 10}).connect().close()
    except sa.exc.DBAPIError as error:
        cause = str(error.orig).strip().partition("\n")[0]
        raise ProofplayError(
            f"Dagster's database cannot be opened: {cause}. Check it and PROOFPLAY_DAGSTER_DATABASE_URL."
        ) from None
    os.environ[VARIABLE] = parts.render_as_string(hide_password=False)
