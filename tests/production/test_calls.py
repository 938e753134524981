import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from assistants.models import Provider
from runs.queue.rate_limits import book_call
from tests.support.books import settled_balance
from tests.support.mock import Mock, Raw, Say
from tests.support.processes import eventually
from tests.support.shop import calls, guard, heard, refusal, say, serve, try_to_say
from tests.support.team import errors

JUDGE = {"evaluations": [{"type": "judge", "rubric": "Polite."}]}


def under_a_wallet(team, amount, budget=None):
    """With the mock's usage, a call costs 0.005 USD."""
    team.ok("PATCH", "providers/main", {"prices": {"mock": {"input": 0, "output": 1000}}})
    team.ok("PATCH", "assistants/bot", {"run_budget": budget})
    team.ok("POST", "wallet/credit", {"amount": amount})


def test_the_published_version_answers_and_the_turn_is_a_run(team, mock):
    team.assistant(prompt="For {{SHOP}}.")
    assert refusal(try_to_say(team)) == (409, "not_published")
    team.publish()
    team.assistant(prompt="Unpublished.")
    assert "SHOP" in errors(try_to_say(team))["variables"]
    assert "content" in errors(try_to_say(team, " "))
    mock.answer("Hi", "Bye")
    first = say(team, "One", variables={"SHOP": "Acme"})
    second = say(team, "Two", after=first)

    assert (first["content"], first["pending"], first["usage"]["output_tokens"]) == ("Hi", None, 5)
    assert mock.requests[-1].body["messages"][0]["content"] == "For Acme."
    assert heard(mock) == ["One", "Hi", "Two"]
    assert [run["id"] for run in team.all("runs", source="api")] == [second["run"], first["run"]]
    run = team.read(f"runs/{second['run']}")
    assert (run["status"], run["output"], run["version"]["number"]) == ("passed", "Bye", 1)
    conversation = team.read(f"conversations/{first['conversation_id']}")
    assert (conversation["status"], conversation["version"]) == ("idle", "published")
    assert [turn["reply"] for turn in conversation["turns"]] == ["Hi", "Bye"]


def test_invoke_makes_production_calls_and_nothing_else(team, mock, outsider):
    serve(team, prompt="A trade secret.")
    caller, editor = team.with_scopes("invoke"), team.with_scopes("write")
    reply = say(caller)
    conversation = f"conversations/{reply['conversation_id']}"
    assert "trade secret" not in caller.get(conversation).raise_for_status().text
    assert outsider.get(conversation).status_code == 404
    for path in ("assistants/bot", "assistants/bot/records", "approvals", f"runs/{reply['run']}"):
        assert caller.get(path).status_code == 403
    for other in (editor, team.with_scopes("read", "test", "admin")):
        assert try_to_say(other).status_code == try_to_say(other, after=reply).status_code == 403

    assert try_to_say(caller, version="draft").status_code == 403
    draft = say(editor, after=say(editor, version="draft"))
    assert try_to_say(caller, after=draft).status_code == 404
    assert caller.get(f"conversations/{draft['conversation_id']}").status_code == 404
    assert len(mock.requests) == 3

    mock.answer(Raw(400, {"error": {"message": "Bad prompt: A trade secret."}}))
    assert "trade secret" in try_to_say(team).text
    assert (
        "trade secret" not in try_to_say(caller, after=reply).text + caller.get(conversation).text
    )


def test_a_failed_turn_or_one_with_no_reply_leaves_the_conversation_as_it_was(team, mock):
    serve(team, prompt="For {{SHOP}}.", max_steps=1)
    mock.answer("Hi", Raw(500), Say(""), calls("nothing"), "Bye")
    first = say(team, "One", variables={"SHOP": "Acme"})
    failures = [try_to_say(team, "Lost", after=first, variables={"SHOP": "No"}) for _ in range(3)]
    codes = ["turn_failed", "no_reply", "step_limit"]
    assert list(map(refusal, failures)) == [(502, code) for code in codes]
    say(team, "Two", after=first)
    assert heard(mock) == ["One", "Hi", "Two"]
    assert mock.requests[-1].body["messages"][0]["content"] == "For Acme."
    turns = team.read(f"conversations/{first['conversation_id']}")["turns"]
    assert [turn["error"]["code"] for turn in turns[1:4]] == codes
    assert team.read(f"runs/{failures[0].headers['X-Run-Id']}")["status"] == "errored"


def test_a_blocked_message_never_reaches_the_model(team, mock):
    serve(team, guards={"input": [guard("idiot", "block") | {"reply": "No."}]})
    blocked = say(team, "You idiot")
    assert (blocked["content"], blocked["final_action"]) == ("No.", "blocked")
    say(team, "Sorry", after=blocked)
    assert heard(mock) == ["Sorry"]


def test_one_idempotency_key_plays_one_turn(team, mock):
    serve(team)
    mock.answer(Say("Once", delay=0.3), "Twice")
    key = {"Idempotency-Key": "a"}
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: try_to_say(team, headers=key).json(), range(4)))
    assert replies == [try_to_say(team, headers=key).json()] * 4
    assert (replies[0]["content"], len(mock.requests), len(team.all("runs"))) == ("Once", 1, 1)
    assert refusal(try_to_say(team, "Another", headers=key)) == (409, "key_reused")


