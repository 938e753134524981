import threading
from decimal import Decimal
from itertools import pairwise

import pytest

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
    for settings in ({"budget": "0.001"}, {"budget": "0.015"}, {"credit": "0.50"}):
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
