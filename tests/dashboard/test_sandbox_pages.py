"""The sandbox and agents of any JSON shape in forms, on the bench, in logs and in saved cases."""

import json

from tests.dashboard.test_bench import say
from tests.support.case_form import CaseForm
from tests.support.dashboard import check_page
from tests.support.forms import Form
from tests.support.sandbox import PENDING, TOOLS, cancel_then_look, shop_model

DRAFT = "/assistants/bot/draft"
CHANGED = {"orders": {"17": "cancelled"}}


def filled_in(form, typed):
    assert typed.keys() <= form.values.keys(), typed.keys() - form.values.keys()
    form.values |= {name: [text] for name, text in typed.items()}
    return form


def test_forms_set_up_a_sandbox_and_a_case_whose_log_shows_the_difference(
    team, mock, sandbox, visit, browse
):
    mock.answer(shop_model)
    team.assistant(tools=TOOLS)
    owner = visit(team)
    typed = {"sandbox.kind": "url", "sandbox.url": sandbox.origin, "sandbox.revision": "v3"}
    assert filled_in(Form(owner, f"{DRAFT}/sandbox"), typed).send().status_code == 302
    case = team.case(content="Cancel 17 and 18.")
    form = CaseForm(owner, owner.html(f"/test-cases/{case['id']}"))
    form.type({"setup": json.dumps(PENDING)})
    wanted = {"orders": {"17": "cancelled", "18": "pending"}}
    form.add_row("expect", kind="state", **{"state.json": json.dumps(wanted)})
    form.send()

    stored = team.read(f"test-cases/{case['id']}")
    assert (stored["setup"], stored["expect"]) == (PENDING, {"state": wanted})
    page = browse(team)
    page.goto(f"/runs/{team.run(stored)['id']}")
    text = page.inner_text("main")
    assert 'orders.18 is "cancelled", not "pending"' in text
    assert "Sandbox at v3" in text and "Final state" in text
    check_page(page)


def test_a_form_sets_up_an_agent_whose_session_lasts_through_a_bench_conversation(
    team, mock, visit
):
    team.assistant()
    owner, request = visit(team), {"text": "{{message}}", "session": "{{conversation_id}}"}
    typed = {"kind": "json", "url": mock.origin, "request": json.dumps(request), "reply": "a.b"}
    filled_in(Form(owner, f"{DRAFT}/agent"), {f"agent.{k}": v for k, v in typed.items()}).send()
    mock.answer({"a": {"b": "Hi"}})

    turn = say(owner, "One")
    say(owner, "Two", conversation=turn["conversation"])

    assert [each.body for each in mock.requests] == [
        {"text": text, "session": turn["conversation"]} for text in ("One", "Two")
    ]


def test_a_bench_conversation_in_the_sandbox_becomes_a_case_that_expects_its_state(
    team, mock, sandbox, visit
):
    mock.answer(shop_model)
    team.assistant(tools=TOOLS, sandbox={"url": sandbox.origin, "setup": PENDING})
    owner = visit(team)
    first = say(owner, "Cancel 17.")
    second = say(owner, "Where is 17?", conversation=first["conversation"])
    assert team.read(f"runs/{second['run']}")["output"] == '{"status":"cancelled"}'
    assert sandbox.shops == {}

    case = team.ok("POST", f"runs/{second['run']}/save-as-test", {})

    assert case["expect"] == {"state": CHANGED} and not case.get("stubs")
    assert team.run(case)["status"] == "passed"


def test_a_saved_test_run_keeps_its_setup_and_a_turn_saved_alone_gets_stubs(team, mock, sandbox):
    mock.answer(shop_model)
    run = team.play({"tools": TOOLS, "sandbox": {"url": sandbox.origin}}, **cancel_then_look())

    def proposed(**body):
        return team.ok("POST", f"runs/{run['id']}/save-as-test?dry_run=true", body)["case"]

    whole, first, alone = proposed(), proposed(turn=1), proposed(with_history=False)

    assert (whole["setup"], whole["expect"]) == (PENDING, {"state": CHANGED})
    assert first["setup"] == PENDING and "state" not in first["expect"]
    assert alone["stubs"] == {"lookup_order": {"status": "cancelled"}} and "setup" not in alone


def test_a_saved_stub_leaves_the_tools_other_calls_to_the_sandbox(team, mock, sandbox):
    mock.answer(shop_model)
    run = team.play(
        {"tools": TOOLS, "sandbox": {"url": sandbox.origin}},
        setup=PENDING,
        transcript=[{"text": "Cancel 17."}] * 2,
        stub_rules={"cancel_order": [{"result": "Busy", "times": 1}]},
    )

    case = team.ok("POST", f"runs/{run['id']}/save-as-test", {})

    assert case["expect"] == {"state": CHANGED}
    assert team.run(case)["status"] == "passed"
