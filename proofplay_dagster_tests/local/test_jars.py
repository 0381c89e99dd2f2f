import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from click.testing import CliRunner

from proofplay_dagster.cli.main import main
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.local import jars, ports
from proofplay_dagster.settings import Settings
from proofplay_dagster_tests.local.waiting import processes_of

JAR = "/org/example/a/1.0/a-1.0.jar"


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(200 if self.path in server.files else 404)
            self.end_headers()
            self.wfile.write(server.files.get(self.path, b""))

        def log_message(self, *_):
            pass

    monkeypatch.setattr(jars, "PINS", tmp_path / "pins")
    jars.PINS.write_text(f"org.example:a:1.0 {hashlib.sha256(b'jar').hexdigest()}\n")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.asked = {JAR: b"jar"}, []
        server.settings = Settings(
            home=tmp_path / "home",
            cache=tmp_path / "cache",
            ingest_port=ports.free_port(),
            maven_url=f"http://me:secret@127.0.0.1:{server.server_port}/",
        )
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def test_jars_are_downloaded_once_however_many_ask(mirror):
    with ThreadPoolExecutor(4) as pool:
        [folder] = set(pool.map(jars.fetch, [mirror.settings] * 4))
    assert (folder / "a-1.0.jar").read_bytes() == b"jar"
    assert mirror.asked == [JAR]


def test_altered_jar_is_not_kept(mirror):
    mirror.files[JAR] = b"altered"
    with pytest.raises(ProofplayError, match="checksum"):
        jars.fetch(mirror.settings)
    assert list(mirror.settings.cache.rglob("*.jar")) == []


@pytest.mark.service
def test_failed_download_ends_up_with_one_sentence(mirror, use_settings):
    mirror.files.clear()
    home = use_settings(mirror.settings)
    result = CliRunner().invoke(main, ["up", "--only", "ingest"])
    assert result.exit_code == 1
    assert result.stderr.splitlines()[-1].startswith(
        "Error: Could not download Kafka's a-1.0.jar from PROOFPLAY_MAVEN_URL (HTTP 404)"
    )
    assert "secret" not in result.stderr
    assert processes_of(home) == []
