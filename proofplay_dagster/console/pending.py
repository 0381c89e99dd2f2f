"""What a console keeps between requests, such as a preview. It is in the state, so any console can go on.

Values are pickled, and signed with the console's key: writing to the database must not be a way to run code.
"""

import hashlib
import io
import pickle
from collections.abc import Callable
from typing import Any

from itsdangerous import BadSignature, Signer

from proofplay_dagster.home import Home
from proofplay_dagster.state.connect import open_state

KEPT_SECONDS = 24 * 3600

_FOLDER = "pending"


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: object) -> Any:
        """An error is rebuilt without its `__init__`, whose arguments are often not its `args`."""
        if isinstance(value, Exception):
            return _error, (type(value), value.args), vars(value)
        return NotImplemented


def _error(kind: type[Exception], arguments: tuple[object, ...]) -> Exception:
    return kind.__new__(kind, *arguments)


class Pending:
    """A value is None if it was never kept, has expired, or was kept by a release that had other classes."""

    def __init__(self, home: Home) -> None:
        self._state = open_state(home)
        self._signer = Signer(home.key("console"), salt="pending", digest_method=hashlib.sha256)

    def get(self, name: str) -> Any:
        return self._loaded(self._state.read(_document(name)))

    def put(self, name: str, value: object) -> None:
        self._state.sweep(_FOLDER, KEPT_SECONDS)
        self._state.write(_document(name), self._dumped(value))

    def update(self, name: str, change: Callable[[Any], object]) -> None:
        self._state.update(_document(name), lambda content: self._dumped(change(self._loaded(content))))

    def drop(self, name: str) -> None:
        self._state.remove(_document(name))

    def _dumped(self, value: object) -> bytes:
        _Pickler(file := io.BytesIO()).dump(value)
        return self._signer.sign(file.getvalue())

    def _loaded(self, content: bytes | None) -> Any:
        try:
            return pickle.loads(self._signer.unsign(content or b""))
        except (BadSignature, AttributeError, ImportError):
            return None


def _document(name: str) -> str:
    """A name may come from a URL."""
    return f"{_FOLDER}/{hashlib.sha256(name.encode(errors='replace')).hexdigest()[:32]}"
