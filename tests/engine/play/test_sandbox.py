"""A model's tool calls in a sandbox at a URL."""

import asyncio
import threading

import pytest

from engine.errors import Invalid
from engine.play.cases import run_case
from engine.play.live import State, take_turn
from engine.schema.case import Case
from engine.schema.spec import Spec
from tests.support.logs import statuses, tool_calls
from tests.support.mock import Raw
from tests.support.processes import free_port
from tests.support.run_environment import LocalEnvironment
from tests.support.sandbox import PENDING, TOOLS, cancel_then_look, shop_model
from tests.support.team import SPEC

ONLY_17 = {"orders": {"17": "cancelled", "18": "pending"}}


@pytest.fixture
def spec(sandbox, mock):
    mock.answer(shop_model)
    return {"tools": TOOLS, "sandbox": {"url": sandbox.origin, "revision": "r1"}}


def test_a_lookup_after_a_cancel_shows_the_cancel(player, sandbox, spec):
    run = player.play(spec, **cancel_then_look(expect={"state": ONLY_17}))

    assert (run["status"], run["output"]) == ("passed", '{"status":"cancelled"}')
    assert tool_calls(run, "mode") == ["sandbox", "sandbox"]
    name, order = run["sandbox"]["run"], {"order_id": "17"}
    assert [(request.path, request.body) for request in sandbox.requests] == [
        ("/start", {"run": name, "setup": PENDING}),
        ("/call", {"run": name, "tool": "cancel_order", "arguments": order}),
        ("/call", {"run": name, "tool": "lookup_order", "arguments": order}),
        ("/end", {"run": name}),
    ]
    assert (run["sandbox"]["state"], run["sandbox"]["revision"]) == (ONLY_17, "r1")
    assert run["warnings"] == []


def test_an_extra_cancel_fails_on_the_state_and_as_an_external_call(player, spec):
    both = {"setup": PENDING, "content": "Cancel 17 and 18."}
    no_other = {"tool:cancel_order": {"order_id": "17"}, "other_external_calls": "none"}

    runs = player.play_all(
        {"state": both | {"expect": {"state": ONLY_17}}, "calls": both | {"expect": no_other}},
        **spec,
    )

    assert statuses(runs) == {"state": "failed", "calls": "failed"}
    assert 'orders.18 is "cancelled", not "pending"' in runs["state"]["reason"]
    assert runs["state"]["evaluations"][0]["actual"] == 'orders.18: "cancelled"'
    assert "no expectation names" in runs["calls"]["reason"]


def test_stubs_and_live_tools_come_first_and_a_tools_error_reaches_the_model(
    player, sandbox, spec, shop
):
    shop.answer({"status": "live"})
    live = TOOLS[0] | {"url": shop.origin, "case_runs": "live"}
    rules = {"cancel_order": [{"when": {"order_id": "18"}, "result": "stub"}]}

    run = player.play(
        spec | {"tools": [live, TOOLS[1]]}, **cancel_then_look("18 and 99", stub_rules=rules)
    )

    assert tool_calls(run, "mode", "status")[:3] == [
        ("stubbed", "ok"),
        ("sandbox", "error"),
        ("live", "ok"),
    ]
    assert "There is no order 99." in run["turns"][0]["reply"]
    assert sandbox.paths == ["/start", "/call", "/end"]
    assert run["warnings"] == []


@pytest.mark.parametrize(
    ("path", "answer", "reason"),
    [
        ("/start", Raw(500, "No room"), "answered /start with status 500"),
        ("/call", Raw(500, "Broken"), "answered /call with status 500"),
        ("/call", Raw(0), "gave no answer to /call"),
        ("/call", {"status": "pending"}, 'with a "result" or an "error"'),
        ("/end", Raw(503), "answered /end with status 503"),
        ("/end", {}, "gave no state"),
    ],
)
def test_a_broken_sandbox_gives_errored_is_still_ended_and_no_real_call_is_made(
    player, sandbox, spec, shop, path, answer, reason
):
    sandbox.answer(lambda request: answer if request.path == path else sandbox.as_the_shop(request))
    real = [tool | {"url": shop.origin} for tool in TOOLS]

    run = player.play(spec | {"tools": real}, **cancel_then_look(expect={"state": ONLY_17}))

    assert run["status"] == "errored" and reason in run["reason"]
    assert sandbox.paths[-1] == "/end" and sandbox.paths.count("/end") == 1
    assert shop.requests == []


def test_a_sandbox_that_is_down_stops_the_run_before_the_model_is_paid(player, spec, mock):
    run = player.play(spec | {"sandbox": {"url": f"http://127.0.0.1:{free_port()}"}})

    assert run["status"] == "errored" and "gave no answer to /start" in run["reason"]
    assert mock.requests == []


