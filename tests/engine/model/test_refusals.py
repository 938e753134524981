"""Plays vendors' refusals, in the shapes that their documentation and SDKs give."""

import json
import time
from datetime import UTC, datetime

import pytest

from engine import limits
from engine.outbound import Response
from engine.pacing.hints import Quota, quotas_in
from engine.protocols.failures import refusal
from tests.support.answers import call_of
from tests.support.mock import Chunks, Raw
from tests.support.vendors import PROTOCOLS, Answer, named_event, speak


def error(message="No", **fields):
    return {"error": {"message": message, **fields}}


def google(status, *details):
    return [error(code=status, status="RESOURCE_EXHAUSTED", details=list(details))]


def quota_failure(quota_id):
    return {
        "@type": "type.googleapis.com/google.rpc.QuotaFailure",
        "violations": [{"quotaId": quota_id}],
    }


def read(status, body, headers=None):
    return refusal(Response(status, headers or {}, json.dumps(body).encode()), ["sk-secret"])


RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "14s"}
TOKENS_LEFT = {"x-ratelimit-limit-tokens": "6000", "x-ratelimit-remaining-tokens": "10"}
DAYS_REQUESTS = {"x-ratelimit-remaining-requests": "900", "x-ratelimit-reset-requests": "2h3m"}


@pytest.fixture(params=PROTOCOLS)
def protocol(request, player):
    player.change_provider(protocol=request.param, max_retries=0)
    return request.param


@pytest.mark.parametrize(
    ("body", "headers", "seconds"),
    [
        (google(429, quota_failure("RequestsPerMinute"), RETRY_INFO), {}, 14),
        (error(metadata={"raw": json.dumps(google(429, RETRY_INFO))}), {}, 14),
        (error(), {"x-ratelimit-reset-tokens": "1m7.5s"}, 67.5),
        (error(), {"x-ratelimit-reset-tokens": "250ms"} | TOKENS_LEFT | DAYS_REQUESTS, 0.25),
        (error(), DAYS_REQUESTS | {"x-ratelimit-remaining-requests": "0"}, 7380),
        (error(), DAYS_REQUESTS, None),
        (error(), {"x-ratelimit-reset-tokens": "60s", "retry-after-ms": "1500"}, 1.5),
        (error("Limit 30000, Used 29000. Please try again in 1.172s. Visit"), {}, 1.172),
        (error("Please try again in 7m12.5s."), {}, 432.5),
        (error("Please retry after 6 seconds."), {}, 6),
        (error(details="x", metadata=3), {"x-ratelimit-reset-tokens": "nan"}, None),
    ],
)
def test_the_wait_that_a_429_asks_for_is_read_wherever_it_stands(body, headers, seconds):
    refused = read(429, body, headers)
    assert (refused.rate_limited, refused.retry_after) == (True, pytest.approx(seconds))


def test_each_vendors_quota_headers_are_read():
    soon = time.time() + 600
    quotas = quotas_in(
        {
            "anthropic-ratelimit-input-tokens-limit": "30000",
            "anthropic-ratelimit-input-tokens-remaining": "1000",
            "anthropic-ratelimit-input-tokens-reset": f"{datetime.fromtimestamp(soon, UTC):%FT%TZ}",
            "X-RateLimit-Reset": str(int(soon * 1000)),
            "x-ratelimit-reset-tokens": "6m0s",
            **TOKENS_LEFT,
        }
    )
    assert quotas == {
        "input-tokens": Quota(30_000, 1000, pytest.approx(600, abs=60)),
        "requests": Quota(reset=pytest.approx(600, abs=60)),
        "tokens": Quota(6000, 10, 360),
    }


@pytest.mark.parametrize(
    ("status", "body", "advice"),
    [
        (429, error(code="insufficient_quota"), "no credit"),
        (429, error(code="credit_balance_exhausted"), "no credit"),
        (429, error(code="project_spend_limit_exceeded"), "spending limit"),
        (429, error(details={"error_code": "enforced_spend_limit_reached"}), "spending limit"),
        (429, google(429, quota_failure("RequestsPerDayPerProject"), RETRY_INFO), "for the day"),
        (400, error("Your credit balance is too low to access the API."), "no credit"),
        (400, error("You have reached your specified API usage limits."), "spending limit"),
        (400, error("You have reached your specified workspace API usage limits."), "spending"),
        (429, error("This request would exceed your account's monthly spend limit."), "spending"),
        (429, error(code="organization_usage_limit_exceeded"), "spending limit"),
        (400, [error(code=400, details=[{"reason": "API_KEY_INVALID"}])], "Check its API key"),
    ],
)
def test_a_hopeless_refusal_is_not_sent_again_and_stops_the_suite(
    player, mock, protocol, status, body, advice
):
    player.change_provider(max_retries=2)
    mock.answer(Raw(status, body))
    run = player.play()
    assert (run["status"], run["refusing_provider"], len(mock.requests)) == ("errored", "main", 1)
    assert advice in run["reason"]


