"""Kafka's jars: pinned by version and SHA-256 in `kafka.jars`, and downloaded once into the cache.

To pin another Kafka, change `KAFKA` and `LOG_BINDING`, and run `python -m proofplay_dagster.local.jars`.
"""

import hashlib
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import write_durably
from proofplay_dagster.settings import Settings

KAFKA = "org.apache.kafka:kafka_2.13:4.3.2"
# In the version of Kafka's own Log4j. Not resolved with it: Log4j's parent would pin an older Kafka client.
LOG_BINDING = "org.apache.logging.log4j:log4j-slf4j-impl:2.25.5"
PINS = Path(__file__).with_name("kafka.jars")


def fetch(settings: Settings) -> Path:
    """The folder that holds exactly the pinned jars, each checked before it was put there."""
    text = PINS.read_text()
    checksums = dict(line.split() for line in text.splitlines())
    folder = settings.cache / f"kafka-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
    if all((folder / _file_name(jar)).exists() for jar in checksums):
        return folder

    from filelock import FileLock

    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            missing = {jar: pin for jar, pin in checksums.items() if not (folder / _file_name(jar)).exists()}
            _download_all(settings, missing, folder)
    except OSError as error:
        raise ProofplayError(
            f"Kafka cannot be saved in {folder} ({error.strerror}): "
            "set PROOFPLAY_CACHE to a folder that you can write to."
        ) from error
    return folder


def _download_all(settings: Settings, checksums: dict[str, str], folder: Path) -> None:
    from rich.console import Console
    from rich.progress import track

    def save(jar: str) -> None:
        content = _download(settings, jar)
        if hashlib.sha256(content).hexdigest() != checksums[jar]:
            raise _failure(settings, jar, "its checksum is not the pinned one")
        write_durably(folder / _file_name(jar), content)
        (folder / _file_name(jar)).chmod(0o644)  # An image may fill the cache as one user and run as another.

    pool = ThreadPoolExecutor(8)
    try:
        saved = pool.map(save, checksums)
        for _ in track(saved, "Downloading Kafka (once)", len(checksums), console=Console(stderr=True)):
            pass
    finally:
        pool.shutdown(cancel_futures=True)


def _download(settings: Settings, jar: str) -> bytes:
    import requests
    from requests.adapters import HTTPAdapter
    from urllib3 import Retry

    group, artifact, version = jar.split(":")
    url = f"{_repository(settings)}/{group.replace('.', '/')}/{artifact}/{version}/{_file_name(jar)}"
    retry = Retry(3, backoff_factor=0.3, status_forcelist=[429, 500, 502, 503, 504], raise_on_status=False)
    try:
        with requests.Session() as session:
            session.mount(url, HTTPAdapter(max_retries=retry))
            answer = session.get(url, timeout=(10, 30))
    except requests.RequestException as error:  # Its text would repeat the URL, password and all.
        raise _failure(settings, jar, type(error).__name__) from None
    if not answer.ok:
        raise _failure(settings, jar, f"HTTP {answer.status_code}")
    return answer.content


def _failure(settings: Settings, jar: str, cause: str) -> ProofplayError:
    source = "PROOFPLAY_MAVEN_URL" if settings.maven_url else "Maven Central"
    return ProofplayError(
        f"Could not download Kafka's {_file_name(jar)} from {source} ({cause}): "
        "check the network and try again, or set PROOFPLAY_MAVEN_URL to a working mirror."
    )


def _repository(settings: Settings) -> str:
    from jgo.constants import MAVEN_CENTRAL_URL

    return str(settings.maven_url or MAVEN_CENTRAL_URL).rstrip("/")


def _file_name(jar: str) -> str:
    _, artifact, version = jar.split(":")
    return f"{artifact}-{version}.jar"


def _pin(settings: Settings) -> None:
    from jgo.maven import MavenContext

    with tempfile.TemporaryDirectory() as cache:
        maven = MavenContext(
            repo_cache=Path(cache), local_repos=[], remote_repos={"central": _repository(settings)}
        )
        _, needed = maven.resolver.resolve([maven.create_dependency(KAFKA)])
    jars = sorted({KAFKA, LOG_BINDING, *(f"{jar.groupId}:{jar.artifactId}:{jar.version}" for jar in needed)})
    PINS.write_text(
        "".join(f"{jar} {hashlib.sha256(_download(settings, jar)).hexdigest()}\n" for jar in jars)
    )


if __name__ == "__main__":
    _pin(Settings.load())
