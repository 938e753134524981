"""Each cause records its event once, with what a receiver needs."""

from unittest.mock import patch

import pytest

from tests.support import shop as store
from tests.support.mock import Raw, Say
from tests.support.team import SPEC

WANTS_YES = {"evaluations": [{"type": "contains", "value": "yes"}]}


def kinds(receiver):
    return [event["type"] for event in receiver.recorded()]


def test_a_failed_suite_run_arrives_signed_with_its_cases_and_a_link(team, mock, receiver, visit):
    receiver.add_to(team)
    mock.answer("A private reply")
    team.assistant()
    team.cases({"name": "fine"}, {"name": "refund", **WANTS_YES})
    suite = team.suite()

    events = {event["type"]: event for event in receiver.received(2)}
    assert sorted(events) == sorted(kinds(receiver)) == ["suite_run.failed", "suite_run.finished"]
    assert list(events["suite_run.failed"]) == ["type", "timestamp", "data"]
    data = events["suite_run.failed"]["data"]
    assert (data["id"], data["assistant"], data["status"]) == (suite["id"], "bot", "failed")
    assert data["counts"] == {"total": 2, "passed": 1, "failed": 1, "errored": 0, "cancelled": 0}
    assert data["cases"] == [{"name": "refund", "status": "failed", "verdict": None}]
    assert "private" not in str(events)
    assert "refund" in visit(team).get(data["url"]).raise_for_status().text


def test_a_pass_and_a_cancellation_only_finish_and_an_error_fails(team, mock, receiver, server):
    receiver.add_to(team)
    team.assistant()
    team.run(team.case())  # One case is no suite run.
    team.suite()
    with server.worker_paused():
        started = team.start_suite()
        for _ in range(2):
            team.ok("POST", f"suite-runs/{started['id']}/cancel")
    mock.answer(Raw(500))
    team.suite()
    assert [(event["type"], event["data"]["status"]) for event in receiver.recorded()] == [
        ("suite_run.finished", "passed"),
        ("suite_run.finished", "cancelled"),
        ("suite_run.finished", "errored"),
        ("suite_run.failed", "errored"),
    ]


def test_with_against_failed_follows_the_verdict(team, mock, receiver):
    team.assistant()
    mock.answer("yes")
    team.case(**WANTS_YES)
    team.suite()
    team.publish()
    receiver.add_to(team)
    team.assistant(prompt="Changed.")
    mock.answer("no", "yes")
    assert team.suite(against="published")["verdict"]["flaky"] == ["case"]
    assert kinds(receiver) == ["suite_run.finished"]

    team.assistant(prompt="Broken.")
    mock.answer(lambda request: "no" if "Broken" in str(request.body) else "yes")
    team.suite(against="published")
    assert kinds(receiver)[1:] == ["suite_run.finished", "suite_run.failed"]
    data = receiver.recorded()[-1]["data"]
    assert (data["verdict"]["regressed"], data["cases"][0]["verdict"]) == (1, "regressed")


def test_an_experiments_variants_record_nothing(team, receiver):
    receiver.add_to(team)
    team.assistant()
    team.case(**WANTS_YES)
    variants = [{"name": name, "spec": {"prompt": name}} for name in "ab"]
    body = {"kind": "matrix", "variants": variants}
    ended = team.ended("experiments", team.ok("POST", "assistants/bot/experiments", body))
    assert ended["status"] == "finished"
    assert kinds(receiver) == []


def test_each_change_of_the_live_version_is_recorded_once(team, receiver, outsider, visit):
    receiver.add_to(team, "version.published")
    outsider.provider(receiver.url)
    outsider.assistant()
    outsider.publish()
    for prompt in ("One.", "Two.", "Two."):
        team.assistant(prompt=prompt)
        team.ok("POST", "assistants/bot/publish", {"note": prompt})
    for _ in range(2):
        team.ok("POST", "assistants/bot/versions/1/restore")
    told = [event["data"] for event in receiver.recorded()]
    assert [(d["version"]["number"], d["replaced"], d["restored"], d["note"]) for d in told] == [
        (1, None, False, "One."),
        (2, 1, False, "Two."),
        (1, 2, True, "One."),
    ]
    visit(team).get(told[0]["url"]).raise_for_status()


def test_a_cause_and_its_event_are_kept_together_or_not_at_all(team, receiver):
    receiver.add_to(team)
    team.assistant()
    with patch("webhooks.recording.insert_rows", side_effect=RuntimeError):
        assert team.post("assistants/bot/publish").status_code == 500
    assert team.all("assistants/bot/versions") == kinds(receiver) == []


