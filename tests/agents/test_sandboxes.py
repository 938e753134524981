"""Sandboxes, checks and marked tools in the user's process, through the client."""

import json
import shutil
import sqlite3
import sys
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

from engine.formats.yaml_text import read_yaml, write_yaml
from greenroom import Client, UsageError
from greenroom.agents import marked_tools, tool
from tests.client.test_pytest_plugin import run_pytest
from tests.support.logs import statuses, tool_calls
from tests.support.sandbox import PENDING, SHOP, TOOLS, cancel_then_look, shop_model
from tests.support.team import errors, filled

ALL_THREE = ("--agent", "app:agent", "--sandbox", "shop:Shop", "--checks", "checks")
CANCELLED = {"state": {"orders": {"17": "cancelled", "18": "pending"}}}


@pytest.fixture(autouse=True)
def _no_marked_tools_are_left():
    yield
    marked_tools.MARKED_NAMES.clear()


@pytest.fixture
def play(team):
    """Plays `{name: case}` on the draft with this code attached, and returns the runs."""

    def play(cases, **code):
        with Client(team.server_url, team.key) as client, client.attach(revision="r1", **code):
            tests = [filled(case, name) for name, case in cases.items()]
            suite = client.wait(client.start("bot", tests=tests))
        rows = team.all(f"suite-runs/{suite.id}/results")
        return {row["name"]: team.read(f"runs/{row['run']}") for row in rows}

    return play


def marked_agent(really_ran):
    @tool
    def cancel_order(order_id):
        really_ran.append(order_id)

    @tool(name="lookup_order")
    async def find(order_id):
        really_ran.append(order_id)

    async def agent(messages):
        said = messages[-1]["content"]
        if said == "Use a pool.":
            with ThreadPoolExecutor() as pool:
                return str(pool.submit(cancel_order, "17").exception())
        return str(cancel_order("17") if said.startswith("Cancel") else await find("17"))

    return agent


def test_the_example_shop_passes_and_an_extra_cancel_fails(cli, team):
    shutil.copytree(SHOP, cli.folder, dirs_exist_ok=True)
    cli("publish", *ALL_THREE)
    draft = team.read("assistants/shop-sandbox/draft")
    assert draft["sandbox"]["revision"] == draft["checks_revision"] == draft["agent"]["revision"]

    suite = read_yaml(cli.read("greenroom.yaml"))
    suite["tests"][0]["transcript"][0]["text"] = "Cancel order 17, but keep 18."
    cli.write("greenroom.yaml", write_yaml(suite))
    ran = cli("test", *ALL_THREE, code=1)

    assert 'orders.18 is "cancelled", not "pending"' in " ".join(ran.out.split())


def test_pytest_attaches_the_code_that_its_options_name(cli):
    shutil.copytree(SHOP, cli.folder, dirs_exist_ok=True)
    cli.write("pytest.ini", "[pytest]\ngreenroom_checks = checks\n")
    cli.write(
        "test_shop.py",
        "def test_cancel(greenroom):\n"
        "    greenroom.check(content='Cancel 5', setup={'orders': {'5': 'pending'}},\n"
        "                    expect={'state': {'orders': {'5': 'cancelled'}}})\n",
    )

    output = run_pytest(cli, "--greenroom-agent=app:agent", "--greenroom-sandbox=shop:Shop")

    assert "3 passed" in output


def test_each_run_of_a_model_gets_its_own_object_on_one_thread(play, team, mock):
    class Shop:
        def __init__(self, setup):
            self.db = sqlite3.connect(":memory:")
            self.db.execute("create table orders (id, status)")
            self.db.executemany("insert into orders values (?, ?)", setup["orders"].items())

        def cancel_order(self, order_id):
            self.db.execute("update orders set status = 'cancelled' where id = ?", [order_id])

        async def lookup_order(self, order_id):
            return self.state()["orders"][order_id]

        def state(self):
            return {"orders": dict(self.db.execute("select * from orders"))}

    mock.answer(shop_model)
    team.assistant(tools=TOOLS)
    states = {n: {"orders": PENDING["orders"] | {n: "cancelled"}} for n in ("17", "18")}
    cases = {n: cancel_then_look(n, expect={"state": states[n]}, repeats=5) for n in states}
    broken = {"raises": {"content": "Where is 99?", "setup": PENDING}, "bad setup": {}}

    runs = play(cases | broken, sandbox=Shop)

    assert statuses(runs) == dict.fromkeys(cases, "passed") | dict.fromkeys(broken, "errored")
    assert (runs["17"]["output"], runs["17"]["sandbox"]["revision"]) == ("cancelled", "r1")
    assert "Shop.lookup_order() raised KeyError: '99'" in runs["raises"]["reason"]
    assert "Shop(setup) raised KeyError" in runs["bad setup"]["reason"]


