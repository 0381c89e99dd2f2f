"""A real RabbitMQ as a part of a home: its own folder, ports, cookie and epmd, all on loopback.

It is the `rabbitmq-server` on PATH, or else Debian's.
"""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from proofplay_dagster.local import ports
from proofplay_dagster.local.lease import Lease, Service
from proofplay_dagster.local.service_files import Launch
from proofplay_dagster_tests import programs

_SETTINGS = """
listeners.tcp.default = 127.0.0.1:{port}
listeners.ssl.default = 127.0.0.1:{tls_port}
ssl_options.certfile = {folder}/certificate.pem
ssl_options.keyfile = {folder}/key.pem
ssl_options.verify = verify_none
ssl_options.fail_if_no_peer_cert = false
default_user = proofplay
default_pass = {password}
log.console = true
log.file = false
"""
_CERTIFY = """openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=proofplay-test
    -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"""
# Debian's wrappers, in /usr/sbin, switch to the system's user and use its folders.
_DEBIAN = "/usr/lib/rabbitmq/bin"


def _program(name):
    folders = [each for each in os.get_exec_path() if not each.endswith("/sbin")]
    return programs.find("RabbitMQ", name, folders=[*folders, _DEBIAN])


def _port(home, name):
    """Chosen once, because the home's users are given the URL before a restart."""
    is_chosen = (home.folder("run") / f"{name}.port").exists()
    return ports.chosen(home, name) if is_chosen else ports.choose(home, name)


def _variables(home):
    folder = home.folder("rabbitmq")
    return {
        "HOME": str(folder),  # Where Erlang makes its cookie.
        "LC_ALL": "C.UTF-8",
        "ERL_CRASH_DUMP_SECONDS": "0",
        "ERL_EPMD_ADDRESS": ports.LOOPBACK,
        "ERL_EPMD_PORT": str(_port(home, "rabbitmq-epmd")),
        "RABBITMQ_NODENAME": "proofplay@localhost",
        "RABBITMQ_DIST_PORT": str(_port(home, "rabbitmq-nodes")),
        "RABBITMQ_CONF_ENV_FILE": str(folder / "rabbitmq-env.conf"),
        "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
        "RABBITMQ_ADVANCED_CONFIG_FILE": str(folder / "advanced.config"),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "enabled_plugins"),
        "RABBITMQ_MNESIA_BASE": str(folder / "data"),
        "RABBITMQ_LOG_BASE": str(folder / "logs"),
        # Idle schedulers would otherwise spin, on cores that they share with the importer.
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+sbwt none +sbwtdcpu none +sbwtdio none +stbt u "
        "-kernel inet_dist_use_interface {127,0,0,1}",
        "RABBITMQ_CTL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1}",
        "RUNNING_UNDER_SYSTEMD": "true",  # The script then becomes the server, so a signal reaches that.
    }


def _launch(home):
    variables, port = _variables(home), _port(home, "rabbitmq")
    folder = home.folder("rabbitmq")
    if not (folder / "certificate.pem").exists():
        subprocess.run(_CERTIFY.split(), cwd=folder, capture_output=True, check=True)
    Path(variables["RABBITMQ_CONFIG_FILE"]).write_text(
        _SETTINGS.format(
            port=port, tls_port=_port(home, "rabbitmq-tls"), folder=folder, password=home.secret("rabbitmq")
        )
    )
    return Launch(
        [_program("rabbitmq-server")],
        variables,
        address=f"amqp://{ports.LOOPBACK}:{port}",
        ready_line="Server startup complete",
        stop_seconds=0,
    )


RABBITMQ = Service("rabbitmq", _launch)


def url(home):
    return f"amqp://proofplay:{home.secret('rabbitmq')}@{ports.LOOPBACK}:{_port(home, 'rabbitmq')}"


def tls_url(home):
    """And the file of the certificate to trust, which is its own authority."""
    server = f"{ports.LOOPBACK}:{_port(home, 'rabbitmq-tls')}"
    return f"amqps://proofplay:{home.secret('rabbitmq')}@{server}", home.folder(
        "rabbitmq"
    ) / "certificate.pem"


@contextmanager
def running(home):
    """Gives the lease, once the server answers. Like any part, it is started again if it is killed."""
    with Lease(home, RABBITMQ) as lease:
        lease.wait_until_ready()
        yield lease


def control(home, *arguments):
    """Run `rabbitmqctl` on the home's server."""
    command = [_program("rabbitmqctl"), "--silent", *arguments]
    done = subprocess.run(
        command, env=os.environ | _variables(home), capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
