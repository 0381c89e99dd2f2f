"""The real mpv with the script, the real agent behind it, and videos that are not all sound."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from PIL import Image

import player_agent
from proofplay_dagster_tests import programs
from proofplay_dagster_tests.players.conftest import encoded

SCRIPT = Path(player_agent.__file__).with_name("mpv") / "proofplay.lua"
AGENT = Path(sys.executable).with_name("proofplay-agent")


@pytest.fixture
def runtime():
    with tempfile.TemporaryDirectory() as folder:  # Its path is short, as a socket's must be.
        yield folder


def test_mpv_bills_whole_videos_and_no_corrupt_one(site, videos, runtime, tmp_path):
    variables = {**os.environ, "PROOFPLAY_AGENT_SPOOL": str(tmp_path / "card")}
    variables["PROOFPLAY_AGENT_RUNTIME"] = runtime

    def run(*command):
        return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=200)

    def mpv(*arguments, agent=AGENT):
        options = f"--script-opts=proofplay-agent={agent},proofplay-stall_seconds=60"
        quiet = ["--no-config", "--load-scripts=no", "--ytdl=no", "--vo=null", "--ao=null"]
        return run(programs.find("mpv", "mpv"), *quiet, f"--script={SCRIPT}", options, *arguments)

    def airings():
        run(AGENT, "flush")
        lines = {line[:2]: line for upload in site.uploads for line in upload if line.content}
        site.uploads.clear()
        return [(line.order, line.content, line.type) for line in lines.values()]

    assert "403" in run(AGENT, "enrol", "--url", site.url, "--code", "WRONG").stderr
    enrol = (AGENT, "enrol", "--url", site.url, "--code", site.code())
    assert run(*enrol).stderr == "Enrolled as screen LIFT-1.\n"
    assert "already enrolled as screen LIFT-1, and keeps that token" in run(*enrol).stderr
    assert (tmp_path / "card" / "enrolment.json").stat().st_mode & 0o077 == 0
    files = {name: tmp_path / f"SODA__{name}.webm" for name in videos}
    for name, path in files.items():
        path.write_bytes(videos[name])
    # This one runs to its end in its full time, over frames that cannot be decoded.
    frozen = bytearray(encoded(files.setdefault("frozen", tmp_path / "SODA__frozen.mp4"), "libx264"))
    begin, end = frozen.index(b"moov") - 3400, frozen.index(b"moov") - 300
    frozen[begin:end] = bytes(end - begin)
    files["frozen"].write_bytes(frozen)
    Image.new("RGB", (16, 16)).save(news := tmp_path / f"news; {'é' * 40}.png")
    Image.new("RGB", (16, 16)).save(poster := tmp_path / "PI%2F7__poster.png")

    mpv(
        *files.values(),
        "--image-display-duration=0.3",
        news,
        poster,
        "--{",
        "--start=1.8",
        files["good"],
        "--}",
    )
    assert airings() == [
        ("SODA", "good", "play"),
        ("SODA", "cut", "partial"),
        ("SODA", "damaged", "partial"),
        ("SODA", "junk", "partial"),
        ("SODA", "frozen", "partial"),
        ("", "news  " + "é" * 29, "play"),
        ("PI/7", "poster", "play"),
        ("SODA", "good", "partial"),
    ]

    site.is_offline = True
    mpv("--loop-file=1", files["good"])
    site.is_offline = False
    refused = run(AGENT, "enrol", "--url", site.url, "--code", site.code("MALL-1"))
    assert "still has lines of LIFT-1 to upload" in refused.stderr
    assert airings() == [("SODA", "good", "play")] * 2
    bill = site.bill()
    # On a very busy machine, the agent may start so late that it hears of the loop's two turns together.
    assert (bill["billable"], bill.get("overlap", 0), bill["partial"]) in [(3, 0, 5), (2, 1, 5)]

    without_agent = mpv("--image-display-duration=0.1", poster, agent=tmp_path / "nowhere")
    assert (without_agent.returncode, "did not record" in without_agent.stderr) == (0, True)
