"""Changing a provider or a secret that assistants depend on."""

import pytest

from tests.support.dashboard import check_page, parsed, plain
from tests.support.forms import Form
from tests.support.mock import Mock, Raw
from tests.support.team import errors

KEY = "stored-key-123456"


@pytest.fixture
def live(team, mock):
    """The assistant `bot` is live on the provider `main`, with a tool that sends `SHOP`."""
    team.ok("PATCH", "providers/main", {"api_key": KEY})
    team.ok("POST", "secrets", {"name": "SHOP", "origin": mock.origin, "value": "shop-token"})
    headers = {"Authorization": {"secret": "SHOP"}}
    team.assistant(tools=[{"id": "lookup", "url": f"{mock.origin}/lookup", "headers": headers}])
    team.publish()


def page_of(team, row):
    return f"/workspace/{row.partition('/')[0]}/{team.read(row)['id']}"


def confirmation(form):
    [mark] = form.page.xpath("//button[@name='confirmed']/@value")
    return {"confirmed": mark}


def serves(team):
    return team.post("assistants/bot/run", json={"content": "Hi"}).is_success


@pytest.mark.parametrize("row", ["providers/main", "secrets/SHOP"])
def test_a_name_that_production_needs_cannot_change(live, team, visit, row):
    form = Form(visit(team), page_of(team, row))
    assert "Used by Live version 1 of bot The draft of bot" in form.text
    assert "live version 1 of bot" in form.refused({"name": "other"}).errors["name"]
    assert "live version 1 of bot" in errors(team.patch(row, json={"name": "other"}))["name"]
    assert team.get(row).is_success and serves(team)


def test_a_rename_names_the_drafts_and_cases_that_it_breaks_before_it_is_made(team, mock, visit):
    team.ok("POST", "secrets", {"name": "SHOP", "origin": mock.origin, "value": "shop-token"})
    team.assistant()
    check = {"type": "http", "url": mock.origin, "headers": {"X-Key": {"secret": "SHOP"}}}
    team.case(evaluations=[check])
    for row, user in (("providers/main", "The draft of bot"), ("secrets/SHOP", "1 case of bot")):
        asked = Form(visit(team), page_of(team, row)).refused({"name": "other"})
        assert f"given the new name. {user}" in asked.text and team.get(row).is_success
        asked.saved(confirmation(asked))
        assert team.get(row).status_code == 404


def test_moving_a_live_provider_asks_first_and_then_marks_the_assistant(live, team, mock, visit):
    owner = visit(team)
    with Mock() as other:
        moved = {"base_url": other.url, "api_key": "new-key"}
        asked = Form(owner, page_of(team, "providers/main")).refused(moved)
        assert "Production calls to these are refused" in asked.text and serves(team)
        assert "cannot serve" not in owner.text("/assistants")
        asked.saved(moved | confirmation(asked))
    for path in ("/assistants", "/assistants/bot/tests", "/assistants/bot/versions"):
        assert "Version 1 cannot serve" in owner.text(path)
    assert "has moved" in team.read("assistants/bot")["cannot_serve"][0]
    team.ok("PATCH", "providers/main", {"base_url": mock.url, "api_key": KEY})
    assert team.read("assistants/bot")["cannot_serve"] == []


@pytest.mark.parametrize("row", ["providers/main", "secrets/SHOP"])
def test_a_version_that_cannot_be_served_is_not_restored(live, team, mock, visit, row):
    team.provider(mock.url, name="spare")
    team.assistant(provider="spare")
    team.publish()
    team.ok("DELETE", row)
    refusal = errors(team.post("assistants/bot/versions/1/restore"), 409)[None]
    assert f'named "{row.partition("/")[2]}"' in refusal
    owner = visit(team)
    assert owner.post("/assistants/bot/versions/1/restore").status_code == 409
    assert "cannot be served or restored" in owner.text("/assistants/bot/versions/1")
    assert team.read("assistants/bot")["published_version"] == 2


