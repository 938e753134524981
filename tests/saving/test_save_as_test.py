import pytest

from runs.models import Transcript
from tests.support.mock import Raw, Say
from tests.support.shop import LEADS, answer, calls, guard, say, serve, tools, try_to_say
from tests.support.team import errors

ANSWERED = {"final_action": "answered", "guards": [], "decisions": ["accept"]}
NO_OTHERS = {"other_external_calls": "none"}


def preview(team, run, **body):
    return team.ok("POST", f"runs/{run}/save-as-test?dry_run=true", body)


def save(team, run, **body):
    response = team.post(f"runs/{run}/save-as-test", json=body)
    assert response.status_code == 201, response.text
    return response.json()


def stored(shown):
    return {each["field"]: each["origin"] for each in shown["stored_text"]}


@pytest.mark.parametrize("approvals", [{}, {"refund": "user"}, {"refund": "operator"}])
def test_a_wrong_refund_becomes_a_case_that_fails_until_the_prompt_is_fixed(
    team, mock, shop, approvals
):
    def model(request):
        prompt, *_, last = (message["content"] for message in request.body["messages"])
        if last == "I want my money back":
            return "Which order?"
        if last == "17":
            return calls("lookup", order_id="17")
        if "delivered" in last and "Never" not in prompt:
            return calls("refund", order_id="17", amount=40)
        return "That is all."

    mock.answer(model)
    shop.answer({"status": "delivered"}, {"refunded": True})
    spec = {"tools": tools(shop), "approvals": approvals}
    serve(team, **spec)
    wrong = say(team, "17", after=say(team, "I want my money back"))
    wrong = answer(team, wrong, approve=True) if approvals else wrong

    path = f"runs/{wrong['run']}/save-as-test"
    assert (
        "what should have happened" in errors(team.post(path, json={"went_wrong": True}))["expect"]
    )
    case = save(team, wrong["run"], went_wrong=True, expect={"tool:refund": "not_called"})
    assert "called refund, which it was not to call" in team.run(case)["reason"]
    team.assistant(prompt="Never refund what has arrived.", **spec)
    assert team.run(case)["status"] == "passed"
    assert [request.path for request in shop.requests] == ["/lookup", "/refund"]


def test_a_case_carries_all_that_happened_but_the_wording(team, mock, shop):
    serve(team, prompt="For {{SHOP}}.", tools=tools(shop), approvals={"refund": "user"}, **LEADS)

    def script(words):
        mock.answer(
            *(calls("lookup", order_id="17"), f"It is lost, {words}."),
            calls("refund", order_id="17", amount=40, note=words, kind="in full"),
            *(calls("show_form"), calls("save_leads", email="a@example.com", wish=words), words),
        )

    script("alas")
    picture = [
        {"type": "text", "text": "Where is order #17?"},
        {"type": "image", "file_uri": "data:image/png;base64,AAAA"},
    ]
    first = say(team, picture, variables={"SHOP": "Acme"})
    card = say(team, "Refund it, and write to a@example.com.", after=first)
    last = answer(team, answer(team, card, approve=True), inputs={"phone": "555 0100"})

    shown = preview(team, last["run"])
    result = {"status": "lost", "total": 40}
    assert shown["case"] == {
        "name": "Refund it, and write to a@example.com.",
        "transcript": [
            {
                "content": picture,
                "expect": ANSWERED | NO_OTHERS | {"tool:lookup": {"order_id": "17"}},
            },
            {
                "text": "Refund it, and write to a@example.com.",
                "expect": {
                    **ANSWERED,
                    **NO_OTHERS,
                    "tool:refund": {"order_id": "17", "amount": 40, "kind": "in full"},
                    "tool:show_form": "called",
                    "tool:save_leads": "called",
                    "leads.email": {"equals": "a@example.com"},
                    "leads.wish": "present",
                    "leads.phone": "present",
                },
            },
        ],
        "variables": {"SHOP": "Acme"},
        "stubs": {"lookup": result, "refund": result},
        "inputs": {"phone": "555 0100"},
        "approve": {"refund": True},
    }
    assert next(iter(shown)) == "stored_text"
    assert stored(shown).keys() >= {
        *("transcript.0.content", "transcript.1.text", "transcript.1.expect.leads.email"),
        *("variables.SHOP", "inputs.phone", "stubs.lookup"),
    }
    assert (shown["offline"], shown["warnings"], shown["problems"]) == (False, [], [])
    assert shown["model_calls"] == [{"role": "assistant", "provider": "main", "model": "mock"}]
    assert team.all("assistants/bot/test-cases") == []

    script("in quite other words")
    run = team.run(save(team, last["run"]))
    assert run["status"] == "passed", run["reason"]
    assert len(shop.requests) == 2
    assert save(team, last["run"])["name"].endswith(" (2)")


