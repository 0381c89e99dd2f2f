"""Sending one message to e-mail, Slack, Teams or any other service that Apprise knows."""

import logging
import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from proofplay_dagster.errors import ProofplayError
from proofplay_dagster.logs import HIDDEN
from proofplay_dagster.settings import Settings
from proofplay_dagster.translation.phrases import phrase

if TYPE_CHECKING:  # It is slow to load, and every Dagster run loads this module.
    from apprise import Apprise

_ADDRESS = re.compile(r"[\w'+-]+(\.[\w'+-]+)*@[a-z0-9-]+(\.[a-z0-9-]+)+", re.ASCII)
_MAX_ADDRESS_CHARACTERS = 254

logging.getLogger("apprise").propagate = False  # Its messages can quote a URL, which is a secret.


@dataclass(frozen=True)
class Notice:
    title: str
    text: str  # Plain text, which Apprise escapes for a service that reads markup.
    pdfs: dict[str, bytes] = field(default_factory=dict)  # By file name.
    is_alarm: bool = False


@dataclass(frozen=True)
class Channel:
    """One place to send to. Its name holds no secret."""

    name: str
    url: str = field(repr=False)
    address: str = ""  # For e-mail, the one recipient, whatever the URL names.

    def send(self, notice: Notice) -> str:
        """Returns why the notice was not taken, or nothing if it was."""
        from apprise import NotifyFormat, NotifyType
        from apprise.attachment.memory import AttachMemory

        result = self.open().notify(
            notice.text,
            notice.title,
            NotifyType.WARNING if notice.is_alarm else NotifyType.INFO,
            body_format=NotifyFormat.TEXT,
            attach=[AttachMemory(pdf, name, "application/pdf") for name, pdf in notice.pdfs.items()] or None,
        )
        with result:
            if result:
                return ""
            reason = " ".join(entry.message for entry in result.logs()) or "It gave no reason."
        parts = {part for each in re.findall(r"[^:/?&=@#]{4,}", self.url) for part in (each, unquote(each))}
        for part in sorted(parts, key=len, reverse=True):
            reason = reason.replace(part, HIDDEN)
        return reason

    def open(self) -> "Apprise":
        """Raises if the URL cannot be used."""
        from apprise import Apprise, AppriseAsset
        from apprise.plugins.email import NotifyEmail

        # With no time limit of its own, Apprise never gives up on a call that may yet deliver.
        asset = AppriseAsset(async_mode=False, service_timeout=0, app_id="Proofplay", app_desc="Proofplay")
        target: Any = self.url
        if self.address and (target := NotifyEmail.parse_url(self.url)):  # type: ignore[no-untyped-call]
            # One recipient to a message, so that a refused copy never makes a delivered one count as failed.
            target |= {"targets": [self.address], "cc": None, "bcc": None}
        sender = Apprise(asset=asset)
        if not (target and sender.add(target)):
            raise ProofplayError(
                f"Apprise cannot use the URL for {self.name}. See docs/operations/alerts.md."
            )
        return sender


def checked_address(text: str) -> str:
    """One e-mail address, in lower case."""
    address = text.strip().lower()
    if len(address) > _MAX_ADDRESS_CHARACTERS or not _ADDRESS.fullmatch(address):
        raise ProofplayError(
            phrase("%(text)s is not one e-mail address, such as ana@example.com.", text=repr(text[:80]))
        )
    return address


def mail_to(settings: Settings, address: str) -> Channel:
    """The way to one recipient through the network's mail server."""
    if not (settings.mail_url or "").startswith(("mailto://", "mailtos://")):
        raise ProofplayError(
            phrase("E-mail is not set up. PROOFPLAY_MAIL_URL must name a mail server, as mailtos://…")
        )
    channel = Channel(address, str(settings.mail_url), address)
    channel.open()
    return channel
