"""A marker secret goes to its own server, and comes back in nothing that a user can read."""

import json
from urllib.parse import quote

from tests.support.answers import call_of, completion, play_answers
from tests.support.mock import STOP, Chunks, Mock, Raw, Say, delta

MARKER = "sk-MARKER/0123456789+end"
ESCAPED = "".join(f"\\u{ord(character):04x}" for character in MARKER)


def test_a_key_that_a_provider_echoes_is_blanked_everywhere(team, mock, server):
    team.ok("PATCH", "providers/main", {"api_key": MARKER})
    call = {"id": MARKER, "function": {"name": MARKER, "arguments": f'{{"k": "{ESCAPED}"}}'}}
    answers = {
        "reply": lambda request: f"Got {request.headers['Authorization']}",
        "error": Raw(400, {"error": {"message": f"Wrong key {MARKER}"}}),
        "escaped": Raw(400, f'{{"error": "{ESCAPED}"}}'),
        "in a link": Raw(400, f"See /keys?k={quote(MARKER, safe='')}"),
        "at the cut": Raw(400, "x" * 485 + MARKER),
        "not json": Raw(200, f"<p>{MARKER}</p>"),
        "no choices": Raw(200, {"echo": MARKER}),
        "fields": completion(MARKER, content="Hi", reasoning=MARKER),
        "call": [completion(tool_calls=[call], own={MARKER: [MARKER]}), "Done"],
        "split": Chunks("Got ", *MARKER, " ok", STOP),
        "split and escaped": Chunks("Got ", ESCAPED[:20], ESCAPED[20:], STOP),
        "split reasoning": Chunks(*(delta(reasoning=letter) for letter in MARKER), "Hi", STOP),
        "split, then closed": Chunks("Got ", *MARKER),
        "closed within it": Chunks("Got ", MARKER[:-1]),
    }
    runs = play_answers(team, mock, answers, test_type="streaming")
    assert runs["reply"]["output"] == "Got Bearer [secret]"
    assert "[secret] in place of" in runs["reply"]["warnings"][0]
    assert runs["split and escaped"]["output"] == "Got [secret]"
    assert runs["split"]["output"] == "Got [secret] ok"
    assert runs["split, then closed"]["output"] == "Got [secret]"
    assert json.loads(call_of(runs["call"])["tool_calls"][0]["arguments"]) == {"k": "[secret]"}
    assert [name for name, run in runs.items() if "MARKER" in json.dumps(run)] == []
    assert "MARKER" not in server.output


def test_a_secret_that_a_tool_echoes_reaches_neither_the_log_nor_the_model(team, mock):
    with Mock() as shop:
        secret = {"name": "TOKEN", "origin": shop.origin, "value": f"Bearer {MARKER}"}
        team.ok("POST", "secrets", secret)
        shop.answer(Raw(200, f'{{"token": "{ESCAPED}"}}'), Raw(500, f"Bad token {MARKER}"))
        mock.answer(Say(tool_calls=[("look", {"ids": [1, "b"], "all": True})] * 2), "Done")
        headers = {"Authorization": {"secret": "TOKEN"}, "Host": "other.example"}
        tool = {"id": "look", "url": f"{shop.origin}/orders?shop=1", "method": "GET"}
        tool |= {"headers": headers, "effects": "read", "case_runs": "live"}
        run = team.play({"tools": [tool]})
    assert shop.requests[0].target == "/orders?shop=1&ids=1&ids=b&all=true"
    assert shop.requests[0].headers["Authorization"] == f"Bearer {MARKER}"
    assert shop.requests[0].headers["Host"] == f"127.0.0.1:{shop.port}"
    assert run["output"] == "Done"
    assert "MARKER" not in json.dumps([run, mock.requests[1].body])
    assert json.dumps(mock.requests[1].body).count("[secret]") == 2


def test_a_secret_is_not_sent_to_another_origin(team, mock):
    with Mock() as shop:
        team.ok("POST", "secrets", {"name": "TOKEN", "origin": shop.origin, "value": MARKER})
    run = team.play({"agent": {"url": mock.url, "headers": {"X-Key": {"secret": "TOKEN"}}}})
    assert (run["status"], mock.requests) == ("errored", [])
    assert f"saved for {shop.origin}" in run["reason"]


def test_a_redirect_is_not_followed_and_a_cookie_is_not_kept(team, mock):
    # By name, since cookie jars ignore the cookies of bare addresses anyway.
    team.provider(f"http://localhost:{mock.port}/v1", name="named", api_key=MARKER)
    mock.answer(Raw(307, "", {"Location": "/v2/chat/completions", "Set-Cookie": "who=1; Path=/"}))
    for _ in range(2):
        assert "Redirects are not followed" in team.play({"provider": "named"})["reason"]
    assert [request.path for request in mock.requests] == ["/v1/chat/completions"] * 2
    assert "Cookie" not in mock.requests[1].headers
