"""Plays suites and production calls behind a provider's rate limit, on the whole server."""

import pytest

from engine import limits
from runs.models import LearnedPace
from tests.support.answers import assert_errored
from tests.support.mock import Mock, Raw
from tests.support.processes import eventually
from tests.support.rate_limits import TokenLimit, limited_model
from tests.support.shop import say, serve, try_to_say

SLOWED = 'The rate limit of the provider "main" is slowing the runs down.'


@pytest.fixture(autouse=True)
def assistant(team):
    team.assistant()


def too_many(seconds):
    return Raw(429, {"error": {"message": "Slow down"}}, {"Retry-After": seconds})


@pytest.mark.parametrize("hints", ["headers", "none"])
def test_500_cases_behind_a_token_limit_all_pass_with_few_more_requests(team, mock, hints):
    team.ok("PATCH", "providers/main", {"max_retries": 2})
    mock.answer(limited_model(TokenLimit("bucket", hints, 200_000, minute=2)))
    team.cases(*[{}] * 500)
    assert team.suite()["counts"]["passed"] == 500
    assert 500 < len(mock.requests) <= 600


def test_a_provider_that_never_refuses_is_never_paced(team, mock):
    mock.answer(limited_model(TokenLimit("bucket", "headers", 200_000)))
    assert team.play()["status"] == "passed"
    assert not LearnedPace.objects.of(team.workspace).exists()


def test_the_api_the_gate_and_the_pages_say_that_the_provider_is_the_limit(team, mock, visit):
    mock.answer(too_many(200))
    team.case()
    suite_id = team.ok("POST", "assistants/bot/gate/run")["suite_run"]
    [warning] = eventually(lambda: team.read(f"suite-runs/{suite_id}")["warnings"])
    assert SLOWED in warning and "15 minutes" in warning
    [run] = team.all("runs")
    assert team.read(f"runs/{run['id']}")["warnings"] == [warning]
    assert warning in team.read("assistants/bot/gate")["reason"]
    owner = visit(team)
    for url in (team.read(f"suite-runs/{suite_id}")["url"], run["url"]):
        assert "is slowing the runs down" in owner.get(url, follow_redirects=True).text
    with Mock() as other:
        team.provider(other.url, name="other")
        team.assistant("second", provider="other")
        team.case("second")
        assert team.start_suite("second")["warnings"] == []
    team.ok("POST", f"suite-runs/{suite_id}/cancel")
    assert len(mock.requests) == 1


def test_a_suite_stops_once_no_call_has_got_through_for_the_stated_time(team, mock, monkeypatch):
    monkeypatch.setattr(limits, "RATE_LIMIT_SECONDS", 0.6)
    team.ok("PATCH", "providers/main", {"max_concurrency": 1})
    mock.answer(too_many(0.4))
    runs = team.play_all({f"case {n}": {"content": str(n)} for n in range(4)})
    assert_errored(runs, dict.fromkeys(runs, "let no call through for 0.01 minutes"))
    assert len({request.said for request in mock.requests}) == 1


def test_a_production_call_waits_for_a_short_limit_and_not_for_a_long_one(team, mock):
    serve(team)
    mock.answer(too_many(0.05), too_many(0.05), too_many(0.05), "Hi", too_many(200))
    assert say(team)["content"] == "Hi"
    assert "that a production call may wait" in try_to_say(team).text
    assert "that a production call may wait" in try_to_say(team).text
    assert len(mock.requests) == 5


def test_the_command_says_that_the_provider_is_the_limit(team, mock, cli):
    mock.answer(too_many(200))
    team.case()
    with cli.start("test", "--assistant", "bot", "--timeout", "90") as process:
        is_said = any(SLOWED in line for line in process.stderr)
        process.terminate()
        cli.finish(process, code=3)
    assert is_said


def test_a_connection_test_reports_a_rate_limit_at_once(team, mock):
    mock.answer(too_many(200))
    result = team.ok("POST", "providers/main/test", {"model": "mock"})
    assert (result["ok"], len(mock.requests)) == (False, 1) and "Slow down" in result["message"]


def test_running_the_gate_tries_errored_cases_again_but_not_failed_ones(team, mock):
    def run_gate():
        started = team.ok("POST", "assistants/bot/gate/run")["suite_run"]
        return started and team.ended("suite-runs", {"id": started})["counts"]["total"]

    team.cases({"content": "errors"}, {"evaluations": [{"type": "contains", "value": "never"}]})
    mock.answer(lambda request: Raw(400) if request.said == "errors" else "OK")
    assert run_gate() == 2
    mock.answer("OK")
    assert (run_gate(), run_gate()) == (1, None)
    assert team.read("assistants/bot/gate")["counts"]["passed"] == 1