@pytest.mark.parametrize("kind", ["url", "class"])
def test_a_functions_marked_tools_go_to_the_sandbox_and_never_run(kind, play, team, sandbox):
    really_ran = []
    team.ok("POST", "secrets", {"name": "KEY", "origin": sandbox.origin, "value": "marker-secret"})
    team.assistant(sandbox={"url": sandbox.origin, "headers": {"X-Key": {"secret": "KEY"}}})
    cases = {
        "state": cancel_then_look(expect=CANCELLED),
        "stub": cancel_then_look(stubs={"cancel_order": "stub"}),
        "tool error": {"content": "Where?"},
        "fault": {"content": "Where?", "setup": {"orders": 1}},
        "unmarked": {"stubs": {"refund": 1}},
    }
    code = {"sandbox": sandbox.shop_class} if kind == "class" else {}

    runs = play(cases, agent=marked_agent(really_ran), **code)

    assert statuses(runs) == dict.fromkeys(cases, "passed") | {
        "fault": "errored",
        "unmarked": "errored",
    }
    assert runs["state"]["output"] == "{'status': 'cancelled'}"
    assert tool_calls(runs["stub"], "mode", "result") == [
        ("stubbed", "stub"),
        ("sandbox", {"status": "pending"}),
    ]
    assert tool_calls(runs["tool error"], "error") == ["There is no order 17."]
    assert "The sandbox could not answer lookup_order" in runs["fault"]["reason"]
    assert (really_ran, sandbox.shops) == ([], {})
    keys = {request.headers["X-Key"] for request in sandbox.requests}
    assert keys == ({"marker-secret"} if kind == "url" else set())


def test_a_marked_tool_runs_outside_a_test_but_not_on_a_thread_that_lost_its_turn(play, team):
    really_ran = []
    team.assistant()

    run = play({"pool": {"content": "Use a pool."}}, agent=marked_agent(really_ran))["pool"]

    assert run["status"] == "errored" and "does not carry its turn's context" in run["reason"]
    assert really_ran == []
    assert tool(lambda amount: amount * 2, name="double")(20) == 40


def test_an_agent_whose_tools_cannot_be_reached_is_not_asked(play, team, sandbox):
    asked = []
    team.assistant()

    run = play({"case": {}}, agent=lambda messages: asked.append(1), sandbox=sandbox.shop_class)

    assert run["case"]["status"] == "errored" and asked == []


def test_python_checks_run_only_the_modules_own_functions(play, team, monkeypatch):
    module = types.ModuleType("my_checks")
    monkeypatch.setitem(sys.modules, "my_checks", module)
    exec(
        "from shlex import quote\n"
        "def yes(output, variables): return output == variables['SAID']\n"
        "def no(transcript): return {'score': 0.2, 'reason': transcript[0]['text']}\n"
        "async def later(**facts): return 1\n"
        "def silent(output): pass\n"
        "def broken(): return 1 / 0\n"
        "def odd(reply): return True\n",
        vars(module),
    )
    team.assistant(variables={"SAID": "OK"})
    names = ("yes", "no", "later", "silent", "broken", "odd", "quote")
    cases = {name: {"evaluations": [{"type": "python", "function": name}]} for name in names}

    runs = play(cases, checks=module)

    decided = {"yes": "passed", "later": "passed", "no": "failed"}
    assert statuses(runs) == dict.fromkeys(names, "errored") | decided
    assert runs["no"]["reason"] == "The python check scored 0.2: Hello"
    assert "broken() raised ZeroDivisionError" in runs["broken"]["reason"]
    assert "defines no function quote" in runs["quote"]["reason"]
    assert "by those names" in runs["odd"]["reason"]


