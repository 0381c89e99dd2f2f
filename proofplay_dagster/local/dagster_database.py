"""PostgreSQL for Dagster's history, in the place of SQLite files in the home."""

import os

from proofplay_dagster.settings import Settings

# Dagster shows its settings in the UI and hands them to other processes, so they hold only this name.
VARIABLE = "DAGSTER_POSTGRES_URL"


def use(settings: Settings) -> bool:
    """Give the settings' PostgreSQL to Dagster in this process and its children. False if they name none."""
    name = "PROOFPLAY_DAGSTER_DATABASE_URL" if settings.dagster_database_url else "PROOFPLAY_POSTGRES_URL"
    if not (url := settings.dagster_database_url or settings.postgres_url):
        return False
    import sqlalchemy as sa

    from proofplay_dagster.state import server

    parts = server.parse_url(url, name)
    with server.reachable(name):
        sa.create_engine(parts, poolclass=sa.NullPool).connect().close()
    os.environ[VARIABLE] = parts.render_as_string(hide_password=False)
    return True
