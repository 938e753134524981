import json
import threading

import pytest

from tests.experiments.test_experiments import PROMPT, RETURNS, contains, obedient
from tests.support.databases import migrated_environment
from tests.support.processes import Server, Worker, eventually, manage
from tests.support.team import Team

pytestmark = pytest.mark.standalone


def test_an_experiment_goes_on_when_its_worker_is_killed_and_replaced(tmp_path, mock):
    env = migrated_environment(
        tmp_path, GREENROOM_ALLOW_OUTBOUND="127.0.0.0/8", GREENROOM_LEASE_SECONDS="4"
    )
    is_stuck, is_killed = threading.Event(), threading.Event()

    def stuck_midway(request):
        if len(mock.requests) > 5 and not is_killed.is_set():
            is_stuck.set()
            is_killed.wait(120)
        return obedient(request)

    mock.answer(stuck_midway)
    with Worker(env) as first, Server(env, "--no-worker") as web:
        made = manage(env, "create_workspace", "Team", "--owner", "owner@example.com")
        team = Team(web.url, json.loads(made.stdout)["api_key"])
        team.ok("POST", "providers", {"name": "main", "base_url": mock.url})
        team.assistant(prompt=PROMPT)
        team.case(name="returns", evaluations=contains("30 days"))
        started = team.ok("POST", "assistants/bot/experiments", {"kind": "rules"})
        eventually(is_stuck.is_set, 120)
        first.kill()
        is_killed.set()
        midway = team.read(f"experiments/{started['id']}")
        assert (midway["status"], midway["runs"] > 0) == ("running", True)
        with Worker(env):
            ended = team.ended("experiments", started)
        runs = team.all("runs")

    assert (ended["status"], ended["reason"]) == ("finished", "")
    rules = ended["result"]["rules"]
    assert [rule["text"] for rule in rules if rule["outcome"] == "protected"] == [RETURNS]
    assert "undecided" not in {rule["outcome"] for rule in rules}
    assert ended["runs"] == len(runs)
    assert {run["status"] for run in runs} == {"passed", "failed"}
