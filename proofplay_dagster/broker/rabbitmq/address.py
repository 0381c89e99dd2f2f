"""Where RabbitMQ is, and what the queues there are called."""

import re
import ssl
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from proofplay_dagster.errors import ProofplayError

DEFAULT_QUEUE = "proofplay.uploads"

_PORTS = {"amqp": 5672, "amqps": 5671}
_TLS_FILES = {"cacertfile", "certfile", "keyfile"}  # As RabbitMQ's own URIs name them.


@dataclass(frozen=True)
class Address:
    host: str
    port: int
    virtual_host: str
    queue: str  # The exchange too.
    user: str
    password: str = field(repr=False)
    tls: ssl.SSLContext | None = None

    @classmethod
    def parse(cls, url: str) -> "Address":
        try:
            parts = urlsplit(url)
            port = parts.port or _PORTS[parts.scheme]
            options = dict(parse_qsl(parts.query, strict_parsing=True))
            queue, is_tls = options.pop("queue", DEFAULT_QUEUE), parts.scheme == "amqps"
            if (
                parts.scheme not in _PORTS
                or not parts.hostname
                or not re.fullmatch(r"[\w.:-]+", parts.hostname)
                or not re.fullmatch(r"[\w.-]{1,200}", queue, re.ASCII)
                or not options.keys() <= (_TLS_FILES if is_tls else set())
                or "@" in parts.path + parts.fragment  # A password with a bare `/` or `#`.
            ):
                raise ValueError
        except (ValueError, KeyError):
            raise ProofplayError(
                "PROOFPLAY_BROKER_URL must look like amqp[s]://user:password@host[:port][/vhost], with the "
                "password percent-encoded. It takes ?queue=, and amqps also cacertfile, certfile and keyfile."
            ) from None
        user, password = (unquote(each or "guest") for each in (parts.username, parts.password))
        virtual_host = unquote(parts.path[1:]) or "/"
        return cls(
            parts.hostname, port, virtual_host, queue, user, password, _tls(options) if is_tls else None
        )

    @property
    def dead_letters(self) -> str:
        return f"{self.queue}.dead"

    @property
    def refusals(self) -> str:
        """Where an endpoint leaves word of a refused upload, for the alerts on another machine."""
        return f"{self.queue}.refusals"

    def __str__(self) -> str:
        return f"RabbitMQ at {self.host}:{self.port}"


def _tls(files: dict[str, str]) -> ssl.SSLContext:
    """Always checks the server's certificate and name."""
    try:
        context = ssl.create_default_context(cafile=files.get("cacertfile"))
        if files.keys() & {"certfile", "keyfile"}:
            context.load_cert_chain(files.get("certfile", ""), files.get("keyfile"), password="")
    except OSError as error:
        raise ProofplayError(
            f"PROOFPLAY_BROKER_URL names {', '.join(files.values())}, which cannot be used for TLS: "
            f"{error.strerror}."
        ) from None
    return context
