"""The Spec's evaluations run on a share of traces, and the wallet pays for them once."""

import json
import threading
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from runs import counters
from runs.models import Run
from tests.support.mock import Raw, Say
from tests.support.processes import eventually
from tests.support.team import errors
from tests.support.traced import chat, export, root_span, run_of, said, traced, turn
from traces import evaluating, storing
from traces.models import Trace
from traces.sampling import is_in_share

SETTINGS = "assistants/bot/trace-settings"
JUDGE = {"type": "judge", "rubric": "It is polite."}
POLITE = {"type": "contains", "value": "please", "name": "polite"}
GOOD = json.dumps({"reason": "It is.", "score": 1})
# The mock reports 10 tokens in and 5 out, and the trace's own call costs 0.000021 USD.
JUDGE_COST = Decimal("0.00002")


@pytest.fixture(autouse=True)
def without_waiting(monkeypatch):
    monkeypatch.setattr(storing, "SILENCE_AFTER_ROOT", timedelta(0))
    monkeypatch.setattr(storing, "SILENCE_WITHOUT_ROOT", timedelta(0))
    monkeypatch.setattr(evaluating, "_POLL_SECONDS", 0.05)


@pytest.fixture
def judged(team, mock):
    team.ok("PATCH", "providers/main", {"prices": {"mock": {"input": 1, "output": 2}}})
    team.ok("POST", "wallet/credit", {"amount": 5})
    team.assistant(evaluations=[JUDGE])
    team.ok("PATCH", SETTINGS, {"evaluation_share": 1})
    mock.answer(GOOD)


def spent(team):
    wallet = team.read("wallet")
    assert Decimal(wallet["reserved"]) == 0
    assert sum(Decimal(e["amount"]) for e in team.all("wallet/ledger")) == Decimal(
        wallet["balance"]
    )
    return 5 - Decimal(wallet["balance"])


def held_judge(mock):
    """The judge answers only once the returned event is set."""
    go_on = threading.Event()
    mock.answer(lambda _: go_on.wait(60) and GOOD)
    return go_on


def test_no_trace_is_evaluated_until_a_share_is_set_and_then_those_that_their_ids_choose(team):
    team.assistant(evaluations=[POLITE])
    assert team.read(SETTINGS) == {"evaluation_share": 0}
    assert traced(team, turn())["evaluations"] == []
    assert "evaluation_share" in errors(team.patch(SETTINGS, json={"evaluation_share": 25}))
    assert team.ok("PATCH", SETTINGS, {"evaluation_share": 0.5}) == team.ok("PATCH", SETTINGS, {})
    assert "trace_share.changed" in [each["action"] for each in team.all("audit-log")]

    turns = [turn(reply="No.") for _ in range(30)]
    export(team, [span for each in turns for span in each])
    eventually(lambda: not team.all("runs", status="running"))
    chosen = {each[0]["traceId"] for each in turns if is_in_share(each[0]["traceId"], 0.5)}
    failed = team.all("assistants/bot/traces", status="failed")
    assert {each["trace_id"] for each in failed} == chosen
    assert len(team.all("runs", source="trace", failed_evaluation="polite")) == len(chosen)
    assert not any(each["sampled"] for each in team.all("assistants/bot/traces", status="passed"))


@pytest.mark.parametrize("share", [0, 0.01, 0.25, 1])
def test_the_share_holds_even_for_ids_that_count_up(share):
    chosen = sum(is_in_share(f"{number:032x}", share) for number in range(10_000))
    assert chosen == pytest.approx(10_000 * share, rel=0.2 * (share < 1))


def test_the_published_version_s_evaluations_apply_once_there_is_one(team):
    team.assistant(evaluations=[POLITE])
    team.publish()
    team.assistant(evaluations=[POLITE | {"name": "unpublished"}])
    team.ok("PATCH", SETTINGS, {"evaluation_share": 1})
    run = traced(team, turn(reply="Yes, please."))
    assert (run["status"], run["checks_nothing"], run["version"]["number"]) == ("passed", False, 1)
    assert [each["name"] for each in run["evaluations"]] == ["polite"]


def test_the_wallet_pays_for_the_judge_once_and_again_only_if_more_is_said(team, mock, judged):
    call, root = turn()
    run = traced(team, [call])
    assert (run["status"], spent(team)) == ("passed", JUDGE_COST)
    assert Decimal(run["usage"]["cost"]) == JUDGE_COST + Decimal("0.000021")
    assert traced(team, [call]) == run
    rooted = traced(team, [root])
    assert (rooted["status"], rooted["usage"], len(mock.requests)) == ("passed", run["usage"], 1)

    mock.answer(json.dumps({"reason": "It is rude.", "score": 0}))
    later = traced(team, [chat(root, [said("user", "Hello")], said("assistant", "Go away."))])
    assert (later["status"], spent(team)) == ("failed", 2 * JUDGE_COST)
    assert "Go away." in mock.requests[-1].said
    assert Decimal(later["usage"]["by_role"]["judge"]["cost"]) == 2 * JUDGE_COST


