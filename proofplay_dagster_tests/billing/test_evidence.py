import gzip
import json
import os
import random
import re
import signal
import subprocess
import sys
import tomllib
import zlib
from importlib.util import find_spec
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from proofplay_dagster.billing import recount
from proofplay_dagster.billing.evidence import airings, keys, scratch
from proofplay_dagster_tests.billing.conftest import ORDERS
from proofplay_dagster_tests.network import Line, at, plays
from proofplay_verify import blocks, envelope, verify
from proofplay_verify.envelope import Rejected
from proofplay_verify.keys import parse

ODD = "Ipê \\N '\"{☃}/"
RELEASED = Path(__file__).parents[1] / "releases" / "0.1.0"
RELEASED_KEY = json.loads((RELEASED / "facts.json").read_text())["public_key"]


@pytest.fixture
def evidence(finance):
    """Of an order with four billable plays, a short one, and one that a rival's spot overlaps."""
    odd = '"' + ODD.replace('"', '""') + '"'
    deal = "2026-10-01,2026-10-31,cpm,100.00,1000,10"
    finance.catalog(
        screens=f"screen_id,audience\nLIFT-1,2.5\n{odd},10\nTHEIRS,1\n",
        orders=f"{ORDERS}{odd},Aurora,{deal}\nRIVAL,Secret Brand,{deal}\n",
    )
    finance.air(
        [
            *plays(3, order=ODD, content=ODD, boot=2**64 - 1),
            Line(4, at("2026-10-05 10:00"), 4000, ODD),
            Line(5, at("2026-10-05 23:59:55"), order="RIVAL", content="secret-spot"),
            Line(6, at("2026-10-06 00:00:01"), order=ODD),
            Line(1, at("2026-10-05 09:00"), order=ODD, screen=ODD),
            Line(1, at("2026-10-05 09:00"), order="RIVAL", screen="THEIRS"),
        ]
    )
    finance.close("2026-10")
    return finance.evidence("2026-10", ODD)


def test_evidence_stands_alone_is_recounted_and_shows_nobody_else(finance, evidence, tmp_path, monkeypatch):
    text = gzip.decompress(evidence.read_bytes()).decode()
    header, *records, _ = map(json.loads, text.splitlines())
    aired = [
        dict(zip(header["columns"], record, strict=True)) for record in records if isinstance(record, list)
    ]

    assert [airing["verdict"] for airing in aired] == ["billable"] * 4 + ["short", "overlap"]
    assert (aired[-1]["overlap_ms"], aired[1]["boot"], aired[1]["content_id"]) == (
        4000,
        str(2**64 - 1),
        ODD,
    )
    assert not [word for word in ("rival", "secret", "theirs") if word in text.lower()]

    key = finance.run("key", "show").stdout
    elsewhere = {name: value for name, value in os.environ.items() if not name.startswith("PROOFPLAY_")}
    elsewhere["PROOFPLAY_HOME"] = str(tmp_path / "auditor")
    command = [
        sys.executable,
        "-m",
        "proofplay_dagster",
        "verify",
        evidence,
        "--key",
        key,
        "--format",
        "json",
    ]
    audited = subprocess.run(command, env=elsewhere, capture_output=True, check=True)
    assert json.loads(audited.stdout)["total"] == "1.75"
    assert not (tmp_path / "auditor").exists()

    check_that_verify_recounts(finance, evidence)

    # Later: more lines, other terms, no UUIDs and no raw uploads. And the work is cut up another way.
    finance.air(
        [
            Line(9, at("2026-10-05 08:59:55"), order=ODD),
            Line(9, at("2026-10-07 09:00"), order=ODD, screen="NEW"),
        ]
    )
    finance.catalog(screens="screen_id,audience\nNEW,7\n")
    finance.carry_on()
    finance.warehouse.execute("ALTER TABLE plays CLEAR COLUMN uuid")
    finance.warehouse.execute("TRUNCATE TABLE raw_uploads")
    monkeypatch.setattr(recount, "_LINES_AT_ONCE", 1)
    monkeypatch.setattr(blocks, "_BLOCK_BYTES", 1)
    monkeypatch.setattr(blocks, "_SCREEN_BYTES", 1)
    monkeypatch.setattr(verify, "_LARGE_BYTES", 1)
    monkeypatch.setattr(envelope, "_READ_BYTES", 50)
    assert gzip.decompress(finance.evidence("2026-10", ODD).read_bytes()).decode() == text
    (tmp_path / "key").write_text(key)
    assert finance.json("verify", evidence, "--key", tmp_path / "key")["lines"] == 6

    # A pack writes the same in its one pass, and an order that has lost a line holds up no other.
    lose = "ALTER TABLE plays DELETE WHERE screen_id = 'THEIRS'"
    finance.warehouse.execute(lose, settings={"mutations_sync": 2})
    packed = finance.run("invoice", "pack", "2026-10", "--out", tmp_path / "pack", exit_code=1)
    assert "RIVAL is incomplete. Invoice 2 does not match the lines" in packed.stderr
    (only,) = (tmp_path / "pack").glob("*/evidence.jsonl.gz")
    assert zlib.decompress(only.read_bytes(), 31).decode() == text  # It reads one gzip member.
    assert not list((tmp_path / "pack").glob(".*"))


