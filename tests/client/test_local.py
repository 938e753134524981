"""`greenroom test --local` starts the real server, and leaves nothing behind."""

import contextlib
import signal
import sys
from xml.etree import ElementTree

import psutil
import pytest

from engine.formats.yaml_text import read_yaml
from tests.conftest import REAL_MODEL
from tests.support.cli import Cli
from tests.support.mock import Mock, Say
from tests.support.processes import ROOT, eventually
from tests.support.team import Team

pytestmark = pytest.mark.standalone

KEY = "marker-key-123456"
SAYS_OK = {"name": "says OK", "evaluations": [{"type": "equals", "value": "OK"}]}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder with the server's command, as installing its package gives it."""
    folder = tmp_path_factory.mktemp("installed")
    program = folder / "greenroom-server"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{ROOT}/manage.py" "$@"\n')
    program.chmod(0o755)
    return folder


@pytest.fixture
def local(installed, tmp_path):
    """The command in an empty folder, with no server, no key and no vendor's variables."""
    for name in ("shop", "temp"):
        (tmp_path / name).mkdir()
    cli = Cli(Team("http://127.0.0.1", "unused"), tmp_path / "shop")
    theirs = ("GREENROOM_", "OPENAI_", "ANTHROPIC_", "DATABASE_URL", "REDIS_URL")
    cli.env = {name: value for name, value in cli.env.items() if not name.startswith(theirs)}
    cli.temp = tmp_path / "temp"
    cli.env |= {"PATH": str(installed), "TMPDIR": str(cli.temp)}
    return cli


def test_init_and_test_give_a_verdict_and_reports_without_links(local, mock, tmp_path):
    local.env |= {"OPENAI_BASE_URL": mock.url, "OPENAI_API_KEY": KEY}
    mock.answer({"data": [{"id": "an-embedder"}, {"id": "served"}]}, "Hello from elsewhere")
    started = local("init")
    assert "`greenroom test --local`" in started.out and started.err == ""
    assert "http" not in local.read("greenroom.yaml")

    with Mock() as proxy:
        elsewhere = {
            "DJANGO_SETTINGS_MODULE": "users.settings",
            "DATABASE_URL": "sqlite:///users.db",
            "GREENROOM_DATA_DIR": str(tmp_path / "other"),
            "HTTP_PROXY": proxy.origin,
            "NO_PROXY": "",
            "no_proxy": "",
        }
        reports = ["--junit", "out.xml", "--markdown", "out.md"]
        ran = local("test", "--local", *reports, code=1, **elsewhere)
    assert "FAILED greets with the shop's name" in ran.out and "Warning" not in ran.err
    sent = mock.requests[-1]
    assert (sent.body["model"], sent.headers["Authorization"]) == ("served", f"Bearer {KEY}")
    assert ElementTree.fromstring(local.read("out.xml")).get("failures") == "1"
    said = ran.out + ran.err.replace(mock.url, "") + local.read("out.xml") + local.read("out.md")
    assert not any(word in said for word in ("http:", "runs/", KEY))
    assert not proxy.requests and not any(local.temp.iterdir())
    assert not (tmp_path / "other").exists()


def test_an_agent_needs_no_provider_and_a_check_gets_its_secret(local, mock):
    local.write("app.py", "def agent(messages):\n    return 'OK'\n")
    check = {"type": "http", "url": mock.origin, "headers": {"X-Token": {"secret": "SHOP"}}}
    local.suite({"evaluations": [*SAYS_OK["evaluations"], check]})
    mock.answer({"reason": "Fine.", "score": 1})
    ran = local("test", "--local", "--agent", "app:agent", GREENROOM_LOCAL_SECRET_SHOP=KEY)
    assert "Passed: 1 passed" in ran.out and mock.requests[0].headers["X-Token"] == KEY


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "kill -9"])
def test_nothing_is_left_when_the_command_is_stopped(local, mock, stop):
    local.suite(SAYS_OK)
    mock.answer(Say("OK", delay=100))
    with local.start("test", "--local", OPENAI_BASE_URL=mock.url) as command:
        eventually(lambda: mock.requests)
        [server] = psutil.Process(command.pid).children(recursive=True)
        assert any(local.temp.iterdir())
        command.send_signal(stop)
        local.finish(command, code=3 if stop == signal.SIGINT else -stop)
    with contextlib.suppress(psutil.NoSuchProcess):
        eventually(lambda: server.status() == psutil.STATUS_ZOMBIE)
    assert not any(local.temp.iterdir())


def test_it_says_what_is_missing(local):
    assert "greenroom init" in local("test", "--local", code=2).err
    local("init", ANTHROPIC_API_KEY=KEY)
    assert read_yaml(local.read("greenroom.yaml"))["spec"]["model"].startswith("claude-")
    assert "keeps nothing" in local("test", "--local", "--against", "published", code=2).err
    assert "pip install" in local("test", "--local", code=2, PATH=str(local.temp)).err
    assert "set ANTHROPIC_API_KEY or OPENAI_API_KEY" in local("test", "--local", code=2).err
    assert not any(local.temp.iterdir())


@pytest.mark.real_model
def test_an_empty_folder_gets_a_verdict_on_a_real_model(local):
    local.env |= {"OPENAI_BASE_URL": REAL_MODEL, "OPENAI_API_KEY": "test-key"}
    assert "on smol" in local("init").out
    ran = local("test", "--local", "--json", code=None)
    assert (ran.json["status"], ran.code) in (("passed", 0), ("failed", 1)), ran.out
    assert ran.json["usage"]["output_tokens"] > 0


def test_a_matrix_runs_on_a_private_server(local, mock):
    mock.answer(lambda request: "No" if request.body["model"] == "other" else "OK")
    local.suite(SAYS_OK, provider="openai")
    ran = local("matrix", "--local", "--model", "other", "--json", OPENAI_BASE_URL=mock.url)
    assert [each["pass_rate"] for each in ran.json["result"]["variants"]] == [1, 0]