@pytest.mark.parametrize(("answer", "status"), [(Raw(400), "errored"), ("", "failed")])
def test_the_sandbox_is_ended_when_the_model_fails(player, sandbox, spec, mock, answer, status):
    mock.answer(answer)

    assert player.play(spec)["status"] == status
    assert sandbox.paths == ["/start", "/end"]


@pytest.mark.parametrize("during", ["/start", "/call"])
def test_a_run_that_is_cancelled_twice_still_ends_its_sandbox(sandbox, spec, mock, during):
    arrived, may_answer, answered = threading.Event(), threading.Event(), []

    def answer(request):
        if request.path == during:
            arrived.set()
            may_answer.wait(30)
        answered.append(request.path)
        return sandbox.as_the_shop(request)

    async def play():
        async with LocalEnvironment.at(mock.url) as environment:
            case = Case.parse({"name": "case", **cancel_then_look()})
            task = asyncio.create_task(run_case(Spec.parse(SPEC | spec), case, environment))
            await asyncio.to_thread(arrived.wait, 30)
            for _ in range(2):
                task.cancel()
                await asyncio.sleep(0.01)
            may_answer.set()
            return await task

    sandbox.answer(answer)

    assert asyncio.run(play()).status == "cancelled"
    assert answered[-2:] == [during, "/end"] and sandbox.shops == {}


def test_a_secret_goes_only_to_its_origin_and_is_blanked_in_answers(player, sandbox, spec):
    player.secret("KEY", sandbox.origin, "marker-secret")
    player.secret("OTHER", "https://shop.example", "other-secret")
    sandbox.answer(lambda request: dict.fromkeys(("result", "state"), request.headers["X-Key"]))

    def play(secret):
        settings = {"url": f"{sandbox.origin}/fake/?a=1", "headers": {"X-Key": {"secret": secret}}}
        return player.play(spec | {"sandbox": settings}, content="Where is 17?")

    assert play("OTHER")["status"] == "errored" and sandbox.requests == []
    run = play("KEY")
    assert sandbox.requests[0].target == "/fake/start?a=1"
    assert run["sandbox"]["state"] == "[secret]" and "marker-secret" not in str(run)


def test_a_case_without_a_setup_starts_from_the_specs(player, spec):
    spec["sandbox"]["setup"] = {"orders": {"17": "shipped"}}

    runs = player.play_all(
        {"own": {"content": "17?", "setup": PENDING}, "shared": {"content": "17?"}}, **spec
    )

    assert "pending" in runs["own"]["output"] and "shipped" in runs["shared"]["output"]


def test_a_case_that_needs_a_sandbox_errors_where_none_can_answer(player, spec, mock):
    runs = player.play_all({"setup": {"setup": PENDING}, "state": {"expect": {"state": ONLY_17}}})
    at_url = player.play(spec | {"agent": {"url": mock.url}})

    assert all("The Spec has no sandbox" in run["reason"] for run in runs.values())
    assert at_url["status"] == "errored" and "the sandbox cannot answer" in at_url["reason"]
    assert mock.requests == []


@pytest.mark.parametrize(
    ("case", "field"),
    [
        ({"content": "Hi", "expect": {"state": {}}}, "expect.state"),
        ({"transcript": [{"text": "Hi", "expect": {"state": 1}}]}, "transcript.0.expect.state"),
    ],
)
def test_a_state_that_cannot_be_checked_is_refused(case, field):
    with pytest.raises(Invalid) as refusal:
        Case.parse({"name": "case", **case})
    assert [problem.field for problem in refusal.value.problems] == [field]


def test_the_bench_keeps_state_between_turns_and_production_ignores_the_sandbox(
    sandbox, spec, mock, shop
):
    spec["sandbox"]["setup"] = PENDING
    spec["tools"] = [tool | {"url": shop.origin} for tool in TOOLS]
    shop.answer("real")

    async def say(state, text, **options):
        async with LocalEnvironment.at(mock.url) as environment:
            parsed = Spec.parse(SPEC | spec)
            return await take_turn(parsed, state, text, environment, variables={}, **options)

    _, cancelled = asyncio.run(say(State(), "Cancel 17.", real_tools=False, sandbox_run="one"))
    stored = State.model_validate_json(cancelled.model_dump_json())
    after, _ = asyncio.run(say(stored, "Where is 17?", real_tools=False, sandbox_run="two"))
    assert (after.output, after.sandbox.state) == ('{"status":"cancelled"}', ONLY_17)
    assert (after.warnings, sandbox.shops, shop.requests) == ([], {}, [])

    sandbox.requests.clear()
    real, _ = asyncio.run(say(State(), "Where is 17?", real_tools=True))
    assert (real.output, real.sandbox, sandbox.requests) == ("real", None, [])