def test_results_that_differ_are_given_again_in_order_and_a_declined_card_stays_so(
    team, mock, shop
):
    serve(team, tools=tools(shop), approvals={"refund": "user"})
    shop.answer(Raw(503, "Busy"), {"status": "lost"}, {"status": "sent"})
    steps = [*(calls("lookup", order_id=n) for n in ("17", "17", "18")), calls("refund"), "Done."]
    mock.answer(*steps, *steps)
    live = answer(team, say(team, "Orders 17 and 18?"), approve=False)
    told = mock.requests[-1].body["messages"]

    case = save(team, live["run"])
    assert (case["approve"], case["expect"]["tool:refund"]) == ({"refund": False}, "not_called")
    assert team.run(case)["status"] == "passed"
    again = mock.requests[-1].body["messages"]
    assert [message["content"] for message in again] == [message["content"] for message in told]


def test_a_failed_turn_is_saved_only_as_a_bug_and_is_left_out_of_later_ones(team, mock):
    serve(team)
    mock.answer("Hi", Raw(500), "Bye")
    first = say(team, "One")
    failed = try_to_say(team, "Two", after=first).headers["X-Run-Id"]
    last = say(team, "Three", after=first)
    say(team, "Four", after=first)

    assert "cannot be saved" in errors(team.post(f"runs/{failed}/save-as-test"), 409)[None]
    bug = save(team, failed, went_wrong=True, expect={"final_action": "answered"})
    assert [(each["text"], each.get("expect")) for each in bug["transcript"]] == [
        ("One", None),
        ("Two", {"final_action": "answered"}),
    ]
    shown = preview(team, last["run"])
    assert [each["text"] for each in shown["case"]["transcript"]] == ["One", "Three"]
    assert shown["warnings"] == ["Left out: 1 earlier turn that failed."]
    alone = preview(team, last["run"], with_history=False)
    assert alone["case"] == {"name": "Three", "content": "Three", "expect": ANSWERED}
    assert "may have depended" in alone["warnings"][0]
    assert preview(team, first["run"], with_history=False)["warnings"] == []


def test_a_reply_that_a_guard_rejected_is_met_again_with_no_provider(team, mock, shop):
    spec = {"tools": tools(shop), "guards": {"output": [guard("guarantee", "regenerate")]}}
    serve(team, **spec)
    mock.answer(calls("lookup", order_id="17"), "I guarantee it.", "It is on its way.")
    run = say(team, "Will 17 come?")["run"]
    shown = preview(team, run)
    assert shown["case"]["replies"] == ["I guarantee it.", "It is on its way."]
    assert shown["case"]["expect"] == {
        "final_action": "answered",
        "guards": [{"name": "no_guarantee", "action": "regenerate"}],
        "decisions": ["regenerate", "accept"],
    }
    assert stored(shown) == {
        "content": "production",
        "replies.0": "model",
        "replies.1": "model",
    }
    assert shown["offline"] and "No tool runs" in shown["warnings"][0]

    case = save(team, run)
    team.ok("PATCH", "providers/main", {"base_url": shop.url})
    shop.answer(Raw(0))
    assert team.run(case)["status"] == "passed"
    assert len(shop.requests) == 1  # The lookup, in production.
    toothless = guard("warranty", "regenerate") | {"name": "no_guarantee"}
    team.assistant(**spec | {"guards": {"output": [toothless]}})
    assert team.run(case)["status"] == "failed"
    team.assistant(tools=tools(shop))
    assert team.run(case)["status"] == "errored"
    assert team.read(f"test-cases/{case['id']}")["last_run_status"] == "failed"


def test_a_conversation_that_was_blocked_throughout_fails_if_a_message_gets_through(team, mock):
    serve(team, guards={"input": [guard("idiot", "block")]})
    last = say(team, "idiot again", after=say(team, "idiot"))
    case = save(team, last["run"])
    assert case["replies"] == []
    assert team.run(case)["status"] == "passed"
    team.assistant(guards={"input": [guard("again", "block") | {"name": "no_idiot"}]})
    assert "got through" in team.run(case)["reason"]
    assert mock.requests == []


