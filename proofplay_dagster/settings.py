"""Settings, from environment variables or a `.env` file in the working folder."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from datetime import date
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import platformdirs
from dotenv import dotenv_values

from proofplay_dagster.errors import ProofplayError

PREFIX = "PROOFPLAY_"


def _folder(text: str) -> Path:
    return Path(text).expanduser().resolve()


def _port(text: str) -> int:
    if not 0 < int(text) < 65536:
        raise ValueError(text)
    return int(text)


def _first_day(text: str) -> date:
    if (day := date.fromisoformat(text)).year < 2000:
        raise ValueError(text)
    return day


def _log_format(text: str) -> str:
    if text.lower() not in ("text", "json"):
        raise ValueError(text)
    return text.lower()


def _setting(default: Any, read: Callable[[str], Any] = str, expected: str = "", secret: bool = False) -> Any:
    return field(default=default, repr=not secret, metadata={"read": read, "expected": expected})


@dataclass(frozen=True)
class Settings:
    """Each field is the variable `PROOFPLAY_<NAME>`. `docs/reference/settings.md` describes them."""

    home: Path = _setting(platformdirs.user_data_path("proofplay"), _folder)
    cache: Path = _setting(platformdirs.user_cache_path("proofplay"), _folder)
    timezone: ZoneInfo = _setting(ZoneInfo("America/Sao_Paulo"), ZoneInfo, "a zone such as America/Sao_Paulo")
    first_day: date = _setting(date(2026, 1, 1), _first_day, "a day from 2000 on, such as 2026-01-01")
    ingest_host: str = _setting("127.0.0.1")
    ingest_port: int = _setting(8480, _port, "a port from 1 to 65535")
    console_host: str = _setting("127.0.0.1")
    console_port: int = _setting(8481, _port, "a port from 1 to 65535")
    dagster_host: str = _setting("127.0.0.1")
    dagster_port: int = _setting(3000, _port, "a port from 1 to 65535")
    drop_folder: Path | None = _setting(None, _folder)
    drop_types: str | None = _setting(None)
    broker_url: str | None = _setting(None, secret=True)
    clickhouse_url: str | None = _setting(None, secret=True)
    clickhouse_cluster: str | None = _setting(None)
    dagster_database_url: str | None = _setting(None, secret=True)
    metrics_host: str = _setting("127.0.0.1")
    metrics_port: int | None = _setting(None, _port, "a port from 1 to 65535")
    log_format: str = _setting("text", _log_format, "text or json")
    maven_url: str | None = _setting(None, secret=True)
    alert_webhook_url: str | None = _setting(None, secret=True)

    @classmethod
    def load(cls) -> "Settings":
        """This process's settings. The environment wins over `.env`."""
        return cls.read({**dotenv_values(".env", encoding="utf-8-sig"), **os.environ})

    @classmethod
    def read(cls, variables: Mapping[str, str | None]) -> "Settings":
        """The settings that `variables` name. An empty variable counts as unset."""
        values = {}
        for setting in fields(cls):
            name = PREFIX + setting.name.upper()
            if text := (variables.get(name) or "").strip():
                try:
                    values[setting.name] = setting.metadata["read"](text)
                except (ValueError, KeyError, OSError):
                    raise ProofplayError(
                        f"{name} is {text!r}, but must be {setting.metadata['expected']}."
                    ) from None
        return cls(**values)

    def variables(self) -> dict[str, str]:
        """The variables that give a child process these same settings, whatever `.env` it finds."""
        return {
            PREFIX + setting.name.upper(): str(getattr(self, setting.name) or "") for setting in fields(self)
        }
