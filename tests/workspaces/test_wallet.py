import threading
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from itertools import pairwise

import pytest

from tests.support import shop
from tests.support.books import settled_balance
from tests.support.mock import Say
from tests.support.processes import eventually
from tests.support.team import errors

# With the mock's 10 tokens in and 5 out, a call costs 0.005 USD.
PRICES = {"mock": {"input": 0, "output": 1000}}


@pytest.fixture(autouse=True)
def bot(team):
    team.ok("PATCH", "providers/main", {"prices": PRICES})
    team.assistant(parameters={"max_tokens": 8})


def limit(team, credit=None, budget=None):
    team.ok("PATCH", "assistants/bot", {"run_budget": budget})
    if credit:
        team.ok("POST", "wallet/credit", {"amount": credit})


def test_there_is_no_limit_until_the_first_credit(team):
    assert team.read("wallet") == {"balance": None, "reserved": "0.00"}
    assert team.run(team.case())["usage"]["cost"] == "0.005"
    for _ in range(2):
        wallet = team.ok(
            "POST", "wallet/credit", {"amount": "2.5"}, headers={"Idempotency-Key": "a"}
        )
    assert wallet["balance"] == "2.50"
    assert "amount" in errors(team.post("wallet/credit", json={"amount": "-1"}))


def test_a_run_sets_one_dollar_aside_and_pays_for_its_judge_too(team, mock):
    limit(team, credit="1.50")
    release = threading.Event()
    mock.answer(lambda _: release.wait(30) and "Hi", '{"reason": "Fine.", "score": 1}')
    case = team.case(evaluations=[{"type": "judge", "rubric": "Polite."}])
    run = team.ok("POST", f"test-cases/{case['id']}/run")
    eventually(lambda: mock.requests)
    assert team.read("wallet") == {"balance": "1.50", "reserved": "1.00"}
    release.set()
    assert team.ended("runs", run)["status"] == "passed"
    assert settled_balance(team, "1.50") == Decimal("1.49")


def test_runs_wait_their_turn_while_others_hold_the_money(team):
    limit(team, credit="1.10")
    team.cases(*[{}] * 5)
    assert team.suite()["counts"]["passed"] == 5
    runs = team.all("runs")[::-1]
    assert all(a["finished_at"] <= b["started_at"] for a, b in pairwise(runs))


def test_the_three_ways_to_run_out_are_told_apart(team, mock):
    case = team.case(transcript=[{"text": "One"}, {"text": "Two"}, {"text": "Three"}])
    runs = []
    for settings in ({"budget": "0.001"}, {"budget": "0.015"}, {"credit": "0.005"}):
        limit(team, **settings)
        runs.append(team.run(case))
    assert {(run["status"], run["ending"]) for run in runs} == {("errored", "budget")}
    too_small, ran_out, empty = (run["reason"] for run in runs)
    assert "below" in too_small
    assert "ran out" in ran_out
    assert "Add credit; a higher run_budget will not help" in empty
    assert len(mock.requests) == 2


def test_a_model_without_a_price_is_an_error_under_a_wallet(team, mock):
    limit(team, credit="5")
    run = team.play({"model": "unpriced"})
    assert (run["status"], mock.requests) == ("errored", [])
    assert "price" in run["reason"]


def test_an_offline_case_needs_no_money(team):
    limit(team, credit="0.01")
    assert team.play(replies=["Hi"])["status"] == "passed"


def test_a_cancelled_run_pays_for_what_it_used(team, mock):
    limit(team, credit="5")
    mock.answer("First", Say("late", delay=60))
    team.case(transcript=[{"text": "One"}, {"text": "Two"}])
    suite = team.start_suite()
    eventually(lambda: len(mock.requests) == 2)
    team.ok("POST", f"suite-runs/{suite['id']}/cancel")
    assert settled_balance(team, "5") <= Decimal("4.995")
    assert team.read(f"runs/{team.all('runs')[0]['id']}")["turns"][0]["reply"] == "First"


