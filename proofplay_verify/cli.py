"""`proofplay-verify`: what `proofplay verify` does, for an auditor who has not installed the server."""

import argparse
import json
import re
import sys
from pathlib import Path

from proofplay_verify import __version__, keys
from proofplay_verify.errors import ProofplayError
from proofplay_verify.verify import verify


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="proofplay-verify",
        description="Check an evidence file's signature, and recount its invoice from its lines. "
        "Exits 1 if the file was altered or disagrees.",
    )
    parser.add_argument("file", type=Path)
    parser.add_argument(
        "--key",
        action="append",
        required=True,
        help="What the network's `proofplay key show` prints, or a file of such keys. May be repeated.",
    )
    parser.add_argument("--format", choices=["table", "json"], default="table")
    parser.add_argument("--version", action="version", version=__version__)
    options = parser.parse_args()
    try:
        verified = verify(options.file, keys.given(options.key))
    except ProofplayError as error:
        sys.exit(_printable(f"Error: {error}"))
    except KeyboardInterrupt:
        sys.exit("Stopped. The file was not checked.")
    if options.format == "json":
        print(json.dumps(verified.row(), default=str, indent=1))
    else:
        for name, value in verified.row().items():
            print(_printable(f"{name:<16}{value}"))
    for note in verified.notes():
        print(_printable(note), file=sys.stderr)


def _printable(text: str) -> str:
    """Control characters in a file's text could otherwise drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