def test_a_run_names_the_option_that_would_attach_what_it_lacks(team):
    check = {"evaluations": [{"type": "python", "function": "polite"}]}
    team.assistant("shop", sandbox={"attached": True})
    other = team.start_suite("shop", tests=[filled({})])

    assert "greenroom attach --checks MODULE" in team.play(**check)["reason"]
    (result,) = team.all(f"suite-runs/{team.ended('suite-runs', other)['id']}/results")
    assert result["status"] == "errored" and "--sandbox MODULE:CLASS" in result["reason"]


@pytest.mark.parametrize("part", ["sandbox", "checks"])
def test_a_pass_on_code_attached_with_a_test_key_does_not_open_the_gate(part, team, sandbox):
    module = types.ModuleType("my_checks")
    exec("def fine(): return True", vars(module))
    code = {"revision": "r1", part: sandbox.shop_class if part == "sandbox" else module}
    if part == "sandbox":
        team.assistant(sandbox={"attached": True, "revision": "r1"})
        team.case(setup=PENDING, expect={"state": PENDING})
    else:
        team.assistant(checks_revision="r1")
        team.case(evaluations=[{"type": "python", "function": "fine"}])

    weak = Client(team.server_url, team.with_scopes("test", "read").key)
    with weak, weak.attach("bot", **code):
        assert team.suite()["status"] == "passed"
    assert team.read("assistants/bot/gate")["state"] != "open"

    with Client(team.server_url, team.key) as client, client.attach(**code):
        assert client.publish("bot").number == 1
    edited = json.loads(team.get("assistants/bot/draft").text.replace('"r1"', '"r2"'))
    team.ok("PATCH", "assistants/bot", {"draft": edited})
    assert team.read("assistants/bot/gate")["state"] == "not_run"


def test_a_test_key_cannot_aim_a_tools_secret_at_a_sandbox_or_a_request_of_its_own(team, shop):
    team.ok("POST", "secrets", {"name": "KEY", "origin": shop.origin, "value": "marker-secret"})
    sent = {"url": shop.origin, "headers": {"X-Key": {"secret": "KEY"}}}
    team.assistant(tools=[TOOLS[1] | sent])
    draft, weak = team.read("assistants/bot/draft"), team.with_scopes("test")

    def start(**spec):
        body = {"spec": draft | spec, "tests": [filled({})]}
        return weak.post("assistants/bot/suite-runs", json=body)

    assert list(errors(start(sandbox=sent))) == ["spec.sandbox.headers"]
    agent = sent | {"request": {"order_id": "{{message}}"}}
    assert list(errors(start(agent=agent))) == ["spec.agent.headers"]
    assert shop.requests == []
    team.assistant(sandbox=sent)
    assert team.ended("suite-runs", start(sandbox=sent).json())["status"] == "passed"


def test_what_cannot_be_a_sandbox_is_refused_at_once(team):
    class Stateless:
        def __init__(self, setup): ...

    with Client(team.server_url, team.key) as client:
        for sandbox, words in ((Stateless, "needs a method state"), (Stateless({}), "not a class")):
            with (
                pytest.raises(UsageError, match=words),
                client.attach(sandbox=sandbox, revision="a"),
            ):
                pass


def test_against_published_plays_both_sides_in_the_candidates_sandbox(team, mock, sandbox):
    def model(request):
        is_broken = request.body["messages"][0]["content"] == "Broken"
        return "No." if is_broken else shop_model(request)

    mock.answer(model)
    team.assistant(tools=TOOLS)
    team.case(**cancel_then_look(expect=CANCELLED))
    with Client(team.server_url, team.key) as client:
        with client.attach(sandbox=sandbox.shop_class, revision="old"):
            client.publish("bot")
        broken = team.read("assistants/bot/draft") | {"prompt": "Broken"}
        with client.attach(sandbox=sandbox.shop_class, revision="new"):
            suite = client.wait(client.start("bot", spec=broken, against="published"))

    assert suite.data["verdict"]["regressed"] == ["case"]
