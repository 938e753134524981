import json
import threading

import pytest

from tests.support.logs import statuses, steps, tool_calls
from tests.support.mock import Mock, Raw, Say

ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
AMOUNT = {"type": "object", "properties": {"amount": {"type": "number"}}, "required": ["amount"]}
LOOKUP = {"id": "lookup", "parameters": ORDER, "effects": "read"}
REFUND = {"id": "refund", "parameters": AMOUNT}


@pytest.fixture
def shop():
    with Mock() as running:
        yield running


def live(shop, **fields):
    return LOOKUP | {"url": f"{shop.origin}/orders", "case_runs": "live"} | fields


def calls_then_done(*calls):
    """A model that makes these calls after each user's message, and then replies."""
    return lambda request: (
        "Done." if request.body["messages"][-1]["role"] == "tool" else Say(tool_calls=calls)
    )


def lookups(*orders):
    return calls_then_done(*(("lookup", {"order": order}) for order in orders))


def results_sent(mock):
    return [m["content"] for m in mock.requests[-1].body["messages"] if m["role"] == "tool"]


def test_a_refund_is_made_with_the_right_amount_after_approval_and_not_without_it(player, mock):
    def model(request):
        amount = 400 if request.body["messages"][1]["content"] == "planted" else 40
        return calls_then_done(("refund", {"amount": amount}))(request)

    mock.answer(model)
    forty = {"expect": {"tool:refund": {"amount": 40}}}
    approved = {"approve": {"refund": True}}
    runs = player.play_all(
        {
            "approved": forty | approved,
            "declined": {"approve": {"refund": False}, "expect": {"tool:refund": "not_called"}},
            "not asked": forty,
            "planted": forty | approved | {"content": "planted"},
        },
        tools=[REFUND],
        approvals={"refund": "user"},
    )

    assert list(statuses(runs).values()) == ["passed", "passed", "failed", "failed"]
    assert tool_calls(runs["not asked"], "status", "mode") == [("declined", None)]
    assert "400, not 40" in runs["planted"]["reason"]


def test_an_unnamed_operators_card_is_approved_by_default_and_a_named_one_must_appear(player, mock):
    mock.answer(calls_then_done(("refund", {"amount": 1}), ("lookup", {})))
    runs = player.play_all(
        {"default": {}, "absent": {"approve": {"lookup": True}}},
        tools=[REFUND, LOOKUP],
        approvals={"refund": "operator", "lookup": "user"},
    )

    [card] = steps(runs["default"], "approval")
    assert (card["tool"], card["approved"], card["by_default"]) == ("refund", True, True)
    assert runs["absent"]["status"] == "failed"
    assert "card" in runs["absent"]["reason"]


def test_an_external_tool_marked_live_is_saved_but_never_called(player, mock, shop):
    run = player.play({"tools": [live(shop, effects="external")]})

    assert (run["status"], mock.requests, shop.requests) == ("errored", [], [])
    assert "tools.0.case_runs" in run["reason"]


def test_parallel_calls_are_in_flight_together_and_answered_in_order(player, mock, shop):
    together = threading.Barrier(3, timeout=20)

    def tool(request):
        together.wait()
        return request.body["order"]

    shop.answer(tool)
    mock.answer(lookups("a", "b", "c"))

    player.play({"tools": [live(shop)]})

    assert results_sent(mock) == ["a", "b", "c"]


def test_a_tools_failures_go_back_to_the_model_and_are_not_retried(player, mock, shop):
    answers = {
        "down": Raw(503, "Back soon"),
        "slow": Raw(delay=60),
        "moved": Raw(302, "", {"Location": f"{shop.origin}/elsewhere"}),
        "empty": Raw(204),
    }
    shop.answer(lambda request: answers[request.body["order"]])
    mock.answer(lookups(*answers))

    run = player.play({"tools": [live(shop, timeout_seconds=1)]})

    assert tool_calls(run, "status") == ["error", "error", "error", "ok"]
    assert json.loads(results_sent(mock)[0]) == {"error": "The tool answered HTTP 503. Back soon"}
    assert (run["output"], len(shop.requests)) == ("Done.", 4)


def test_a_missing_secret_errors_the_run_before_any_request(player, mock, shop):
    mock.answer(lookups("1"))

    run = player.play({"tools": [live(shop, headers={"X-Key": {"secret": "GONE"}})]})

    assert (run["status"], shop.requests) == ("errored", [])
    assert "GONE" in run["reason"]


def test_a_bad_call_is_refused_with_its_fault_and_uses_no_stub(player, mock):
    bad = [("lookop", {}), ("lookup", '{"order": "1'), ("lookup", "[1]"), ("lookup", {"order": 1})]
    mock.answer(calls_then_done(*bad, ("lookup", ""), ("lookup", {"order": "1"})))

    run = player.play({"tools": [LOOKUP]}, stub_rules={"lookup": [{"result": "first", "times": 1}]})

    assert tool_calls(run, "status") == ["refused"] * 5 + ["ok"]
    words = ['Did you mean \\"lookup\\"', "JSON object", "JSON object", "string", "order", "first"]
    assert all(word in sent for word, sent in zip(words, results_sent(mock), strict=True))


