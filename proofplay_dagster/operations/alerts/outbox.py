"""Which alerts stand, and the messages about them that each route has not taken yet."""

import json
import logging
import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.home import Home
from proofplay_dagster.operations import news
from proofplay_dagster.operations.alerts import routes
from proofplay_dagster.operations.alerts.kinds import DIGESTS
from proofplay_dagster.operations.alerts.routes import Message, Route
from proofplay_dagster.state.connect import open_state
from proofplay_dagster.translation.language import Language

MAX_UNSENT = 1000  # For each route. Past this, the oldest messages are in the log alone.
MAX_PAUSE_SECONDS = 300  # The pause after a refusal doubles up to this.

_DOCUMENT = "alerts.json"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Alert:
    """Its kind and subject tell it from others. Its text may change while it stands, and holds no secret."""

    kind: str
    subject: str
    text: str
    clears: bool = True  # False for something that happened, and that nothing can undo.
    starts: bool = True  # False if it is bad enough to go on standing, but not to start.


@dataclass
class _Queue:
    route: Route
    unsent: list[Message]
    thread: threading.Thread | None = None
    refusal: str = ""
    pause_seconds: float = 0
    paused_until: float = 0


class Outbox:
    """Kept in memory, so that it works on a full disk or without PostgreSQL, and copied to the state."""

    def __init__(self, home: Home) -> None:
        self._home, self._state, self._lock = home, open_state(home), threading.Lock()
        saved = json.loads(self._state.read(_DOCUMENT) or '{"standing": {}, "unsent": []}')
        self._standing = {
            watch: [Alert(**alert) for alert in alerts] for watch, alerts in saved["standing"].items()
        }
        self._queues = [
            _Queue(route, [each for each in _saved_for(route, saved) if route.takes(each["kind"])])
            for route in routes.load(home.settings)
        ]
        self._is_saved = True

    def update(self, watch: str, alerts: Iterable[Alert]) -> None:
        """These are now all the alerts of one watch, the most urgent first."""
        old = {(alert.kind, alert.subject): alert for alert in self._standing.get(watch, [])}
        new = {(alert.kind, alert.subject): alert for alert in alerts}
        new = {key: old.get(key, alert) for key, alert in new.items() if alert.starts or key in old}
        if new.keys() == old.keys():
            return
        with self._lock:
            self._announce(
                "cleared", [alert for key, alert in old.items() if key not in new and alert.clears]
            )
            self._announce("firing", [alert for key, alert in new.items() if key not in old])
            self._standing[watch], self._is_saved = list(new.values()), False

    def deliver(self) -> list[threading.Thread]:
        """Start to send, on a thread for each route, so that one that hangs holds up no other."""
        self._save()
        for queue in self._queues:
            is_busy = queue.thread and queue.thread.is_alive()
            if queue.unsent and not is_busy and time.monotonic() >= queue.paused_until:
                queue.thread = threading.Thread(target=self._send, args=[queue], daemon=True)
                queue.thread.start()
        return [queue.thread for queue in self._queues if queue.thread]

    def _announce(self, state: str, alerts: list[Alert]) -> None:
        digests = defaultdict(list)
        for alert in alerts:
            if alert.kind in DIGESTS:
                digests[alert.kind].append(alert)
            else:
                text = alert.text if state == "firing" else f"Cleared: {alert.text}"
                self._enqueue(routes.new_message(self._home.settings, alert.kind, alert.subject, state, text))
        for kind, members in digests.items():
            lines = [alert.text if state == "firing" else alert.subject for alert in members]
            text = (
                f"{DIGESTS[kind][state]}: {len(lines):,}.\n{news.listing(Language('en'), lines, len(lines))}"
            )
            message = routes.new_message(self._home.settings, kind, "", state, text)
            self._enqueue(message | {"subjects": [alert.subject for alert in members]})

    def _enqueue(self, message: Message) -> None:
        level = logging.ERROR if message["state"] == "firing" else logging.INFO
        log.log(level, "%s: %s", message["kind"], message["text"].replace("\n", " "))
        for queue in self._queues:
            if queue.route.takes(message["kind"]):
                queue.unsent = [*queue.unsent, message][-MAX_UNSENT:]

    def _send(self, queue: _Queue) -> None:
        """Send the messages in order, until the route refuses one."""
        while queue.unsent:
            message = queue.unsent[0]
            refusal = queue.route.send(message)
            if refusal and refusal != queue.refusal:
                log.warning("%s took no alert (%s). It will be tried again.", queue.route.name, refusal)
            queue.refusal = refusal
            queue.pause_seconds = min(2 * queue.pause_seconds + 1, MAX_PAUSE_SECONDS) if refusal else 0
            if refusal:
                queue.paused_until = time.monotonic() + queue.pause_seconds
                return
            with self._lock:
                queue.unsent, self._is_saved = [each for each in queue.unsent if each is not message], False
            self._save()  # A crash above this line sends the message again, under the same id.

    def _save(self) -> None:
        with self._lock, suppress(OSError, ProofplayError):
            if not self._is_saved:
                unsent = [
                    each | {"route": queue.route.name} for queue in self._queues for each in queue.unsent
                ]
                state = {"standing": self._standing, "unsent": unsent}
                self._state.write(_DOCUMENT, json.dumps(state, default=vars).encode())
                self._is_saved = True


def _saved_for(route: Route, saved: dict[str, list[Message]]) -> list[Message]:
    """The first release saved no route with a message, as it had only the webhook."""
    return [
        {name: value for name, value in message.items() if name != "route"}
        for message in saved["unsent"]
        if message.get("route", routes.WEBHOOK) == route.name
    ]
