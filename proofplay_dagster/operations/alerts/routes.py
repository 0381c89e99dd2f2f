"""Where each kind of alert goes: PROOFPLAY_ALERT_WEBHOOK_URL, and the routes of PROOFPLAY_ALERT_ROUTES."""

import re
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import requests
from apprise.plugins.email import NotifyEmail

from proofplay_dagster import days
from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.operations import notifying
from proofplay_dagster.operations.alerts.kinds import GROUPS, KINDS
from proofplay_dagster.operations.notifying import Channel, Notice
from proofplay_dagster.settings import Settings

WEBHOOK = "PROOFPLAY_ALERT_WEBHOOK_URL"
WEBHOOK_SECONDS = 10

Message = dict[str, Any]  # As the webhook gets it.


@dataclass(frozen=True)
class Route:
    name: str  # Holds no secret, and stays the same when a password or token is corrected.
    kinds: frozenset[str] | None  # None is every kind.
    send: Callable[[Message], str] = field(repr=False)  # Returns why the message was not taken, or nothing.

    def takes(self, kind: str) -> bool:
        return self.kinds is None or kind in self.kinds


def new_message(settings: Settings, kind: str, subject: str, state: str, text: str) -> Message:
    at = days.now(settings.timezone).isoformat(timespec="seconds")
    return {"id": str(uuid.uuid4()), "kind": kind, "subject": subject, "state": state, "at": at, "text": text}


def load(settings: Settings) -> list[Route]:
    """Raises if a route cannot be used, and names it by its place alone."""
    url = settings.alert_webhook_url
    routes = [Route(WEBHOOK, None, partial(_post, url))] if url else []
    for place, entry in enumerate((settings.alert_routes or "").split(), 1):
        names, target = re.fullmatch(r"(?:([\w,]+)=)?(.*)", entry).groups()  # type: ignore[union-attr]
        try:
            kinds = _kinds(names) if names else None
            routes += [
                Route(f"route {place} ({channel.name})", kinds, partial(_notify, channel))
                for channel in _channels(settings, target)
            ]
        except ProofplayError as error:
            raise ProofplayError(f"PROOFPLAY_ALERT_ROUTES, route {place}: {error}") from None
    return routes


def _kinds(names: str) -> frozenset[str]:
    kinds = frozenset(kind for name in names.lower().split(",") for kind in GROUPS.get(name, [name]))
    if unknown := kinds - KINDS:
        raise ProofplayError(f"{min(unknown)!r} is not a kind of alert, or one of {', '.join(GROUPS)}.")
    return kinds


def _channels(settings: Settings, target: str) -> Iterator[Channel]:
    """One for each recipient of e-mail, so that a refused address holds up no other."""
    scheme, is_url, _ = target.partition("://")
    if not is_url:
        try:
            addresses = [notifying.checked_address(text) for text in dict.fromkeys(target.split(","))]
        except ProofplayError:  # Its message quotes the text, which may be a piece of a secret.
            raise ProofplayError("It must be a URL or e-mail addresses, with no spaces inside.") from None
        yield from (notifying.mail_to(settings, address) for address in addresses)
        return
    channel = Channel(scheme[:20], target)
    service = channel.open()[0]
    if not isinstance(service, NotifyEmail):
        yield channel
        return
    for address in sorted({*(address for _, address in service.targets), *service.cc, *service.bcc}):
        yield Channel(address, target, address)


def _notify(channel: Channel, message: Message) -> str:
    title = f"Proofplay {message['state']}: {message['kind']} {message['subject']}".strip()
    text = f"{message['text']}\n\n{message['at']}"
    return channel.send(Notice(title, text, is_alarm=message["state"] == "firing"))


def _post(url: str, message: Message) -> str:
    try:
        with requests.post(
            url, json=message, timeout=WEBHOOK_SECONDS, allow_redirects=False, stream=True
        ) as answer:
            return "" if 200 <= answer.status_code < 300 else f"status {answer.status_code}"
    except (requests.RequestException, ValueError) as error:
        return type(error).__name__  # Its text has the URL, which is a secret.