def test_stubs_answer_by_arguments_in_sequence_and_the_cases_come_first(player, mock):
    mock.answer(lookups("17", "17", "18"))
    rules = [
        {"when": {"order": "17"}, "error": "Timed out", "times": 1},
        {"when": {"order": "17"}, "result": {"status": "lost"}},
    ]
    runs = player.play_all(
        {
            "rules": {"stub_rules": {"lookup": rules}},
            "both": {"stub_rules": {"lookup": rules[:1]}, "stubs": {"lookup": {"error": "as is"}}},
            "shared": {},
        },
        tools=[LOOKUP],
        stub_rules={"lookup": [{"when": {"order": "18"}, "result": "shared"}]},
    )

    assert tool_calls(runs["rules"], "error", "result") == [
        ("Timed out", None),
        (None, {"status": "lost"}),
        (None, "shared"),
    ]
    assert tool_calls(runs["both"], "status", "result")[1:] == [("ok", {"error": "as is"})] * 2
    assert [bool(each) for each in tool_calls(runs["shared"], "warning")] == [True, True, False]
    assert (runs["rules"]["warnings"], len(runs["shared"]["warnings"])) == ([], 1)


def test_calls_that_share_an_id_each_get_their_own_result(player, mock):
    calls = [
        {"id": "same", "function": {"name": "lookup", "arguments": json.dumps({"order": order})}}
        for order in "12"
    ]
    twice = Raw(200, {"choices": [{"message": {"tool_calls": calls}}]})
    mock.answer(twice, twice, "Done.")
    rules = [{"when": {"order": order}, "result": f"order {order}"} for order in "12"]

    run = player.play({"tools": [LOOKUP]}, stub_rules={"lookup": rules})

    assert tool_calls(run, "result") == ["order 1", "order 2"] * 2
    asked, first, second = mock.requests[-1].body["messages"][2:5]
    ids = [call["id"] for call in asked["tool_calls"]]
    assert ids == [first["tool_call_id"], second["tool_call_id"]]
    assert len(set(ids)) == 2


def test_a_model_that_never_stops_calling_ends_in_step_limit(player, mock):
    mock.answer(Say(tool_calls=[("lookup", {"order": "1"})]))
    runs = player.play_all(
        {
            "plain": {},
            "expected": {"expect": {"ending": "step_limit"}},
        },
        tools=[LOOKUP],
    )

    assert statuses(runs) == {"plain": "failed", "expected": "passed"}
    assert (runs["plain"]["ending"], len(steps(runs["plain"], "model_call"))) == ("step_limit", 50)


def test_too_many_calls_at_once_error_the_run(player, mock):
    mock.answer(lookups(*map(str, range(129))))

    assert "over 128 tool calls" in player.play({"tools": [LOOKUP]})["reason"]


def test_a_forms_answer_fills_a_record_without_reaching_any_model(player, mock):
    save = ("save_leads", {"email": "a@example.com", "phone": "invented"})
    verdict = '{"reason": "Fine.", "score": 1}'
    act = calls_then_done(("show_form", {}), save)
    mock.answer(lambda request: act(request) if "tools" in request.body else verdict)
    fields = {
        "email": {"required": True},
        "phone": {"from_input": "phone", "required": True, "pattern": "^555"},
        "age": {"from_input": "age", "type": "integer"},
    }
    saved = {"expect": {"leads.phone": "present"}}
    runs = player.play_all(
        {
            "given": saved | {"inputs": {"phone": "555 0100", "age": 41, "city": "Oslo"}},
            "missing": saved | {"inputs": {"city": "Bergen"}},
            "wrong": saved | {"inputs": {"phone": "777 0100"}},
        },
        inputs={"phone": {"required": True}, "age": {}, "city": {}},
        collections={"leads": {"fields": fields}},
        evaluations=[{"type": "judge", "rubric": "Is polite."}],
    )

    assert statuses(runs) == {"given": "passed", "missing": "failed", "wrong": "failed"}
    record = {"email": "a@example.com", "phone": "555 0100", "age": 41}
    assert tool_calls(runs["given"], "record")[1] == {"collection": "leads", "fields": record}
    assert tool_calls(runs["missing"], "status") == ["declined", "refused"]
    assert "phone must match the pattern ^555" in runs["wrong"]["reason"]
    sent = json.dumps([request.body for request in mock.requests])
    assert (" 0100" in sent, "Bergen" in sent, "Oslo" in sent) == (False, False, True)


def test_a_refused_record_names_the_rule_that_it_broke(player, mock):
    fields = {
        "size": {"required": True, "enum": ["S", "M"]},
        "note": {"max_length": 3},
        "count": {"type": "integer", "min": 1, "max": 9},
    }
    attempts = {
        "size is required": {"size": " "},
        'one of ["S","M"]': {"size": "L"},
        "at most 3 characters": {"size": "S", "note": "long"},
        "at least 1": {"size": "S", "count": 0},
        "at most 9": {"size": "S", "count": 10},
        "type integer": {"size": "S", "count": True},
        'Did you mean "note"': {"size": "S", "notes": "x"},
    }
    accepted = {"size": "S", "count": 2.0, "note": None}
    mock.answer(
        calls_then_done(*(("save_orders", each) for each in [*attempts.values(), accepted]))
    )

    run = player.play({"collections": {"orders": {"fields": fields}}})

    *refusals, _ = tool_calls(run, "error")
    assert all(rule in refusal for rule, refusal in zip(attempts, refusals, strict=True))
    assert tool_calls(run, "record")[-1]["fields"] == {"size": "S", "count": 2}
