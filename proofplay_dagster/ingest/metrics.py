"""What the endpoint counts. No label names a screen, so the series stay few whatever the fleet."""

from http import HTTPStatus

from prometheus_client import Counter, Histogram

_ANSWERS = (202, 400, 401, 408, 413, 415, 429, 503)

_uploads = Counter("proofplay_uploads", "Uploads, by the status of their answer.", ["status"])
_by_answer = {status: _uploads.labels(status) for status in _ANSWERS}  # So that each starts at 0.
_seconds = Histogram(
    "proofplay_upload_seconds",
    "From an accepted upload's headers to its answer.",
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60),
)


def count(status: HTTPStatus, seconds: float) -> None:
    _by_answer[status].inc()
    if status == HTTPStatus.ACCEPTED:
        _seconds.observe(seconds)
