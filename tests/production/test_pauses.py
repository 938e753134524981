import csv
import io
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
from django.utils import timezone

from runs.models import Exchange, Run
from tests.support.books import settled_balance
from tests.support.mock import Raw, Say
from tests.support.shop import (
    LEADS,
    answer,
    calls,
    heard,
    refusal,
    say,
    serve,
    tools,
    try_to_answer,
    try_to_say,
)
from tests.support.team import errors

REFUND = calls("refund", order_id="17")


@pytest.fixture
def card(team, mock, shop):
    """A turn that waits for its user's approval."""
    serve(team, tools=tools(shop), approvals={"refund": "user"})
    mock.answer(REFUND, "Done.")
    return say(team)


def test_a_card_holds_the_call_back_and_is_answered_once(team, shop, card):
    assert (card["content"], card["pending"]["arguments"]) == (None, {"order_id": "17"})
    conversation = team.read(f"conversations/{card['conversation_id']}")
    assert (conversation["status"], conversation["pending"]) == ("waiting", card["pending"])
    assert refusal(try_to_say(team, after=card)) == (409, "answer_needed")
    assert "approve" in errors(try_to_answer(team, card, result="yes"))
    assert (shop.requests, team.all("approvals")) == ([], [])

    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: try_to_answer(team, card, approve=True), range(4)))
    assert sorted(each.status_code for each in answers) == [200, 409, 409, 409]
    assert [request.body for request in shop.requests] == [{"order_id": "17"}]
    [run] = team.all("runs")
    assert (run["id"], run["status"], run["output"]) == (card["run"], "passed", "Done.")


def test_an_answer_with_an_idempotency_key_can_be_repeated(team, shop, card):
    first, second = (
        try_to_answer(team, card, {"Idempotency-Key": "a"}, approve=True) for _ in "12"
    )
    assert first.json() == second.json()
    assert (first.json()["content"], len(shop.requests)) == ("Done.", 1)


def test_a_turn_that_fails_after_its_pause_leaves_no_trace_in_the_conversation(team, mock, card):
    mock.answer(Raw(500), "Hi")
    assert refusal(try_to_answer(team, card, approve=True)) == (502, "turn_failed")
    say(team, "Again", after=card)
    assert heard(mock) == ["Again"]


def test_a_pause_that_nobody_answers_expires(team, shop, card):
    Exchange.objects.of(team.workspace).update(open_until=timezone.now())
    assert refusal(try_to_answer(team, card, approve=True)) == (409, "not_pending")
    conversation = team.read(f"conversations/{card['conversation_id']}")
    assert (conversation["status"], conversation["pending"]) == ("idle", None)
    assert conversation["turns"][0]["error"]["code"] == "unanswered"
    assert team.read(f"runs/{card['run']}")["status"] == "failed"
    assert (say(team, after=card)["content"], shop.requests) == ("Done.", [])


def test_an_operators_card_is_listed_and_needs_an_editor(team, mock, shop, outsider):
    serve(team, tools=tools(shop), approvals={"refund": "operator"})
    mock.answer(REFUND, "Declined.")
    caller = team.with_scopes("invoke")
    card = say(caller)
    [listed] = team.all("approvals")
    assert (listed["assistant"], listed["pending"]) == ("bot", card["pending"])
    assert outsider.all("approvals") == []
    assert try_to_answer(caller, card, approve=True).status_code == 403
    assert try_to_answer(outsider, card, approve=True).status_code == 404

    answer(team.with_scopes("write"), listed, approve=False)
    assert (team.all("approvals"), shop.requests) == ([], [])
    assert (
        caller.read(f"conversations/{card['conversation_id']}")["turns"][0]["reply"] == "Declined."
    )


def test_a_paused_turn_holds_no_lease_and_no_money_and_keeps_its_version(team, mock):
    team.ok("PATCH", "providers/main", {"prices": {"mock": {"input": 0, "output": 1000}}})
    team.ok("POST", "wallet/credit", {"amount": "2"})
    serve(team, prompt="First.", tools=[{"id": "locate"}])
    mock.answer(calls("locate"), "You are in Oslo.")
    paused = say(team)
    assert paused["pending"]["type"] == "tool"
    assert team.read("wallet") == {"balance": "1.995", "reserved": "0.00"}
    assert Run.objects.of(team.workspace).get().lease_until is None

    serve(team, prompt="Second.")
    assert answer(team, paused, result={"city": "Oslo"})["usage"]["cost"] == "0.01"
    assert heard(mock)[-1] == '{"city":"Oslo"}'
    assert mock.requests[-1].body["messages"][0]["content"] == "First."
    assert settled_balance(team, "2") == Decimal("1.99")


def test_a_form_fills_a_record_that_is_stored_once_listed_and_exported(team, mock, outsider):
    serve(team, **LEADS)
    formula = '=HYPERLINK("http://example.com")'
    steps = [("save_leads", {"email": "a@example.com"}), ("show_form", {})]
    mock.answer(Say(tool_calls=[*steps, ("save_leads", {"wish": formula})]), "Saved.")
    form = say(team)
    assert form["pending"]["inputs"] == [{"name": "phone", "label": "Phone", "required": True}]
    assert "inputs.phone" in errors(try_to_answer(team, form, inputs={}))
    answer(team, form, inputs={"phone": "+47 555"})
    assert "+47" not in str(heard(mock))
    mock.answer(calls("save_leads", email="test@example.com"), "Saved.")
    team.run(team.case())

    records = team.all("assistants/bot/records", collection="leads")
    fields = [{"wish": formula, "phone": "+47 555"}, {"email": "a@example.com"}]
    assert [(each["fields"], each["run"]) for each in records] == [(f, form["run"]) for f in fields]
    assert team.all("assistants/bot/records", collection="other") == []
    assert team.read("assistants/bot/records/export", **{"as": "json"}) == records[::-1]
    exported = team.get("assistants/bot/records/export").content.decode("utf-8-sig")
    assert [row[:4] for row in csv.reader(io.StringIO(exported))] == [
        ["email", "wish", "phone", "record.id"],
        ["a@example.com", "", "", records[1]["id"]],
        ["", f"'{formula}", "'+47 555", records[0]["id"]],
    ]
    assert outsider.delete(f"records/{records[0]['id']}").status_code == 404
    team.ok("DELETE", f"records/{records[0]['id']}")
    assert team.all("assistants/bot/records") == records[1:]


def test_a_key_that_cannot_invoke_does_not_answer_for_the_user(team, shop, card):
    assert try_to_answer(team.with_scopes("write"), card, approve=True).status_code == 403
    assert shop.requests == []
    assert answer(team.with_scopes("invoke"), card, approve=True)["content"] == "Done."
