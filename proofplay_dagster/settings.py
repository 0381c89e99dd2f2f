"""Settings, from environment variables or a `.env` file in the working folder."""

from dataclasses import dataclass, field, fields
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import platformdirs
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from proofplay_dagster.errors import ProofplayError

PREFIX = "PROOFPLAY_"

Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
Port = Annotated[int, Field(ge=1, le=65535)]


def _setting(default: Any, description: str, *, secret: bool = False) -> Any:
    """`description` is the setting's entry in `docs/reference/settings.md`. Logs hide a secret one."""
    return field(default=default, repr=not secret, metadata={"description": description})


@dataclass(frozen=True)
class Settings:
    """Each field is the variable `PROOFPLAY_<NAME>`. Only `load` reads the environment."""

    home: Folder = _setting(
        platformdirs.user_data_path("proofplay"),
        "The folder of [all local state](../operations/running.md#the-home).",
    )
    cache: Folder = _setting(
        platformdirs.user_cache_path("proofplay"), "The folder for Kafka's download and the compiled parser."
    )
    timezone: ZoneInfo = _setting(
        ZoneInfo("America/Sao_Paulo"), "The zone of the network's days and months. Fixed at the first start."
    )
    first_day: Annotated[date, Field(ge=date(2000, 1, 1))] = _setting(
        date(2026, 1, 1), "The first day partition. Earlier lines are set aside. It may be moved earlier."
    )
    ingest_host: str = _setting("127.0.0.1", "The address on which the upload endpoint listens.")
    ingest_port: Port = _setting(8480, "The upload endpoint's port.")
    console_host: str = _setting("127.0.0.1", "The address on which the console listens.")
    console_port: Port = _setting(8481, "The console's port.")
    dagster_host: str = _setting("127.0.0.1", "The address of the Dagster UI. It has no login of its own.")
    dagster_port: Port = _setting(3000, "The Dagster UI's port.")
    dagster_url: Annotated[str, Field(pattern=r"^https?://[^/\s]+$")] | None = _setting(
        None,
        "Where a proxy offers the Dagster UI: the console's host name on another port, as in "
        "`https://console.example.com:3443`. With it, the UI lets in only the console's editors.",
    )
    drop_folder: Folder | None = _setting(
        None, "A [folder to watch](../operations/importing.md#the-drop-folder) for legacy files."
    )
    drop_types: str | None = _setting(
        None, "What the type codes in those files mean, as in `2=partial,9=heartbeat`."
    )
    broker_url: str | None = _setting(
        None,
        "Your own [Kafka](../operations/production.md#a-kafka-cluster) or "
        "[RabbitMQ](../operations/rabbitmq.md), in the place of the local Kafka.",
        secret=True,
    )
    clickhouse_url: str | None = _setting(
        None,
        "A [ClickHouse server](../operations/clickhouse.md), in the place of the "
        "embedded engine, as `http(s)://user:password@host:port/database`.",
        secret=True,
    )
    clickhouse_cluster: str | None = _setting(
        None,
        "That server's [cluster](../operations/clickhouse.md#a-replicated-cluster), to replicate tables.",
    )
    postgres_url: str | None = _setting(
        None,
        "PostgreSQL for the [state that machines share](../operations/production.md#several-machines), "
        "and for Dagster's history.",
        secret=True,
    )
    keys_folder: Folder | None = _setting(
        None, "With that, the folder of the network's keys, in the place of `secrets/` in the home."
    )
    celery_url: str | None = _setting(
        None,
        "With that, a RabbitMQ through which runs go to [workers](../operations/production.md#workers), "
        "as `amqp(s)://user:password@host:port/vhost`.",
        secret=True,
    )
    backfill_runs: Annotated[int, Field(ge=1, le=64)] = _setting(
        4, "With workers, how many runs of backfills go at once."
    )
    dagster_database_url: str | None = _setting(
        None,
        "[PostgreSQL](../operations/production.md#dagster-on-postgresql) for Dagster's history alone.",
        secret=True,
    )
    backup_url: str | None = _setting(
        None, "The folder or S3 bucket for [backups](../operations/backups.md#setting-it-up).", secret=True
    )
    backup_key: str | None = _setting(
        None, "The key that encrypts them, from `proofplay backup --new-key`.", secret=True
    )
    backup_days: Annotated[int, Field(ge=1)] = _setting(14, "How many days' last backups are kept.")
    backup_months: Annotated[int, Field(ge=1)] = _setting(12, "How many months' last backups are kept.")
    backup_scratch_folder: Folder | None = _setting(
        None, "Where the [drill](../operations/backups.md#the-drill) restores one, in the place of the home."
    )
    metrics_host: str = _setting("127.0.0.1", "The address of the metrics page, which has no login.")
    metrics_port: Port | None = _setting(
        None, "Serve [Prometheus metrics](../operations/monitoring.md#metrics) on this port."
    )
    bi_host: str = _setting("127.0.0.1", "The address on which the BI port listens.")
    bi_port: Port | None = _setting(
        None, "Open [the BI port](../bi.md#the-bi-port), on which the user `bi` can read the views."
    )
    bi_password: str | None = _setting(None, "That user's password, of 16 characters or more.", secret=True)
    bi_refresh: bool = _setting(
        False, "`true` keeps [every day of the views](../bi.md#how-fresh-they-are) up to date."
    )
    bi_parquet_url: str | None = _setting(
        None,
        "A folder or an S3 bucket in which to keep the views as [Parquet](../bi.md#parquet-files).",
        secret=True,
    )
    log_format: Annotated[Literal["text", "json"], BeforeValidator(str.lower)] = _setting(
        "text", "`text` or `json`, for the services' [logs](../operations/monitoring.md#logs)."
    )
    maven_url: str | None = _setting(None, "A mirror of Maven Central to download Kafka from.", secret=True)
    alert_webhook_url: str | None = _setting(
        None, "Where [alerts](../operations/alerts.md) are posted.", secret=True
    )
    alert_routes: str | None = _setting(
        None,
        "[Where each kind of alert goes](../operations/alerts.md#routes): e-mail, Slack, Teams or a webhook.",
        secret=True,
    )
    alert_screen_minutes: Annotated[int, Field(ge=15, le=2880)] = _setting(
        120, "The opening time for which a screen may be silent or dark before an alert."
    )
    alert_backup_hours: Annotated[int, Field(ge=1)] = _setting(
        36, "How old the last backup may be before an alert."
    )
    mail_url: str | None = _setting(
        None,
        "The [mail server](../operations/alerts.md#the-mail-server), as "
        "`mailtos://user:password@host:port?from=ADDRESS`.",
        secret=True,
    )

    @property
    def refreshes_bi(self) -> bool:
        return self.bi_refresh or bool(self.bi_parquet_url)

    @classmethod
    def load(cls) -> "Settings":
        """The environment wins over `.env`, and an empty variable means the default."""
        try:
            return _Environment().proofplay
        except ValidationError as error:
            first = error.errors()[0]
            name = PREFIX + str(first["loc"][-1]).upper()
            raise ProofplayError(f"{name} cannot be {first['input']!r}. {first['msg']}.") from None

    def variables(self) -> dict[str, str]:
        """The variables that give a child process these same settings, whatever `.env` it finds."""
        return {
            PREFIX + setting.name.upper(): str(getattr(self, setting.name) or "") for setting in fields(self)
        }


class _Environment(BaseSettings):
    """Reads `PROOFPLAY_INGEST_PORT` as `proofplay.ingest_port`, so that `Settings` stays a plain value."""

    model_config = SettingsConfigDict(
        env_nested_delimiter="_",
        env_nested_max_split=1,
        env_file=".env",
        env_file_encoding="utf-8-sig",
        extra="ignore",
    )

    proofplay: Settings = Settings()

    @field_validator("proofplay", mode="before")
    @classmethod
    def _drop_empty(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {name: text.strip() for name, text in given.items() if text and text.strip()}
