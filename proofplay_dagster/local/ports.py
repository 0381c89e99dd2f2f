"""The ports that the local services listen on."""

import errno
import random
import socket

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home, write_durably

LOOPBACK = "127.0.0.1"

# Below the range that the system lends to outgoing connections, which could take a port during a restart.
_PRIVATE_PORTS = range(15_000, 32_000)


def free_port() -> int:
    while True:
        if _is_free(port := random.SystemRandom().choice(_PRIVATE_PORTS)):
            return port


def choose(home: Home, name: str) -> int:
    """A free loopback port for a service that is not running: its last one, unless that has been taken."""
    path = home.folder("run") / f"{name}.port"
    if not (path.exists() and _is_free(chosen(home, name))):
        write_durably(path, str(free_port()).encode())
    return chosen(home, name)


def chosen(home: Home, name: str) -> int:
    return int((home.path / "run" / f"{name}.port").read_text())


def claim(host: str, port: int, setting: str) -> str:
    """The IP address that `host` stands for, if `port` is free there. `setting` is such as `INGEST`."""
    try:
        return _bind(host, port)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ProofplayError(
                f"Port {port} on {host} is in use: stop what listens there, "
                f"or set PROOFPLAY_{setting}_PORT to a free port."
            ) from None
        raise ProofplayError(
            f"Cannot listen on port {port} of {host} ({error.strerror}): "
            f"check PROOFPLAY_{setting}_HOST and PROOFPLAY_{setting}_PORT."
        ) from None


def http_url(ip_address: str, port: int) -> str:
    """Where this machine reaches a service that listens on `ip_address`."""
    host = {"0.0.0.0": LOOPBACK, "::": "::1"}.get(ip_address, ip_address)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _is_free(port: int) -> bool:
    try:
        _bind(LOOPBACK, port)
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise
        return False
    return True


def _bind(host: str, port: int) -> str:
    # IPv4 first, since that is what `localhost` means to most clients.
    family, kind, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
    with socket.socket(family, kind) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        probe.bind(address)
    return str(address[0])