def test_deleting_an_assistant_frees_what_its_runs_set_aside_and_pays_for_their_calls(team, mock):
    limit(team, credit="5")
    mock.answer(Say("late", delay=60))
    team.case()
    team.start_suite()
    eventually(lambda: mock.requests)
    team.ok("DELETE", "assistants/bot")
    assert team.read("wallet")["reserved"] == "0.00"
    eventually(lambda: team.read("wallet")["balance"] == "4.992")  # The cut-off call's estimate.


def test_a_first_credit_below_the_default_budget_pays_for_tests_and_calls(team):
    team.publish()
    limit(team, credit="0.10")
    assert team.run(team.case())["status"] == "passed"
    assert shop.say(team, "Hello")["content"] == "OK"
    assert settled_balance(team, "0.10") == Decimal("0.09")


def test_calls_without_max_tokens_never_take_the_wallet_below_zero(team, mock):
    def long_reply(request):
        written = min(300, request.body.get("max_tokens", 300))
        return Say("Hi", usage=(10, written), finish_reason="length" if written < 300 else "stop")

    team.assistant()
    team.publish()
    limit(team, credit="1")
    mock.answer(long_reply)
    with ThreadPoolExecutor(6) as pool:
        calls = pool.map(
            lambda _: team.post("assistants/bot/run", json={"content": "Hi"}), range(6)
        )
    assert sorted(answer.status_code for answer in calls) == [200] * 3 + [402] * 3
    assert settled_balance(team, "1") == 0


def test_an_owner_lowers_the_limit_at_most_to_zero(team):
    assert "no limit" in errors(team.post("wallet/debit", json={"amount": "1"}))["amount"]
    limit(team, credit="50")
    for _ in range(2):
        wallet = team.ok("POST", "wallet/debit", {"amount": "45"}, headers={"Idempotency-Key": "b"})
    assert wallet["balance"] == "5.00"
    assert "only 5.00" in errors(team.post("wallet/debit", json={"amount": "5.01"}))["amount"]
    assert team.with_scopes("write").post("wallet/debit", json={"amount": "1"}).status_code == 403
    team.ok("POST", "wallet/debit", {"amount": "5"})
    assert team.run(team.case())["ending"] == "budget"
    assert [entry["amount"] for entry in team.all("wallet/ledger")] == ["-5.00", "-45.00", "50.00"]


def test_an_empty_wallet_lets_a_card_be_declined_but_not_approved(team, mock):
    team.assistant(tools=shop.tools(mock), approvals={"refund": "operator"})
    team.publish()
    limit(team, credit="5")
    mock.answer(shop.calls("refund", order_id="17"))
    paused = shop.say(team, "I want a refund.")
    team.ok("POST", "wallet/debit", {"amount": team.read("wallet")["balance"]})
    conversation = f"conversations/{paused['conversation_id']}"
    for approve, status in ((True, "waiting"), (False, "idle")):
        answer = {"pending": paused["pending"]["id"], "approve": approve}
        assert team.post(f"{conversation}/answer", json=answer).status_code == 402
        assert team.read(conversation)["status"] == status
    run = team.read(f"runs/{paused['run']}")
    [call] = [step for step in run["turns"][0]["steps"] if step["type"] == "tool_call"]
    assert (call["status"], run["ending"], len(mock.requests)) == ("declined", "budget", 1)
    assert team.read("wallet") == {"balance": "0.00", "reserved": "0.00"}


def test_the_page_lowers_the_limit_and_shows_amounts_that_add_up(team, mock, visit):
    team.ok("PATCH", "providers/main", {"prices": {"mock": {"input": 0, "output": 2469}}})
    limit(team, credit="10")
    team.run(team.case())
    owner = visit(team)
    owner.post("/workspace/wallet", data={"amount": "4", "debit": "1"})
    page = owner.text("/workspace/wallet")
    assert f"Limit lowered by {team.owner.email} -$4.00" in page
    assert all(amount in page for amount in ("+$10.00", "-$0.012345", "$5.987655"))
    assert "wallet.debited" in owner.text("/workspace/audit")