@pytest.mark.parametrize("says_more", [False, True])
def test_spans_that_arrive_while_the_judge_reads_are_not_lost(team, mock, judged, says_more):
    go_on, (call, root) = held_judge(mock), turn()
    export(team, [call])
    eventually(lambda: mock.requests)
    more = chat(root, [said("user", "Hello")], said("assistant", "Bye."))
    export(team, [root, more] if says_more else [root])
    go_on.set()
    run = run_of(team, [call])
    assert (run["status"], run["output"]) == ("passed", "Bye." if says_more else "Hi")
    assert (len(mock.requests), spent(team)) == (1 + says_more, (1 + says_more) * JUDGE_COST)


def test_what_keeps_a_check_from_running_is_an_error_that_says_why(team, mock, judged):
    silent = traced(team, [chat(root_span())])
    assert silent["status"] == "errored"
    assert "CAPTURE_MESSAGE_CONTENT" in silent["reason"]

    call = {"type": "tool_call", "id": "c", "name": "refund", "arguments": {}}
    asking = {"role": "assistant", "parts": [call]}
    half = traced(team, [chat(root_span(), [said("user", "Hello")], asking)])
    assert half["status"] == "errored"
    assert "asked for refund" in half["reason"].replace('"', "")

    mock.answer(Raw(401, b"{}"))
    refused = traced(team, turn())
    assert (refused["status"], refused["ending"]) == ("errored", "completed")
    assert "judge has no verdict" in refused["reason"]

    mock.requests.clear()
    team.ok("POST", "wallet/debit", {"amount": 5})
    unpaid = traced(team, turn())
    assert (unpaid["status"], unpaid["output"], mock.requests) == ("errored", "Hi", [])
    assert "wallet cannot cover" in unpaid["reason"]


def test_evaluations_whose_worker_died_free_their_money_and_run_again(
    team, mock, judged, monkeypatch
):
    async def die(*_):
        pass

    spans = turn()
    with monkeypatch.context() as patch:
        patch.setattr(evaluating, "_store", die)
        export(team, spans)
        eventually(lambda: mock.requests)
        runs, past = Run.objects.of(team.workspace), timezone.now() - timedelta(seconds=1)

        def is_taken_back():
            runs.exclude(lease_until=None).update(lease_until=past)
            return runs.get().status == "errored"

        eventually(is_taken_back)
    assert spent(team) == 0
    Trace.objects.of(team.workspace).update(evaluate_at=past)
    eventually(lambda: run_of(team, spans)["status"] == "passed")
    assert spent(team) == JUDGE_COST


def test_deleting_the_assistant_meanwhile_frees_the_money_and_still_pays(team, mock, judged):
    go_on = held_judge(mock)
    export(team, turn())
    eventually(lambda: mock.requests)
    team.ok("DELETE", "assistants/bot")
    go_on.set()
    eventually(lambda: len(team.all("wallet/ledger")) == 2)
    assert spent(team) == JUDGE_COST


def test_evaluations_leave_half_of_a_provider_s_slots_to_tests(team, mock, judged):
    team.ok("PATCH", "providers/main", {"max_concurrency": 2})
    team.assistant("other")
    go_on = threading.Event()
    mock.answer(lambda request: Say("OK") if request.said == "Test" else go_on.wait(60) and GOOD)
    export(team, turn() + turn() + turn())
    eventually(lambda: mock.requests)
    assert team.run(team.case("other", content="Test"))["status"] == "passed"
    assert len(mock.requests) == 2
    go_on.set()
    eventually(lambda: len(team.all("assistants/bot/traces", status="passed")) == 3)


def test_a_trace_that_nothing_checked_is_neither_found_nor_counted_as_passed(team, monkeypatch):
    counted = []
    monkeypatch.setattr(counters, "count", lambda *what: counted.append(what))
    team.assistant(evaluations=[POLITE])
    unchecked = traced(team, turn())
    eventually(lambda: ("runs", "unchecked", 1) in counted)
    team.ok("PATCH", SETTINGS, {"evaluation_share": 1})
    passed = traced(team, turn(reply="Yes, please."))

    for status, run in (("unchecked", unchecked), ("passed", passed)):
        assert [each["id"] for each in team.all("runs", status=status)] == [run["id"]]
        [trace] = team.all("assistants/bot/traces", status=status)
        assert trace["run"] == run["id"]
