"""Both packages, built and unpacked away from the checkout."""

import re
import subprocess
import sys
from zipfile import ZipFile

import httpx
import pytest

from tests.support.cli import Cli
from tests.support.processes import ROOT, Server, environment
from tests.support.team import Team

pytestmark = pytest.mark.standalone


def unpacked_wheel(project, folder):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=project, check=True, capture_output=True)
    with ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder)
    return str(folder)


def test_the_wheels_serve_the_dashboard_and_run_the_demo(tmp_path):
    env = environment(tmp_path / "data", PYTHONPATH=unpacked_wheel(ROOT, tmp_path / "server"))
    server = Server(env, "--demo")
    server._command[1:2] = ["-P", "-c", "from config.manage import main; main()"]
    server._options["cwd"] = tmp_path
    with server, httpx.Client(base_url=server.url, follow_redirects=True, verify=False) as browser:
        assets = re.findall(r'"(/static/[^"#]+)', browser.get("/").raise_for_status().text)
        assert {browser.get(asset).status_code for asset in assets} == {200}

        cli = Cli(Team(server.url, server.printed("API key")), tmp_path)
        cli.env["PYTHONPATH"] = unpacked_wheel(ROOT / "client", tmp_path / "client")
        demo = "server/assistants/demo/greenroom.yaml"
        ran = cli("test", demo, "--json", code=1, PYTHONVERBOSE="1")
    counts = ran.json["counts"]
    assert (counts["failed"], counts["passed"]) == (1, counts["total"] - 1)
    assert f"{tmp_path}/client/greenroom/cli/test.py" in ran.err
    imported = set(re.findall(r"^import '(\w+)", ran.err, re.MULTILINE))
    assert "httpx" in imported and imported.isdisjoint({"django", "engine", "pygments"})
