import socket

import pytest

from engine import limits
from engine.outbound import Response
from engine.protocols.failures import pause_after, refusal
from tests.support.answers import assert_errored, call_of, play_answers
from tests.support.mock import Raw, Say

AT_ONCE = {"retry-after-ms": "1"}


def statuses(run):
    return [attempt["status"] for attempt in call_of(run)["attempts"]]


def test_only_failures_that_may_heal_are_tried_again_and_each_attempt_is_logged(player, mock):
    player.change_provider(max_retries=2)
    healing, lasting = (408, 409, 429, 500, 503), (400, 403, 404, 422)
    answers = {str(status): [Raw(status, "No", AT_ONCE), "Fine"] for status in healing + lasting}
    answers |= {"hangs up": [Raw(0), "Fine"], "always": Raw(500, "Broken", AT_ONCE)}
    runs = play_answers(player, mock, answers)
    assert {name: statuses(run) for name, run in runs.items()} == (
        {str(status): [status, 200] for status in healing}
        | {str(status): [status] for status in lasting}
        | {"hangs up": [None, 200], "always": [500, 500, 500]}
    )
    assert runs["503"]["status"] == "passed"
    assert "503: No" in call_of(runs["503"])["attempts"][0]["error"]
    assert_errored(runs, {"always": 'provider "main" failed after 3 attempts', "404": "base URL"})


def test_a_retry_waits_as_long_as_it_was_told_to(player, mock):
    player.change_provider(max_retries=1)
    mock.answer(Raw(503, "", {"retry-after-ms": "700"}), "Fine")
    timing = player.play()["timing"]
    assert timing["total_ms"] - timing["assistant_ms"] >= 690


@pytest.mark.parametrize(
    ("headers", "least", "most"),
    [
        ({"retry-after-ms": "1500", "Retry-After": "9"}, 1.5, 1.5),
        ({"Retry-After": "9"}, 9, 9),
        ({"Retry-After": "86400"}, limits.RETRY_WAIT_SECONDS, limits.RETRY_WAIT_SECONDS),
        ({"Retry-After": "Fri, 31 Dec 2100 23:59:59 GMT"}, 60, 60),
        ({"Retry-After": "Sun, 06 Nov 1994 08:49:37 GMT"}, 0, 0),
        ({"retry-after-ms": "nan", "Retry-After": "-1"}, 0.25, 0.5),
        ({"Retry-After": "soon"}, 0.25, 0.5),
    ],
)
def test_retry_after_is_read_in_each_form_and_bounded(headers, least, most):
    assert least <= pause_after(refusal(Response(429, headers, b""), ()), attempts=1) <= most


def test_the_reason_quotes_the_server_whatever_the_shape_of_its_error(player, mock):
    bodies = {
        "text code": {"error": {"message": "Too long", "code": "context"}},
        "number code": {"error": {"message": "Too long", "code": 400}},
        "text": {"error": "Too long"},
        "detail": {"detail": "Too long"},
        "list": [{"error": {"message": "Too long"}}],
        "html": "<html><style>p {}</style><body><p>Too\n long</p></body></html>",
    }
    answers = {name: Raw(400, body) for name, body in bodies.items()}
    runs = play_answers(player, mock, answers | {"endless": Raw(400, "no " * 100_000)})
    assert_errored(runs, dict.fromkeys(bodies, "It answered 400: Too long."))
    assert len(runs["endless"]["reason"]) < 700


def test_a_network_failure_names_its_real_cause(player, mock):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        player.provider(f"http://127.0.0.1:{deaf.getsockname()[1]}", name="deaf", max_retries=0)
        assert "the connection was refused" in player.play({"provider": "deaf"})["reason"]
    player.provider(mock.url, name="hasty", max_retries=0, timeout_seconds=0.2)
    mock.answer(Say("Late", delay=600))
    assert "within 0.2 seconds" in player.play({"provider": "hasty"})["reason"]