def test_a_request_that_is_larger_than_the_limit_errors_alone(player, mock, protocol):
    mock.answer(Raw(429, error("Request too large for gpt-4o: Limit 30000, Requested 45000.")))
    run = player.play()
    assert (run["status"], run["refusing_provider"], len(mock.requests)) == ("errored", None, 1)
    assert "shorten it" in run["reason"]


def test_a_429_uses_up_no_retries_and_is_not_latency(player, mock, protocol):
    refused = Raw(429, google(429, RETRY_INFO | {"retryDelay": "0.1s"}), delay=0.1)
    speak(mock, *[refused] * 4, Answer("Fine"))
    run = player.play()
    call, timing = call_of(run), run["timing"]
    assert (run["status"], [each["status"] for each in call["attempts"]]) == (
        "passed",
        [429] * 4 + [200],
    )
    assert timing["total_ms"] - timing["assistant_ms"] >= 750
    assert call["duration_ms"] == call["attempts"][-1]["duration_ms"]


def test_waiting_does_not_count_towards_the_runs_time_limit(player, mock, monkeypatch):
    player.play()  # The first run loads what later ones need.
    monkeypatch.setattr(limits, "RUN_SECONDS", 3)
    mock.answer(Raw(429, error(), {"Retry-After": "3.1"}), "Fine")
    assert player.play()["status"] == "passed"


def test_x_should_retry_overrules_the_status(player, mock, protocol):
    player.change_provider(max_retries=1)
    again = Raw(400, error(), {"x-should-retry": "true", "retry-after-ms": "1"})
    speak(mock, again, Answer("Fine"))
    assert player.play()["status"] == "passed"
    for status in (429, 500):
        speak(mock, Raw(status, error(), {"x-should-retry": "false"}), Answer("Fine"))
        assert player.play()["status"] == "errored"


def stream_error(protocol, kind):
    if protocol == "chat":
        return Chunks(error(type=kind, code=None))
    fields = error(type=kind) if protocol == "messages" else {"code": kind, "message": "No"}
    return Chunks(named_event({"type": "error", **fields}))


@pytest.mark.parametrize(
    ("kind", "retries", "status"),
    [
        ("server_error", 1, "passed"),
        ("overloaded_error", 1, "passed"),
        ("rate_limit_exceeded", 0, "passed"),
        ("rate_limit_error", 0, "passed"),
        ("invalid_request_error", 1, "errored"),
    ],
)
def test_an_error_in_a_stream_is_tried_again_if_it_may_heal(
    player, mock, protocol, kind, retries, status
):
    player.change_provider(max_retries=retries)
    speak(mock, stream_error(protocol, kind), Answer("Fine"))
    assert player.play(test_type="streaming")["status"] == status


def test_a_rate_limit_after_streamed_text_is_not_tried_again(player, mock):
    mock.answer(Chunks("Half", error(code="rate_limit_exceeded")), "Fine")
    assert (player.play(test_type="streaming")["status"], len(mock.requests)) == ("errored", 1)


@pytest.mark.parametrize(
    "raw", ["Too long for sk-secret", json.dumps(error("Too long for sk-secret"))]
)
def test_a_gateways_error_quotes_its_cause(raw):
    refused = read(400, error("Provider returned error", code=400, metadata={"raw": raw}))
    assert str(refused) == "It answered 400: Provider returned error: Too long for [secret]."


def test_a_tool_call_that_the_provider_refuses_is_the_models_mistake(player, mock, protocol):
    body = error("Failed to call a function.", code="tool_use_failed", failed_generation="<f=pay>")
    mock.answer(Raw(400, body))
    run = player.play()
    assert (run["status"], run["ending"], len(mock.requests)) == ("failed", "no_reply", 1)
    assert "<f=pay>" in run["reason"]
