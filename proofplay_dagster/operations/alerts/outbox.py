"""Which alerts stand, and the messages about them that the webhook has not taken yet."""

import json
import logging
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass

import requests

from proofplay_dagster import days
from proofplay_dagster.home import Home, write_durably

MAX_UNSENT = 1000  # Past this, the oldest messages are in the log alone.
WEBHOOK_SECONDS = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Alert:
    """Its kind and subject tell it from others. Its text may change while it stands, and holds no secret."""

    kind: str
    subject: str
    text: str
    clears: bool = True  # False for something that happened, and that nothing can undo.


class Outbox:
    """Kept in memory, so that it works on a full disk, and copied to the home, to outlive a restart."""

    def __init__(self, home: Home) -> None:
        self._home, self._path = home, home.path / "alerts.json"
        saved = json.loads(self._path.read_text()) if self._path.exists() else {"standing": {}, "unsent": []}
        self._standing = {watch: [Alert(**each) for each in own] for watch, own in saved["standing"].items()}
        self._unsent: list[dict[str, str]] = saved["unsent"]
        self._saved = self._refusal = ""

    def update(self, watch: str, alerts: Iterable[Alert]) -> None:
        """These are now all the alerts of one watch."""
        old = {(alert.kind, alert.subject): alert for alert in self._standing.get(watch, [])}
        new = {(alert.kind, alert.subject): alert for alert in alerts}
        for key, alert in old.items():
            if key not in new and alert.clears:
                self._announce(alert, "cleared", f"Cleared: {alert.text}")
        for key, alert in new.items():
            if key not in old:
                self._announce(alert, "firing", alert.text)
        self._standing[watch] = [old.get(key, alert) for key, alert in new.items()]

    def deliver(self) -> None:
        """Send the messages in order, until the webhook refuses one."""
        self._save()
        while self._unsent and self._post(self._unsent[0]):
            del self._unsent[0]
            self._save()  # A crash above this line sends the message again, under the same id.

    def _announce(self, alert: Alert, state: str, text: str) -> None:
        log.log(logging.ERROR if state == "firing" else logging.INFO, "%s: %s", alert.kind, text)
        if self._home.settings.alert_webhook_url:
            at = days.now(self._home.settings.timezone).isoformat(timespec="seconds")
            message = {"id": str(uuid.uuid4()), "kind": alert.kind, "subject": alert.subject, "state": state}
            self._unsent = [*self._unsent, {**message, "at": at, "text": text}][-MAX_UNSENT:]

    def _post(self, message: dict[str, str]) -> bool:
        if not (url := self._home.settings.alert_webhook_url):
            return False
        try:
            with requests.post(
                url, json=message, timeout=WEBHOOK_SECONDS, allow_redirects=False, stream=True
            ) as answer:
                refusal = "" if 200 <= answer.status_code < 300 else f"status {answer.status_code}"
        except (requests.RequestException, ValueError) as error:
            refusal = type(error).__name__  # Its text has the URL, which is a secret.
        if refusal and refusal != self._refusal:
            log.warning("PROOFPLAY_ALERT_WEBHOOK_URL took no alert (%s). It will be tried again.", refusal)
        self._refusal = refusal
        return not refusal

    def _save(self) -> None:
        standing = {watch: [asdict(alert) for alert in own] for watch, own in self._standing.items()}
        if (text := json.dumps({"standing": standing, "unsent": self._unsent})) != self._saved:
            with suppress(OSError):
                write_durably(self._path, text.encode())
                self._saved = text