def test_any_turn_of_a_test_can_be_saved_and_the_simulated_words_are_pointed_out(team, mock):
    mock.answer("Hi", '{"message": "Thanks", "state": "done"}', "Welcome")
    history = [{"text": "Before"}, {"role": "assistant", "text": "Given"}, {"text": "Now"}]
    run = team.play(transcript=history, simulated_scenario="Be kind.")["id"]
    shown = preview(team, run)
    asked = [{"text": text, "expect": ANSWERED} for text in ("Now", "Thanks")]
    assert shown["case"] == {"name": "Thanks", "transcript": [*history[:2], *asked]}
    assert stored(shown) == {"transcript.3.text": "model"}
    assert preview(team, run, turn=2)["case"]["transcript"] == [*history[:2], asked[0]]
    for turn in (0, 1, 4):
        assert "turn" in errors(team.post(f"runs/{run}/save-as-test", json={"turn": turn}))
    assert team.run(save(team, run, name="kind"))["status"] == "passed"


def test_the_history_that_an_openai_client_sent_is_given_as_history(team):
    serve(team)
    said = [("system", "Be brief."), ("user", "One"), ("assistant", "Hi"), ("user", "Two")]
    messages = [{"role": role, "content": text} for role, text in said]
    run = team.ok("POST", "chat/completions", {"model": "bot", "messages": messages})["run"]
    shown = preview(team, run)
    assert [each["text"] for each in shown["case"]["transcript"]] == ["One", "Hi", "Two"]
    assert stored(shown)["transcript.1.text"] == "model"
    assert "system or tool messages" in shown["warnings"][0]
    assert team.run(save(team, run))["status"] == "passed"


def test_the_preview_says_what_the_turn_ran_on(team):
    team.assistant(prompt="Abandoned.")
    abandoned = say(team, version="draft")
    serve(team, prompt="First.")
    first = say(team)
    serve(team, prompt="Second.")
    team.assistant(prompt="Third.")
    runs = [abandoned, first, say(team), say(team, version="draft")]
    shown = [preview(team, each["run"]) for each in runs]
    assert [each["played_on"] for each in shown] == [
        *("older_draft", "older_version", "published", "draft")
    ]
    assert "not published yet" in shown[3]["notes"][1]


def test_what_the_user_takes_out_is_not_stored(team, mock, shop):
    serve(team, tools=tools(shop))
    mock.answer(calls("lookup", order_id="17"), "Lost.")
    run = say(team, "I am Ann, with order 17")["run"]
    edited = preview(team, run)["case"] | {"content": "Order 17"}
    del edited["stubs"], edited["name"]
    case = save(team, run, case=edited)
    assert (case["name"], case["content"], case["stubs"]) == ("Order 17", "Order 17", {})
    path = f"runs/{run}/save-as-test"
    assert "case.contnt" in errors(team.post(path, json={"case": {"contnt": "Hi"}}))
    assert "name" in errors(team.post(path, json={"name": "Order 17"}))
    assert "expect.tool" in errors(team.post(path, json={"expect": {"tool": "x"}}))


def test_saving_takes_an_editor_who_may_read_the_run(team, outsider):
    serve(team)
    path = f"runs/{say(team)['run']}/save-as-test"
    callers = [outsider, *(team.with_scopes(each) for each in ("invoke", "read", "write"))]
    assert [caller.post(path).status_code for caller in callers] == [404, 403, 403, 404]
    assert team.all("assistants/bot/test-cases") == []


def test_an_earlier_turn_whose_log_has_expired_is_given_as_history(team):
    serve(team)
    first = say(team, "One")
    last = say(team, "Two", after=first)
    Transcript.objects.of(team.workspace).filter(id=first["run"]).update(log=None)
    assert "expired" in errors(team.post(f"runs/{first['run']}/save-as-test"), 409)[None]
    assert preview(team, last["run"])["case"]["transcript"] == [
        {"text": "One"},
        {"role": "assistant", "text": "OK"},
        {"text": "Two", "expect": ANSWERED},
    ]


@pytest.mark.parametrize("report", [{}, {"tool_calls_made": []}])
def test_an_agents_turn_expects_no_other_calls_only_if_it_reported_its_calls(team, mock, report):
    mock.answer(Say("Hi", extra=report))
    case = save(team, team.play({"agent": {"url": mock.url}})["id"])
    assert ("other_external_calls" in str(case)) == bool(report)
    assert team.run(case)["status"] == "passed"
