import json

import pytest

from tests.support.forms import Form
from tests.support.mock import Mock
from tests.support.shop import serve

TOKEN = "Token marker-123456"


@pytest.fixture
def gate(team, mock):
    return team.ok("POST", "secrets", {"name": "GATE", "origin": mock.origin, "value": TOKEN})


def test_headers_go_with_every_call_and_a_secret_one_is_never_shown(team, mock, gate):
    headers = {"authorization": {"secret": "GATE"}, "X-Team": "shop", "Host": "other.example"}
    saved = team.ok("PATCH", "providers/main", {"api_key": "the-key", "headers": headers})
    assert saved["headers"] == headers
    mock.answer(f"You sent {TOKEN}")
    run = team.play()
    sent = mock.requests[0].headers
    assert (sent.get_all("Authorization"), sent["X-Team"]) == ([TOKEN], "shop")
    assert sent["Host"] == f"127.0.0.1:{mock.port}"
    assert "You sent [secret]" in json.dumps(run) and TOKEN not in json.dumps([run, saved])


def test_a_secret_header_goes_only_to_the_secrets_origin(team, mock, gate):
    refused = team.patch("providers/main", json={"headers": {"X-Gate": {"secret": "GAET"}}})
    assert refused.json()["errors"][0]["attr"] == "headers.X-Gate"
    team.ok("PATCH", "providers/main", {"headers": {"X-Gate": {"secret": "GATE"}}})
    serve(team)
    assert "in_use" in team.patch("secrets/GATE", json={"name": "OTHER"}).text
    with Mock() as other:
        assert "is sent only to" in team.patch("providers/main", json={"base_url": other.url}).text
        team.ok("PATCH", "secrets/GATE", {"origin": other.origin, "value": TOKEN})
    assert "is sent only to" in team.read("assistants/bot")["cannot_serve"][0]
    mock.requests.clear()
    run = team.play()
    assert run["status"] == "errored" and '"GATE" was saved for' in run["reason"]
    assert not mock.requests


def test_the_form_tests_and_saves_headers(visit, team, mock, gate):
    owner, path = visit(team), f"/workspace/providers/{team.read('providers/main')['id']}"
    form = Form(owner, path).add("headers")
    typed = {"headers.new._name": "X-Gate", "headers.new.kind": "secret"}
    typed |= {"headers.new.secret": "GATE"}
    owner.post("/workspace/providers/test", data=form.values | typed | {"provider": "main"})
    assert mock.requests[0].headers["X-Gate"] == TOKEN
    form.saved(typed)
    Form(owner, path).saved({"max_retries": "1"})
    assert team.read("providers/main")["headers"] == {"X-Gate": {"secret": "GATE"}}
    assert TOKEN not in owner.get(path).text
