"""A real S3 server, MinIO, on loopback."""

import os
import secrets
import subprocess
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from urllib.parse import quote

import httpx
from pyarrow.fs import S3FileSystem

from proofplay_dagster.local.ports import free_port
from proofplay_dagster_tests import programs


@dataclass(frozen=True)
class Server:
    endpoint: str
    key: str
    secret: str

    def url(self, bucket):
        return f"s3://{self.key}:{quote(self.secret, safe='')}@{bucket}?endpoint={self.endpoint}"

    def new_bucket(self):
        name = f"test-{secrets.token_hex(8)}"
        S3FileSystem(
            access_key=self.key,
            secret_key=self.secret,
            endpoint_override=self.endpoint,
            region="us-east-1",
            allow_bucket_creation=True,
        ).create_dir(name)
        return self.url(f"{name}/proofplay")


@contextmanager
def running(folder):
    program = programs.find(
        "MinIO", "minio", folders=[programs.CONDA, *os.get_exec_path()], installer=".ci/conda-packages"
    )
    address = f"127.0.0.1:{free_port()}"
    server = Server(f"http://{address}", "proofplay", f"with/a+slash{secrets.token_hex(8)}")
    environment = {
        "HOME": str(folder),
        "MINIO_ROOT_USER": server.key,
        "MINIO_ROOT_PASSWORD": server.secret,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_CI_CD": "on",  # It then takes the system's own disk, and little memory.
    }
    command = [program, "server", "--quiet", "--address", address, folder / "data"]
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process,
    ):
        try:
            deadline = time.monotonic() + 120
            while not _is_ready(server):
                assert process.poll() is None and time.monotonic() < deadline, (folder / "log").read_text()
                time.sleep(0.1)
            yield server
        finally:
            process.kill()


def _is_ready(server):
    with suppress(httpx.TransportError):
        return httpx.get(f"{server.endpoint}/minio/health/cluster", trust_env=False).is_success
    return False
