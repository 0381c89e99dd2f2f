"""The form of the services' logs, and the secrets that are kept out of them."""

import json
import logging
import re
from contextlib import suppress
from dataclasses import fields
from urllib.parse import unquote

from pythonjsonlogger.json import JsonFormatter

from proofplay_dagster.home import Home
from proofplay_dagster.settings import Settings

HIDDEN = "[hidden]"

_SHAPES = (
    r"(?<=://)[^\s/@:]*:[^\s@]+(?=@)",  # A URL's user and password.
    r"\bpp[0-9]+\.[\w-]+\.[\w-]{32}",  # An upload token.
    r"(?<=/enter/)[\w-]{32}",  # A way into the console.
    r"(?<=/proof/)[0-9a-f]{16}\.[\w-]+",  # An advertiser's link.
)
_PASSWORD = re.compile(r"(?:://[^:/@]*:(.+)@|[?&][\w.]*password=([^&]+))")
_LEAST_CHARACTERS = 6  # A shorter password would blot out ordinary words. In a URL it is hidden all the same.


def formatter(settings: Settings) -> logging.Formatter:
    """In JSON, what a record is given as `extra` becomes fields."""
    if settings.log_format == "json":
        names = {"levelname": "level", "name": "logger"}
        return JsonFormatter(["levelname", "name", "message"], rename_fields=names, timestamp=True)
    return logging.Formatter("%(asctime)s %(levelname)s %(message)s")


def start(settings: Settings, notes_of: str = "proofplay_dagster") -> None:
    """Log to standard error: one package's notes, and everyone's warnings."""
    handler = logging.StreamHandler()
    handler.setFormatter(formatter(settings))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger(notes_of).setLevel(logging.INFO)


class Censor:
    """Hides the secrets of the settings and of the home, and whatever has the shape of one."""

    def __init__(self, settings: Settings) -> None:
        known = {settings.backup_key or ""}
        for setting in fields(settings):
            if not setting.repr and (value := getattr(settings, setting.name)):
                passwords = [first or second for first, second in _PASSWORD.findall(value)]
                known |= {*passwords, *map(unquote, passwords)}
        routes = re.findall(r"\w+://\S+", settings.alert_routes or "")
        for url in filter(None, (settings.alert_webhook_url, settings.mail_url, *routes)):
            known |= {
                url,
                url.partition("://")[2].partition("/")[2],
            }  # Libraries print the secret path alone.
        for path in {*settings.home.glob("secrets/*"), *Home(settings).keys.glob("*")}:
            with suppress(OSError):
                known |= set(re.findall(r"[0-9a-f]{64}", path.read_text(errors="replace")))
        known |= {json.dumps(each)[1:-1] for each in known}
        longest_first = sorted(
            (each for each in known if len(each) >= _LEAST_CHARACTERS), key=len, reverse=True
        )
        self._secrets = re.compile("|".join([*_SHAPES, *map(re.escape, longest_first)]))

    def __call__(self, text: str) -> str:
        return self._secrets.sub(HIDDEN, text)
