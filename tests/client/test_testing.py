"""`greenroom test`."""

import contextlib
import os
import pty
import re
import signal
import socket
import subprocess
import sys
import threading
from xml.etree import ElementTree

import pytest

from tests.support.cli import Cli
from tests.support.databases import migrated_environment
from tests.support.mock import Raw, Say
from tests.support.processes import Server, eventually
from tests.support.team import Team

pytestmark = pytest.mark.standalone

SAYS_OK = {"evaluations": [{"type": "contains", "value": "OK"}]}
SAYS_NO = {"evaluations": [{"type": "contains", "value": "No"}]}


def test_failures_come_first_with_what_happened_and_a_link(cli, team):
    cli.suite({"name": "fine", **SAYS_OK}, {"name": "wrong", **SAYS_NO})
    out = cli("test", code=1).out
    [run] = team.all("runs", status="failed")
    assert out.startswith("FAILED wrong\n")
    assert out.index(run["reason"]) < out.index(run["url"]) < out.index("PASSED fine")
    assert "Failed: 1 passed, 1 failed, of 2 cases." in out
    assert "20 tokens in, 10 out, cost unknown." in out


def test_two_files_at_once_get_their_own_verdicts_and_leave_what_is_stored(cli, team, mock):
    stored = team.assistant(prompt="Stored")
    team.case(name="stored")
    both_asked = threading.Barrier(2)

    def echo_prompt(request):
        both_asked.wait(60)
        return request.body["messages"][0]["content"]

    mock.answer(echo_prompt)
    cli.suite(SAYS_OK, file="good.yaml", prompt="OK")
    cli.suite(SAYS_OK, file="bad.yaml", prompt="Broken")
    good, bad = cli.start("test", "good.yaml", "--json"), cli.start("test", "bad.yaml", "--json")
    assert [each["output"] for each in cli.finish(good).json["results"]] == ["OK"]
    assert [each["output"] for each in cli.finish(bad, code=1).json["results"]] == ["Broken"]
    assert team.read("assistants/bot") == stored
    assert [c["last_run_status"] for c in team.all("assistants/bot/test-cases")] == ["idle"]


def test_a_provider_that_always_fails_is_no_pass_for_a_negated_check(cli, mock):
    mock.answer(Raw(500))
    cli.suite({"evaluations": [{"type": "contains", "value": "rude", "negate": True}]})
    ran = cli("test", "--junit", "out/junit.xml", "--markdown", "out/summary.md", code=3)
    assert ran.out.startswith("ERRORED case 0")
    assert ElementTree.fromstring(cli.read("out/junit.xml")).find(".//testcase/error") is not None
    assert "### No verdict" in cli.read("out/summary.md")


def test_an_empty_selection_is_not_green_and_leaves_no_earlier_report(cli):
    cli.suite(SAYS_OK)
    report = cli.write("junit.xml", "<testsuites/>")
    assert "No active case" in cli("test", "--tag", "none", "--junit", report, code=3).err
    assert not report.exists()


def test_flags_choose_the_cases_and_their_repeats(cli, team):
    team.assistant()
    team.case(name="stored", tags=["a"], **SAYS_NO)
    cli.suite({"name": "one", "tags": ["a"]}, {"name": "two", "tags": ["b"]}, {"name": "three"})

    def played(*flags):
        results = cli("test", "--json", "--include-stored", *flags, code=1).json["results"]
        return {each["name"]: each["repeats"] for each in results}

    assert played("--tag", "a", "--tag", "b", "--repeats", 2) == {"one": 2, "two": 2, "stored": 2}
    cli.suite({"name": "one"}, {"name": "stored", **SAYS_NO})
    assert played("--only-failed") == {"stored": 1}


def test_another_model_is_tried_under_the_same_judge_and_simulator(cli, mock):
    mock.answer('{"message": "Hi", "state": "done"}', "Hello", '{"reason": "Fine", "score": 1}')
    cli.suite({"simulated_scenario": "Greet.", "evaluations": [{"type": "judge", "rubric": "Ok"}]})
    cli("test", "--model", "other")
    assert [request.body["model"] for request in mock.requests] == ["mock", "other", "mock"]


def test_a_reply_gives_no_orders_to_a_terminal_or_to_ci(cli, mock):
    mock.answer("\x1b]0;title\x07\x9b2J\n::error::made up ##[group]x \u202e")
    cli.suite(SAYS_NO)
    out = cli("test", code=1).out
    assert r"\x1b]0;title\x07" in out
    assert not re.search("[\x1b\x07\x9b\u202e]|^ *::|##\\[", out, re.MULTILINE)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_the_suite_run(cli, team, mock, how):
    mock.answer(Say("OK", delay=60))
    cli.suite(SAYS_OK)
    process = cli.start("test")
    eventually(lambda: mock.requests)
    process.send_signal(how)
    assert "Interrupted" in cli.finish(process, code=3).err
    assert [each["status"] for each in team.all("assistants/bot/suite-runs")] == ["cancelled"]


def test_a_terminal_gets_a_bar_and_a_timeout_cancels(cli, team, mock):
    mock.answer(Say("OK", delay=60))
    cli.suite(SAYS_OK)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-P", "-m", "greenroom", "test", "--timeout", "1.5"]
    env = cli.env | {"TERM": "xterm"}
    with subprocess.Popen(command, cwd=cli.folder, env=env, stdout=theirs, stderr=theirs) as run:
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as screen, contextlib.suppress(OSError):
            while piece := screen.read(4096):
                shown += piece
    assert run.returncode == 3
    assert "━".encode() in shown and b"0 of 1 done" in shown
    assert b"no verdict within 1.5 s" in shown
    assert [each["status"] for each in team.all("assistants/bot/suite-runs")] == ["cancelled"]


def test_a_missing_worker_is_named_and_a_restart_in_mid_wait_is_survived(tmp_path, mock):
    with Server(migrated_environment(tmp_path / "data"), "--no-worker") as server:
        team = Team(server.url, server.printed("API key"))
        team.provider(mock.url)
        cli = Cli(team, tmp_path)
        cli.suite(SAYS_OK)
        gave_up = cli("test", code=3, GREENROOM_PATIENCE_SECONDS="0")
        assert "No worker is running" in gave_up.err and "Gave up" in gave_up.err

        process = cli.start("test", GREENROOM_PATIENCE_SECONDS="300")
        assert any("No worker is running" in line for line in process.stderr)
        server.kill()
        server._command.remove("--no-worker")
        server.start()
        assert "Trying again" in cli.finish(process).err
        assert len(mock.requests) == 1


def test_wrong_usage_is_2_and_an_unreachable_server_is_3(cli):
    assert "greenroom init" in cli("test", code=2).err
    cli.suite(SAYS_OK)
    assert "part of the suite" in cli("test", "--junit", "greenroom.yaml", code=2).err
    assert "GREENROOM_API_KEY" in cli("test", code=2, GREENROOM_API_KEY="").err
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = f"http://127.0.0.1:{closed.getsockname()[1]}"
        ran = cli("test", code=3, GREENROOM_URL=nowhere, GREENROOM_PATIENCE_SECONDS="0")
    assert "Cannot reach" in ran.err
