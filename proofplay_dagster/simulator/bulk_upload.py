"""Sending generated uploads to a real endpoint, as fast as it takes them."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from player_agent.link import HttpLink, Request
from player_agent.protocol import UPLOAD_PATH
from proofplay_dagster.broker.interface import Upload
from proofplay_dagster.errors import ProofplayError

_CONNECTIONS = 32


def upload_all(url: str, tokens: Mapping[str, str], uploads: Sequence[Upload]) -> None:
    """Raises unless every upload gets a 202."""

    def upload_share(first: int) -> None:
        link = HttpLink(url, allow_http=True)
        try:
            for upload in uploads[first::_CONNECTIONS]:
                headers = {"Authorization": f"Bearer {tokens[upload.screen_id]}", "Content-Encoding": "gzip"}
                headers |= upload.headers
                status = link.exchange(Request("POST", UPLOAD_PATH, headers, upload.body), None).status
                if status != 202:
                    raise ProofplayError(f"{url} answered {status} to an upload of {upload.screen_id}.")
        except OSError as error:
            raise ProofplayError(f"{url} did not answer: {error}.") from None
        finally:
            link.hang_up()

    with ThreadPoolExecutor(_CONNECTIONS) as threads:
        list(threads.map(upload_share, range(_CONNECTIONS)))