def test_only_a_production_turn_that_waits_for_an_operator_is_recorded(team, mock, shop, receiver):
    receiver.add_to(team, "approval.waiting")
    mock.answer(store.calls("refund", order_id="Zanzibar"))
    for approver in ("user", "operator"):
        team.assistant(tools=store.tools(shop), approvals={"refund": approver})
        team.publish()
        paused = store.say(team, "Refund it.")
    team.suite(tests=[{"name": "simulated", "content": "Refund it."}])
    [event] = receiver.recorded()
    data = event["data"]
    assert (data["tool"], data["pending"]) == ("refund", paused["pending"]["id"])
    assert (data["run"], data["conversation_id"]) == (paused["run"], paused["conversation_id"])
    assert "Zanzibar" not in str(event)


@pytest.fixture
def paying(team, receiver):
    """A published assistant whose every token costs a micro-dollar."""
    team.ok("PATCH", "providers/main", {"prices": {"mock": {"input": 1, "output": 1}}})
    team.assistant()
    team.publish()
    receiver.add_to(team, "wallet.empty")
    return team


def balances(receiver):
    return [event["data"]["balance"] for event in receiver.recorded()]


def spend(team, how):
    if how == "test":
        return team.suite(tests=[{"name": name, "content": "Hi"} for name in "ab"])["status"]
    answer = team.post("assistants/bot/run", json={"content": "Hi"})
    return "passed" if answer.is_success else "errored"


def test_a_debit_to_nothing_is_recorded_again_only_after_a_credit(paying, receiver):
    for times in (1, 2):
        paying.ok("POST", "wallet/credit", {"amount": 2})
        paying.ok("POST", "wallet/debit", {"amount": 1})
        assert len(balances(receiver)) == times - 1
        paying.ok("POST", "wallet/debit", {"amount": 1})
        assert spend(paying, "test") == spend(paying, "production") == "errored"
        assert balances(receiver) == ["0.00"] * times


@pytest.mark.parametrize("how", ["test", "production"])
def test_spending_the_last_of_the_wallet_is_recorded(paying, mock, receiver, how):
    paying.ok("POST", "wallet/credit", {"amount": 1})
    assert spend(paying, how) == "passed"
    assert balances(receiver) == []
    mock.answer(Say("OK", usage=(1_000_000, 1)))
    spend(paying, how)
    [balance] = balances(receiver)
    assert float(balance) <= 0


@pytest.mark.parametrize("how", ["test", "production"])
def test_a_refusal_is_recorded_once_although_a_little_is_left(paying, receiver, how):
    paying.ok("POST", "wallet/credit", {"amount": "0.000000003"})
    assert spend(paying, how) == spend(paying, how) == "errored"
    assert balances(receiver) == ["0.000000003"]


@pytest.mark.parametrize("how", ["test", "production"])
def test_refusing_a_large_budget_does_not_hide_that_the_money_ran_out(paying, receiver, how):
    paying.ok("PATCH", "assistants/bot", {"run_budget": 100, "draft": SPEC})
    paying.ok("POST", "wallet/credit", {"amount": 50})
    assert spend(paying, how) == spend(paying, how) == "errored"
    paying.ok("POST", "wallet/debit", {"amount": 50})
    assert balances(receiver) == ["50.00", "0.00"]


def test_a_judge_that_the_wallet_cannot_cover_is_recorded(paying, receiver):
    paying.ok("POST", "wallet/credit", {"amount": "0.000000003"})
    judged = {"replies": ["Hi"], "evaluations": [{"type": "judge", "rubric": "Is kind."}]}
    run = paying.play(**judged)
    assert (run["ending"], run["output"]) == ("budget", "Hi")
    assert balances(receiver) == ["0.000000003"]


def test_an_approval_that_the_wallet_cannot_cover_is_recorded(paying, mock, shop, receiver):
    paying.assistant(tools=store.tools(shop), approvals={"refund": "operator"})
    paying.publish()
    mock.answer(store.calls("refund", order_id="17"))
    paused = store.say(paying, "Refund it.")
    paying.ok("PATCH", "assistants/bot", {"run_budget": 1})
    paying.ok("POST", "wallet/credit", {"amount": "0.01"})
    answer = {"pending": paused["pending"]["id"], "approve": True}
    refused = paying.post(f"conversations/{paused['conversation_id']}/answer", json=answer)
    assert refused.status_code == 402
    assert balances(receiver) == ["0.01"]
