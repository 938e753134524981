import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.forms import Form
from tests.support.mock import Mock, Raw

pytestmark = pytest.mark.standalone

KEY = "marker-key-123456"


def test_the_connection_test_lists_models_or_asks_one(team, mock):
    team.ok("PATCH", "providers/main", {"api_key": KEY})
    mock.answer({"data": [{"id": "b"}, {"id": f"a {KEY}"}]}, "OK")
    listed = team.ok("POST", "providers/main/test")
    assert listed["ok"] and listed["models"] == ["a [secret]", "b"]
    asked = team.ok("POST", "providers/main/test", {"model": "b"})
    assert (asked["ok"], asked["message"]) == (True, "b answered.")
    assert [(r.path, r.headers["Authorization"]) for r in mock.requests] == [
        ("/v1/models", f"Bearer {KEY}"),
        ("/v1/chat/completions", f"Bearer {KEY}"),
    ]
    assert team.with_scopes("write").post("providers/main/test").status_code == 403
    assert team.post("providers/other/test").status_code == 404


def test_a_failed_connection_test_says_why_and_is_not_tried_again(team, mock):
    team.ok("PATCH", "providers/main", {"api_key": KEY, "max_retries": 3})
    failures = [
        (Raw(401, {"error": {"message": f"Bad key {KEY}"}}), {}, "[secret]. Check its API key."),
        (Raw(200, "<html>Welcome</html>"), {}, "not with a list of models"),
        (Raw(200, {"data": [5]}), {}, "not with a list of models"),
        (Raw(302, headers={"Location": mock.url}), {}, "Redirects are not followed"),
        (Raw(503, "Down"), {"model": "mock"}, "It answered 503: Down"),
    ]
    for answer, body, words in failures:
        mock.answer(answer)
        result = team.ok("POST", "providers/main/test", body)
        assert not result["ok"] and words in result["message"]
    assert len(mock.requests) == len(failures)


def test_the_connection_test_goes_only_where_the_operator_allows(team, mock):
    from django.test import override_settings

    from runs.connection_test import ConnectionTest, resources_for_test, try_connection

    resources = resources_for_test(team.workspace, "main")
    with override_settings(ALLOW_OUTBOUND=""), ThreadPoolExecutor(1) as beside_playwright:
        for test in (ConnectionTest(), ConnectionTest(model="mock")):
            result = beside_playwright.submit(asyncio.run, try_connection(resources, "main", test))
            assert not result.result().ok and "GREENROOM_ALLOW_OUTBOUND" in result.result().message
    assert not mock.requests


def test_a_provider_is_added_and_edited_and_its_key_is_never_shown(visit, outsider, mock):
    owner = visit(outsider)
    form = Form(owner, "/workspace/providers/new").add("prices")
    typed = {"name": "main", "base_url": mock.url, "api_key": KEY, "prices.new._name": "gpt-4.1"}
    typed |= {"prices.new.input": "2", "prices.new.output": "8.5", "max_retries": "0"}
    refused = form.refused(typed | {"prices.new.output": "-1"})
    assert refused.errors.keys() == {"prices.new.output"} and KEY not in str(refused.values)
    path = form.saved(typed).partition("?")[0]
    assert KEY not in owner.get(path).text + owner.get("/workspace/providers").text

    form = Form(owner, path)
    outsider.ok("PATCH", "providers/main", {"max_concurrency": 3})
    assert "Not saved yet" in form.refused({"max_concurrency": "4"}).text
    with Mock() as other:
        assert "Give the key again" in form.refused({"base_url": other.url}).errors["api_key"]
    form.saved({"max_retries": ""})
    saved = outsider.read("providers/main")
    assert (saved["max_concurrency"], saved["max_retries"], saved["has_api_key"]) == (3, 2, True)
    assert saved["prices"] == {"gpt-4.1": {"input": "2", "output": "8.5"}}

    mock.answer(Raw(400, {"error": "Try <b>again</b>"}))
    tested = owner.post("/workspace/providers/test", data={"provider": "main"})
    assert "Try &lt;b&gt;again" in tested.text
    assert mock.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    Form(owner, path).saved({"remove_key": ["", "on"]})
    assert not outsider.read("providers/main")["has_api_key"]
    owner.post(f"{path}/delete")
    assert outsider.all("providers") == []


def test_a_secret_is_never_shown_and_needs_its_value_for_a_new_origin(visit, team, outsider):
    owner = visit(team)
    form = Form(owner, "/workspace/secrets/new")
    typed = {"name": "TOKEN", "origin": "https://shop.example/orders"}
    assert form.refused(typed).errors.keys() == {"value"}
    listing = owner.get(form.saved(typed | {"value": KEY})).text
    path = f"/workspace/secrets/{team.read('secrets/TOKEN')['id']}"
    assert "https://shop.example:443<" in listing and KEY not in listing + owner.get(path).text
    assert "value" in Form(owner, path).refused({"origin": "https://other.example"}).errors
    Form(owner, path).saved({"name": "SHOP"})
    assert visit(outsider).post(f"{path}/delete").status_code == 404
    assert [each["name"] for each in team.all("secrets")] == ["SHOP"]
    owner.post(f"{path}/delete")
    assert team.all("secrets") == []