def check_that_verify_recounts(finance, evidence):
    """The network holds the key, so it can sign whatever it likes."""
    *lines, _ = gzip.decompress(evidence.read_bytes()).splitlines(keepends=True)
    body, play, key = b"".join(lines), lines[5], keys.signing_key(finance.home)
    forged = evidence.with_name("forged")
    start = at("2026-10-05 09:00")
    forgeries = [
        (b'"total":"1.75"', b'"total":"2.75"', "total is 2.75, but the lines give 1.75"),
        (play, b"", "billable_plays is 4, but the lines give 3"),
        (play, play * 2, "there twice"),
        (play + lines[6], lines[6] + play, "out of order"),
        (
            lines[7],
            lines[7] + lines[7].replace(b"%d,0," % (start + 20_000), b"%d,60000," % (start + 80_000)),
            "there twice",
        ),
        (b'"total":"1.75"', b'"total":"1.75","paid":true', "not evidence that this release reads"),
        (b'"short"', b'"billable"', "the rule says 'short'"),
        (b'4000,"overlap"', b'4000,"billable"', "the rule says 'overlap'"),
        (str(start + 10_000).encode(), str(start + 1000).encode(), "the rule says 'overlap'"),
        (str(start + 20_000).encode(), str(start + 10**9).encode(), "another screen or day"),
        (b',1,0,"billable"', b',2,0,"billable"', "came after the close"),
        (lines[2], b"", "before any screen"),
        (lines[4], lines[4] * 2, "out of place"),
        (play, b"[1,2]\n", "cannot be read"),
        (b'"price":"100.00"', b'"price":"1e999999999"', "not evidence that this release reads"),
        (b'"contracted":1000', b'"contracted":0', "not evidence that this release reads"),
        (b'"amount":"1.75"}]', b'"amount":"1.76"}]', "its items' rows"),
        (b'"billable",1,2.5,', b'"billable",1,25,', "the rule says 'billable' .item 1, audience 2.5"),
        (b'"billable",1,2.5,', b'"billable",2,2.5,', "the rule says 'billable' .item 1"),
        (b'"weekdays":127', b'"weekdays":64', "the rule says 'outside_daypart'"),
        (
            b'"creatives":[]',
            b'"creatives":[{"item":1,"content_id":"x","spot_ms":1,"is_own":true}]',
            "wrong_creative",
        ),
        (b"America/Sao_Paulo", b"../../zone", "no real month or time zone"),
        (b"evidence-2", b"evidence-9", "not evidence that this release reads"),
        (body, b"", "not evidence that this release reads"),
    ]
    for old, new, cause in forgeries:
        assert old in body
        sealer, text = envelope.Sealer(), body.replace(old, new)
        forged.write_bytes((sealer.add(text) if text else b"") + sealer.end(key))
        with pytest.raises(Rejected, match=cause):
            verify.verify(forged, [key.public_key()])


