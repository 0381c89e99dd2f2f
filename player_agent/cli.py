"""The `proofplay-agent` command."""

from __future__ import annotations

import argparse
import json
import logging
import os
import signal
import sys
import threading
from functools import partial
from pathlib import Path
from typing import Any

from player_agent import __version__, enrolment
from player_agent.agent import Agent, default_runtime
from player_agent.core import FLUSH_MS, UPLOAD_MS
from player_agent.errors import AgentError
from player_agent.feed import Conversation, ask, listening
from player_agent.link import HttpLink
from player_agent.spool import waiting_lines

PREFIX = "PROOFPLAY_AGENT_"
SYSTEM_SPOOL = Path("/var/lib/proofplay-agent")
SYSTEM_RUNTIME = Path("/run/proofplay-agent")
SOCKET = "agent.sock"
_STOP_SIGNALS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP}


def main() -> None:
    options = _parser().parse_args()
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    if options.runtime is None:
        options.runtime = SYSTEM_RUNTIME if options.spool == SYSTEM_SPOOL else default_runtime(options.spool)
    try:
        sys.exit(options.act(options))
    except AgentError as error:
        sys.exit(f"Error: {error}")


def _run(options: argparse.Namespace) -> int:
    # Every thread inherits the mask, so only `sigwait` gets these signals.
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    with _agent(options) as agent, listening(agent, agent.runtime / SOCKET):
        print(f"Listening on {agent.runtime / SOCKET}", file=sys.stderr, flush=True)
        if options.stdin:
            threading.Thread(target=_follow_stdin, args=(agent,), daemon=True).start()
        signal.sigwait(_STOP_SIGNALS)
    return 0


def _follow_stdin(agent: Agent) -> None:
    def answer(reply: bytes) -> None:
        if not reply.startswith(b'{"error"'):  # Those are in the log, and the player may not be reading.
            os.write(sys.stdout.fileno(), reply)

    try:
        # Not `sys.stdin`, whose lock this thread would still hold at exit.
        with open(sys.stdin.fileno(), "rb", closefd=False) as stream:
            Conversation(agent, "standard input", answer).follow(stream)
    finally:
        os.kill(os.getpid(), signal.SIGTERM)


def _status(options: argparse.Namespace) -> int:
    status = ask(options.runtime / SOCKET, "status")
    _print({"running": bool(status), **(status or {"backlog_lines": waiting_lines(options.spool)})})
    return 0 if status else 1


def _flush(options: argparse.Namespace) -> int:
    status = ask(options.runtime / SOCKET, "flush")
    if status is None:
        with _agent(options) as agent:
            status = {"uploaded": agent.flush(), **agent.status()}
    _print(status)
    return 0 if status["uploaded"] else 1


def _enrol(options: argparse.Namespace) -> int:
    if not options.url:
        raise AgentError(f"Enrolling needs --url or {PREFIX}URL.")
    link = HttpLink(options.url, options.ca_file, options.allow_http, options.proxy)
    enrolled = enrolment.enrol(link, options.url, options.code, options.spool)
    print(f"Enrolled as screen {enrolled.screen_id}.", file=sys.stderr)
    return 0


def _print(status: dict[str, object]) -> None:
    print(json.dumps(status, indent=1))


def _agent(options: argparse.Namespace) -> Agent:
    token = os.environ.get(PREFIX + "TOKEN", "")  # Never an option, which `ps` would show.
    if options.token_file:
        try:
            token = options.token_file.read_text("utf-8-sig")
        except (OSError, ValueError) as error:
            raise AgentError(f"{options.token_file} cannot be read: {error}.") from None
    url, screen_id = options.url, options.screen
    if enrolled := enrolment.load(options.spool):
        if token:  # Since the enrolment, plays under that token are set aside.
            logging.warning("Using the token in %s, not the one given.", options.spool / enrolment.FILE)
        url, screen_id, token = url or enrolled.url, enrolled.screen_id, enrolled.token
    for value, ways in (
        (url, f"--url or {PREFIX}URL"),
        (screen_id, f"--screen or {PREFIX}SCREEN"),
        (token, f"--token-file or {PREFIX}TOKEN"),
    ):
        if not value:
            raise AgentError(f"Starting an agent needs {ways}, or else `proofplay-agent enrol`.")
    return Agent(
        url,
        screen_id,
        token,
        options.spool,
        runtime=None if options.runtime == default_runtime(options.spool) else options.runtime,
        ca_file=options.ca_file,
        allow_http=options.allow_http,
        proxy=options.proxy,
        flush_seconds=options.flush_seconds,
        upload_seconds=options.upload_seconds,
    )


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # Asking the terminal for its width would load shutil, bz2 and lzma for good.
        super().__init__(formatter_class=partial(argparse.HelpFormatter, width=100), **options)


def _parser() -> argparse.ArgumentParser:
    def option(
        parser: argparse.ArgumentParser, name: str, kind: type, text: str, default: object = None
    ) -> None:
        given = os.environ.get(PREFIX + name.upper().replace("-", "_"))
        suffix = "" if default is None else f" (default: {default})"
        parser.add_argument(f"--{name}", type=kind, default=given or default, help=text + suffix)

    folders = _Parser(add_help=False)
    option(folders, "spool", Path, "the folder on the card", SYSTEM_SPOOL)
    option(folders, "runtime", Path, "a folder in RAM, for the journal and the socket")
    server = _Parser(add_help=False)
    option(server, "url", str, "the ingest endpoint, such as https://ingest.example.com")
    option(server, "ca-file", str, "certificates to trust in place of the system's")
    option(server, "proxy", str, "an HTTP proxy, such as http://proxy.example.com:3128")
    server.add_argument(
        "--allow-http",
        action="store_true",
        default=os.environ.get(PREFIX + "ALLOW_HTTP") == "1",
        help="send the token without TLS to another machine, as inside a VPN",
    )
    running = _Parser(add_help=False, parents=[server, folders])
    option(running, "screen", str, "this screen's id")
    option(running, "token-file", Path, f"a file with this screen's token, in place of {PREFIX}TOKEN")
    option(running, "flush-seconds", float, "time between writes to the card", FLUSH_MS // 1000)
    option(running, "upload-seconds", float, "time between uploads", UPLOAD_MS // 1000)

    parser = _Parser(
        prog="proofplay-agent",
        description="Records what a screen played, and gets it to Proofplay.",
        epilog=f"An option can also be a variable: --ca-file is {PREFIX}CA_FILE.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, dest="command")
    for name, act, parents, text in (
        ("enrol", _enrol, [server, folders], "trade a one-time code for this screen's token, and keep it"),
        ("run", _run, [running], "take airings from a local socket until SIGTERM"),
        ("status", _status, [folders], "print the backlog, the clock and any error; exit 1 if not running"),
        ("flush", _flush, [running], "write and upload now; exit 1 if anything is left"),
    ):
        command = commands.add_parser(name, parents=parents, help=text, description=text)
        command.set_defaults(act=act)
        if name == "enrol":
            command.add_argument("--code", required=True, help="from the console, or `proofplay enrol codes`")
        if name == "run":
            command.add_argument(
                "--stdin", action="store_true", help="also read standard input, until it ends"
            )
    return parser
