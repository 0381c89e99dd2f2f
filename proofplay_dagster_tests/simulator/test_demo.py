import json
import socket
import tempfile
from dataclasses import replace

from click.testing import CliRunner
from pypdf import PdfReader

from proofplay_dagster.cli.demo import steps
from proofplay_dagster.cli.main import main
from proofplay_dagster.settings import Settings
from proofplay_dagster_tests.conftest import free_port


def test_demo_runs_beside_a_real_network_reports_what_played_and_leaves_nothing(
    services_home, use_settings, tmp_path, monkeypatch
):
    monkeypatch.setattr(steps, "SCREENS", 20)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ports = {"ingest_port": taken.getsockname()[1], "dagster_port": free_port()}
        real = use_settings(replace(services_home.settings, home=tmp_path / "real", **ports))
        result = CliRunner().invoke(main, ["demo", "--exit", "--format", "json"], catch_exceptions=False)

    assert result.exit_code == 0, result.output
    orders = json.loads(result.stdout)
    assert [order["reported"] for order in orders] == [order["played"] for order in orders]
    assert sum(order["played"] for order in orders) > 20_000
    assert f"http://127.0.0.1:{ports['dagster_port']}" in result.stderr
    assert ": 8 invoices" in result.stderr
    proof = PdfReader(real.settings.cache / "demo/SIM-SODA.pdf")
    assert "Refrigerantes Aurora" in proof.pages[0].extract_text()
    assert not list(tmp_path.glob("proofplay-demo-*"))
    assert [path.name for path in real.path.iterdir()] == ["timezone"]
    assert Settings.load() == real.settings