def test_verify_refuses_what_was_altered_cut_short_or_signed_by_another(tmp_path):
    whole, evidence = (RELEASED / "evidence.jsonl.gz").read_bytes(), tmp_path / "evidence"
    lines = gzip.decompress(whole).splitlines(keepends=True)
    trusted = [parse(RELEASED_KEY)]

    def refusal(content):
        evidence.write_bytes(content)
        with pytest.raises(Rejected) as refused:
            verify.verify(evidence, trusted)
        return str(refused.value)

    for n, line in enumerate(lines[:-1]):
        for instead in ([], [line, line], [line.replace(b"1", b"2", 1)]):
            assert "was altered" in refusal(gzip.compress(b"".join([*lines[:n], *instead, *lines[n + 1 :]])))
    for size in range(len(whole)):
        assert "cut short" in refusal(whole[:size])
    assert "does not end in a signature" in refusal(whole + gzip.compress(lines[3]))
    assert "does not end in a signature" in refusal(gzip.compress(b"[" * 100_000))
    assert "not a gzipped" in refusal(random.Random(0).randbytes(1000))
    assert "has a line of over" in refusal(gzip.compress(bytes(1 << 20)) * 5000)


def test_an_auditor_needs_only_the_small_package(tmp_path):
    """Nothing can be imported but the standard library and what the package asks for."""
    package = Path(verify.__file__).parent
    asked = tomllib.loads((package / "pyproject.toml").read_text())["project"]["dependencies"]
    for name in (*(re.split("[<>=]", each)[0] for each in asked), "_cffi_backend", package.name):
        found = Path(find_spec(name).origin)
        found = found.parent if found.stem == "__init__" else found
        (tmp_path / found.name).symlink_to(found)

    def audit(*arguments):
        command = [
            sys.executable,
            "-ES",
            "-m",
            "proofplay_verify",
            RELEASED / "evidence.jsonl.gz",
            *arguments,
        ]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    other = keys.text(Ed25519PrivateKey.generate().public_key())
    audited = audit("--key", other, "--key", RELEASED_KEY, "--format", "json")
    assert (audited.returncode, json.loads(audited.stdout)["payable"]) == (0, "1.75")
    assert "The signature is good" in audited.stderr
    assert "payable         1.75" in audit("--key", RELEASED_KEY).stdout
    for key, cause in ((other, "not signed with the key"), ("x" * 500, "not a public key")):
        refused = audit("--key", key)
        assert (refused.returncode, refused.stdout) == (1, "")
        assert cause in refused.stderr


def test_evidence_of_an_invoice_with_no_lines_and_of_none(finance, monkeypatch):
    finance.soda()
    finance.close("2026-10")

    def refusal(month, order, out):
        return finance.run("invoice", "evidence", month, order, "--out", out, exit_code=1).stderr

    path = finance.evidence("2026-10", "SODA")
    assert finance.json("verify", path)["lines"] == 0
    assert "is not closed" in refusal("2026-11", "SODA", path)
    assert "has no invoice" in refusal("2026-10", "GYM", path)
    assert "cannot be written" in refusal("2026-10", "SODA", finance.folder / "nowhere" / "file")
    assert "is not a file" in refusal("2026-10", "SODA", finance.folder)
    finance.run("verify", path)
    assert "cannot be read" in finance.run("verify", finance.folder, exit_code=1).stderr
    monkeypatch.setenv("PROOFPLAY_HOME", str(finance.folder / "auditor"))
    assert "Give --key" in finance.run("verify", path, exit_code=1).stderr


def test_a_pack_that_is_stopped_or_killed_leaves_no_hidden_folder_for_long(finance, tmp_path, monkeypatch):
    finance.soda()
    finance.close("2026-10")
    (out := tmp_path / "pack").mkdir()
    (users := out / ".evidence-notes").mkdir()
    kill = (
        "import os, pathlib, sys; from proofplay_dagster.billing.evidence import scratch\n"
        "with scratch.folder(pathlib.Path(sys.argv[1])): os.kill(os.getpid(), 9)"
    )
    with scratch.folder(out) as in_use:
        subprocess.run([sys.executable, "-c", kill, out], check=False)
        assert len(list(out.glob(".evidence-*"))) == 3

        monkeypatch.setattr(airings, "parts", lambda *_: signal.raise_signal(signal.SIGTERM))
        assert "Aborted" in finance.run("invoice", "pack", "2026-10", "--out", out, exit_code=1).stderr
        assert set(out.glob(".*")) == {users, in_use}
    assert not list(out.glob("*/evidence.jsonl.gz"))