def test_a_missing_secret_is_a_mistake_in_the_draft(live, team, visit):
    team.ok("PATCH", "secrets/SHOP", {"origin": "https://other.example", "value": "token"})
    [problem] = team.read("assistants/bot")["problems"]
    assert problem["field"] == "tools.0.headers.Authorization"
    assert "sent only to https://other.example" in problem["message"]
    team.ok("DELETE", "secrets/SHOP")
    missing = 'no secret named "SHOP"'
    assert missing in str(Form(visit(team), "/assistants/bot/draft/tools").errors)
    assert missing in team.read("assistants/bot")["cannot_serve"][0]
    assert missing in errors(team.post("assistants/bot/publish"), 409)[None]


def test_first_use_never_changes_a_live_provider_unasked(live, team, mock, visit):
    form = Form(visit(team), "/start?provider=main")
    with Mock() as other:
        assert "Live version 1 of bot" in form.refused({"base_url": other.url}).text
        assert "use the new key" in form.refused({"api_key": "mistyped"}).text
        form.saved({"name": "ollama", "base_url": other.url})
    assert {each["name"] for each in team.all("providers")} == {"main", "ollama"}
    assert serves(team) and mock.requests[-1].headers["Authorization"] == f"Bearer {KEY}"


def test_going_back_in_first_use_corrects_the_provider(outsider, mock, visit):
    form = Form(visit(outsider), "/start")
    form.saved({"name": "own", "base_url": mock.url, "api_key": "mistyped"})
    onward = form.saved({"name": "own", "base_url": mock.url, "api_key": KEY})
    assert plain(onward) == "/start/assistant?provider=own"
    outsider.ok("POST", "providers/own/test")
    assert mock.requests[-1].headers["Authorization"] == f"Bearer {KEY}"


def test_first_use_saves_the_protocol_that_a_preset_fills_in(outsider, mock, visit):
    typed = {"name": "azure", "base_url": mock.url, "protocol": "responses"}
    Form(visit(outsider), "/start").saved(typed)
    assert outsider.read("providers/azure")["protocol"] == "responses"
    Form(visit(outsider), "/start?provider=azure").saved({"api_key": KEY})
    assert outsider.read("providers/azure")["protocol"] == "responses"
    Form(visit(outsider), "/start?provider=azure").saved({"protocol": ""})
    assert outsider.read("providers/azure")["protocol"] == "chat"


def test_the_stored_key_is_not_tested_on_a_typed_server(live, team, visit):
    with Mock() as other:
        typed = {"provider": "main", "base_url": other.url}
        tested = visit(team).post("/workspace/providers/test", data=typed)
        assert "Give the key again" in parsed(tested).text_content() and not other.requests


@pytest.mark.browser
@pytest.mark.standalone
def test_the_typed_key_is_tested_and_outlasts_the_question(live, team, mock, browse):
    from playwright.sync_api import expect

    page = browse(team)
    page.goto(page_of(team, "providers/main"))
    mock.answer({"data": []})
    page.get_by_label("API key", exact=True).fill("typed-key-123456")
    page.get_by_role("button", name="Test connection").click()
    expect(page.locator("#connection")).to_contain_text("not saved yet")
    assert mock.requests[-1].headers["Authorization"] == "Bearer typed-key-123456"
    team.ok("POST", "providers/main/test")
    assert mock.requests[-1].headers["Authorization"] == f"Bearer {KEY}"

    with Mock() as other:
        other.answer({"data": []})
        page.get_by_label("Base URL").fill(other.url)
        page.get_by_role("button", name="Save", exact=True).click()
        expect(page.get_by_role("button", name="Change it anyway")).to_be_visible()
        check_page(page)
        page.get_by_role("button", name="Change it anyway").click()
        expect(page.locator("#connection")).to_contain_text("Connected")
        assert other.requests[-1].headers["Authorization"] == "Bearer typed-key-123456"


@pytest.mark.browser
@pytest.mark.standalone
def test_first_use_ticks_the_connection_only_once_it_has_worked(team, mock, browse):
    from playwright.sync_api import expect

    team.assistant()
    page = browse(team)
    step = page.locator(".guide li").first
    for path in ("/start/assistant?provider=main", "/start/case/bot"):
        for answer, look in ((Raw(401, "Bad key"), "failed"), ({"data": []}, "done")):
            mock.answer(answer)
            page.goto(path)
            expect(step).to_have_class(look)
    mock.answer(Raw(401, "Bad key"))
    case = team.case()
    team.run(case)
    page.goto(f"/start/result/{case['id']}")
    expect(step).to_have_class("failed")
