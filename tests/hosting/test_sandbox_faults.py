"""Two hundred runs play in sandboxes at once on two real workers, and one worker is killed."""

import json
import threading
import weakref

import pytest

from greenroom import Client
from tests.support.databases import migrated_environment
from tests.support.processes import Server, Worker, eventually, manage
from tests.support.sandbox import TOOLS, shop_model
from tests.support.team import Team

pytestmark = pytest.mark.standalone

RUNS = 200


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    """A web process and two workers on SQLite, each of which has room for half of the runs."""
    env = migrated_environment(
        tmp_path_factory.mktemp("sandboxes"),
        GREENROOM_ALLOW_OUTBOUND="127.0.0.0/8",
        GREENROOM_LEASE_SECONDS="4",
        GREENROOM_WORKER_CONCURRENCY=str(RUNS // 2),
    )
    with Worker(env) as first, Worker(env), Server(env, "--no-worker") as web:
        made = manage(env, "create_workspace", "Team", "--owner", "owner@example.com")
        team = Team(web.url, json.loads(made.stdout)["api_key"])
        yield team, first


def own_order(number):
    """A case that passes only if its sandbox holds its own order, and no call but its own."""
    return {
        "name": f"order {number}",
        "setup": {"orders": {str(number): "pending"}},
        "transcript": [{"text": f"Cancel order {number}."}, {"text": f"Where is {number}?"}],
        "expect": {"state": {"orders": {str(number): "cancelled"}}, "tool:cancel_order": "called"},
        "evaluations": [
            {"type": "equals", "value": '{"status":"cancelled"}', "applies_to": "every"}
        ],
    }


@pytest.mark.parametrize("kind", ["url", "class"])
def test_runs_never_see_each_others_state_and_a_killed_workers_sandboxes_are_ended(
    kind, installation, mock, sandbox
):
    team, first = installation
    held, may_answer = set(), threading.Event()
    setups, objects = [], weakref.WeakSet()

    def model(request):
        """Holds each run after its cancel, so that all have changed their state at the kill."""
        if request.said.startswith("Where"):
            held.add(request.said)
            may_answer.wait(120)
        return shop_model(request)

    class Shop(sandbox.shop_class):
        def __init__(self, setup):
            super().__init__(setup)
            setups.append(setup)
            objects.add(self)

    mock.answer(model)
    team.provider(mock.url, name=kind, max_concurrency=2 * RUNS)
    settings = {"url": sandbox.origin} if kind == "url" else {"attached": True, "revision": "a"}
    team.assistant(kind, provider=kind, tools=TOOLS, sandbox=settings)
    open_sandboxes = sandbox.shops if kind == "url" else objects
    with (
        Client(team.server_url, team.key) as client,
        client.attach(kind, sandbox=Shop, revision="a", concurrency=100),
    ):
        suite = team.start_suite(kind, tests=[own_order(number) for number in range(RUNS)])
        eventually(lambda: len(held) == RUNS, 120)
        assert len(open_sandboxes) == RUNS
        first.kill()
        may_answer.set()
        first.start()

        assert team.ended("suite-runs", suite)["counts"]["passed"] == RUNS
        eventually(lambda: not open_sandboxes)

    started = sandbox.runs("/start")
    assert len(started or setups) >= RUNS + RUNS // 2  # The killed worker's runs began afresh.
    assert sorted(set(sandbox.runs("/end"))) == sorted(started)
    for result in team.all(f"suite-runs/{suite['id']}/results")[::10]:
        state = team.read(f"runs/{result['run']}")["sandbox"]["state"]
        assert state == {"orders": {result["name"].split()[1]: "cancelled"}}