def test_a_conversation_takes_one_turn_at_a_time(team, mock):
    serve(team)
    first, release = say(team), threading.Event()
    mock.answer(lambda _: release.wait(30) and "Late")
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(say, team, after=first)
        eventually(lambda: len(mock.requests) == 2)
        assert refusal(try_to_say(team, after=first)) == (409, "busy")
        assert team.read(f"conversations/{first['conversation_id']}")["status"] == "running"
        release.set()
    assert slow.result()["content"] == "Late"


def test_a_version_is_not_served_by_a_provider_that_has_moved(team, mock):
    serve(team)
    with Mock() as elsewhere:
        team.ok("PATCH", "providers/main", {"base_url": elsewhere.url})
        assert refusal(try_to_say(team)) == (409, "provider_moved")
        assert elsewhere.requests == []
    team.ok("PATCH", "providers/main", {"base_url": mock.url})
    assert say(team)["content"] == "OK"


def test_an_attached_agent_is_refused_with_the_reason(team):
    serve(team, agent={"attached": True, "revision": "a"})
    assert refusal(try_to_say(team)) == (409, "attached_agent")


def test_evaluations_run_after_the_caller_has_its_reply_and_are_paid_for(team, mock):
    serve(team, **JUDGE)
    under_a_wallet(team, "5")
    release = threading.Event()
    mock.answer("Go away", lambda _: release.wait(30) and '{"reason": "Rude.", "score": 0}')
    reply = say(team)
    assert (reply["content"], reply["usage"]["cost"]) == ("Go away", "0.005")
    assert team.read(f"runs/{reply['run']}")["status"] == "running"
    assert team.read(f"conversations/{reply['conversation_id']}")["status"] == "idle"
    release.set()
    run = team.read(f"runs/{reply['run']}", wait=60)
    assert (run["status"], run["evaluations"][0]["outcome"]) == ("failed", "failed")
    assert settled_balance(team, "5") == Decimal("4.99")


@pytest.mark.parametrize(
    ("credit", "budget", "code", "made"),
    [
        ("0.5", "1", "wallet_empty", 0),
        ("0.012", None, "wallet_empty", 1),
        ("1", "0.001", "budget_below_step", 0),
        ("1", "0.012", "budget_ran_out", 1),
    ],
)
def test_a_turn_that_money_stops_says_which_limit_it_met(team, mock, credit, budget, code, made):
    serve(team, parameters={"max_tokens": 8})
    under_a_wallet(team, credit, budget)
    mock.answer(calls("nothing"))
    assert refusal(try_to_say(team)) == (402, code)
    assert len(mock.requests) == made
    assert team.all("runs")[0]["ending"] == "budget"
    assert settled_balance(team, credit) == Decimal(credit) - made * Decimal("0.005")


def test_turns_wait_for_the_money_that_others_hold(team, mock):
    serve(team, parameters={"max_tokens": 8})
    under_a_wallet(team, "1.5")
    mock.answer(Say("Hi", delay=0.05))
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: say(team)["content"], range(5))) == ["Hi"] * 5
    assert settled_balance(team, "1.5") == Decimal("1.475")


def test_a_baseline_check_in_the_spec_is_for_cases_and_errs_no_production_turn(team, mock):
    serve(team, evaluations=[{"type": "baseline"}, {"type": "contains", "value": "Hi"}])
    mock.answer("Hi")
    run = team.read(f"runs/{say(team)['run']}", wait=60)
    assert run["status"] == "passed"
    assert [each["type"] for each in run["evaluations"]] == ["contains"]


def test_version_0_is_refused_and_not_taken_for_the_published_one(team, mock):
    serve(team)
    assert "version" in errors(try_to_say(team, version=0))
    assert mock.requests == []


def test_a_turn_is_paid_for_though_its_assistant_is_deleted_meanwhile(team, mock):
    serve(team)
    under_a_wallet(team, "5")
    mock.answer(lambda _: team.ok("DELETE", "assistants/bot") or "Hi")
    assert try_to_say(team).status_code == 404
    assert team.read("wallet") == {"balance": "4.995", "reserved": "0.00"}


def test_a_call_does_not_join_a_line_of_over_five_minutes(team, mock):
    serve(team)
    team.ok("PATCH", "providers/main", {"requests_per_minute": 1})
    for _ in range(6):
        book_call(team.workspace.id, "main", 1)
    assert "Raise its requests_per_minute" in try_to_say(team).text
    assert mock.requests == []


def test_a_key_that_cannot_be_decrypted_stops_only_the_calls_that_need_it(team, mock):
    serve(team)
    team.provider(mock.url, name="other", api_key="sk-other-provider")
    providers = Provider.objects.of(team.workspace)
    providers.filter(name="other").update(sealed_key="under a lost key")
    assert say(team)["content"] == "OK"
    providers.update(sealed_key="under a lost key")
    refused = try_to_say(team)
    providers.update(sealed_key="")  # Key rotation, in other tests, reads every workspace's keys.
    assert "cannot be decrypted" in refused.text
    assert len(mock.requests) == 1
