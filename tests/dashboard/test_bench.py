"""The bench, over HTTP and in a browser."""

import json
import threading

import pytest

from tests.support.dashboard import check_page
from tests.support.mock import Raw, Say

BENCH = "/assistants/bot/bench"
MARKUP = "<img src=x onerror=alert(1)>"
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(20)
REFUND = {"id": "refund", "description": "Pay back."}


def events(response):
    assert response.headers["Content-Type"] == "text/event-stream", response.text
    return [json.loads(line[6:]) for line in response.text.split("\n") if line.startswith("data: ")]


def say(visitor, message, files=None, **fields):
    """Where the turn went: its `address`, `conversation` and `run`."""
    sent = visitor.post(f"{BENCH}/say", data={"message": message, **fields}, files=files)
    return events(sent)[0]


def answer(visitor, turn, **fields):
    [pending] = visitor.html(turn["address"]).xpath("//input[@name='pending']/@value")
    path = f"/conversations/{turn['conversation']}/answer"
    return visitor.post(path, data={"pending": pending, **fields})


def test_a_conversation_is_kept_with_its_variables_media_and_markup_as_text(team, mock, visit):
    team.assistant(prompt="You work for {{SHOP}} in {{CITY}}.", variables={"SHOP": "Acme"})
    mock.answer(MARKUP, "Second reply")
    editor = visit(team, "editor")
    refused = editor.post(f"{BENCH}/say", data={"message": "Hi", "var.CITY": ""})
    assert "no value for {{CITY}}" in refused.json()["errors"][0]["detail"]

    turn = say(editor, f"{MARKUP}\r\nmore", **{"var.SHOP": "Acme", "var.CITY": "Oslo"})
    say(editor, "Look", files={"files": ("a.png", PNG)}, conversation=turn["conversation"])
    system, first, _, second = mock.requests[-1].body["messages"]
    assert system["content"] == "You work for Acme in Oslo."
    assert first["content"] == f"{MARKUP}\nmore"
    assert [part["type"] for part in second["content"]] == ["text", "image_url"]

    page = visit(team, "viewer").html(turn["address"])
    assert not page.xpath("//*[@onerror] | //form[@data-turn]")
    assert len(page.find_class("exchange")) == 2
    assert page.get_element_by_id("var-CITY").text.strip() == "Oslo"
    assert editor.html(BENCH).xpath("//nav[@id='earlier']/a/@href") == [turn["address"]]


def test_any_version_answers(team, mock, visit):
    team.assistant(prompt="Old")
    team.case(evaluations=[{"type": "contains", "value": "OK"}])
    team.suite()
    team.publish()
    team.assistant(prompt="New")
    owner = visit(team)
    for version, prompt in (("1", "Old"), ("draft", "New"), ("published", "Old")):
        assert owner.html(BENCH, version=version).get_element_by_id("version").value == version
        say(owner, "Hi", version=version)
        assert mock.requests[-1].body["messages"][0]["content"] == prompt
    assert owner.get(BENCH, params={"version": "2"}).status_code == 400


def test_tools_are_stubbed_unless_switched_on(team, mock, visit):
    team.assistant(tools=[REFUND | {"url": f"{mock.origin}/refund"}])
    owner = visit(team)
    mock.answer(Say(tool_calls=[("refund", {})]), "Done")
    turn = say(owner, "Refund me")
    assert "/refund" not in {request.path for request in mock.requests}
    assert "Stubbed" in owner.text(turn["address"])

    mock.answer(Say(tool_calls=[("refund", {})]), {"paid": True}, "Done")
    events(owner.post(f"/runs/{turn['run']}/again", data={"real_tools": "on"}))
    assert mock.requests[-2].path == "/refund"
    assert len(owner.html(turn["address"]).find_class("exchange")) == 1


@pytest.mark.parametrize("is_on_at_the_answer", [False, True])
def test_an_approved_call_follows_the_switch_as_it_stands(team, mock, visit, is_on_at_the_answer):
    team.assistant(tools=[REFUND | {"url": f"{mock.origin}/refund"}], approvals={"refund": "user"})
    mock.answer(Say(tool_calls=[("refund", {})]), "Done")
    owner, on = visit(team), {"real_tools": "on"}
    first, then = ({}, on) if is_on_at_the_answer else (on, {})
    events(answer(owner, say(owner, "Refund me", **first), answer="approve", **then))
    assert ("/refund" in {request.path for request in mock.requests}) == is_on_at_the_answer


def test_a_record_is_called_saved_only_if_it_was_stored(team, mock, visit):
    team.assistant(collections={"leads": {"fields": {"note": {"type": "string"}}}})
    owner = visit(team)
    for switch, words in (({}, "checked but not stored"), ({"real_tools": "on"}, "Record saved")):
        mock.answer(Say(tool_calls=[("save_leads", {"note": "Call back"})]), "Noted")
        turn = say(owner, "Note this", **switch)
        assert words in owner.text(turn["address"]) and words in owner.text(f"/runs/{turn['run']}")
        assert ("Call back" in owner.text("/workspace/records")) == bool(switch)


def test_a_tool_of_the_callers_own_is_answered_by_hand(team, mock, visit):
    team.assistant(tools=[REFUND])
    mock.answer(Say(tool_calls=[("refund", {})]), "Done")
    owner = visit(team)
    turn = say(owner, "Refund me", real_tools="on")
    events(answer(owner, turn, answer="result", result='{"paid": 5}'))
    assert json.loads(mock.requests[-1].said) == {"paid": 5}


def test_a_failed_turn_says_why_and_can_be_run_again(team, mock, visit):
    team.assistant()
    mock.answer(Raw(500, "melted"), "Better")
    owner = visit(team)
    turn = say(owner, "Hi")
    assert "melted" in owner.text(turn["address"])
    events(owner.post(f"/runs/{turn['run']}/again"))
    assert "Better" in owner.text(turn["address"])


def test_a_viewer_and_an_outsider_play_nothing(team, outsider, mock, visit):
    team.assistant(tools=[REFUND], approvals={"refund": "user"})
    outsider.assistant(agent={"attached": True, "revision": "a"})
    mock.answer(Say(tool_calls=[("refund", {})]))
    turn, viewer, stranger = say(visit(team), "Hi"), visit(team, "viewer"), visit(outsider)
    assert answer(viewer, turn, answer="approve").status_code == 403
    assert stranger.get(turn["address"]).status_code == 404
    for visitor, status in ((viewer, 403), (stranger, 404)):
        sent = {"message": "Hi", "conversation": turn["conversation"]}
        assert visitor.post(f"{BENCH}/say", data=sent).status_code == status
        assert visitor.post(f"/runs/{turn['run']}/again").status_code == status
    assert len(mock.requests) == 1


@pytest.mark.browser
@pytest.mark.standalone
def test_a_reply_is_awaited_streamed_and_run_again(team, mock, browse):
    from playwright.sync_api import expect

    from tests.support.mock import DONE, STOP, Chunks

    team.assistant()
    may_answer = threading.Event()
    slowly = Chunks(f"Half {MARKUP}", 1.5, " and **whole**", STOP, DONE)
    mock.answer(lambda _: may_answer.wait(60) and slowly, "Two", "One again")
    page = browse(team)
    page.clock.install()
    page.goto(BENCH)
    page.keyboard.type("One")
    page.keyboard.press("Shift+Enter")
    page.keyboard.type("line")
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 60)
    page.keyboard.press("Enter")
    thinking = page.locator(".thinking")
    page.clock.run_for(9_000)
    expect(thinking).to_have_text("Thinking")
    page.clock.run_for(3_600)
    expect(thinking).to_have_text("Thinking 12 s")
    page.clock.resume()

    may_answer.set()
    page.wait_for_function("() => document.querySelector('.coming .text')?.textContent")
    assert "Half <img" in page.locator("#thread").inner_text()
    expect(page.locator(".assistant strong")).to_have_text("whole")
    assert mock.requests[0].said == "One\nline"

    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    page.keyboard.type("Next\n")
    expect(page.get_by_role("link", name="Save as test")).to_have_count(2)
    page.get_by_role("button", name="Run again").first.click()
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator(".assistant .prose")).to_have_text(["One again"])
    page.reload()
    expect(page.locator(".assistant .prose")).to_have_text(["One again"])


@pytest.mark.browser
@pytest.mark.standalone
def test_forms_and_cards_are_answered_and_a_refusal_keeps_the_message(team, mock, browse):
    from playwright.sync_api import expect

    inputs = {"phone": {"label": "Phone", "required": True}}
    team.assistant(tools=[REFUND], approvals={"refund": "user"}, inputs=inputs)
    form, card = ("show_form", {"inputs": ["phone"]}), ("refund", {})
    mock.answer(Say(tool_calls=[form]), Say(tool_calls=[card]), "Refunded")
    page = browse(team)
    page.goto(BENCH)
    page.keyboard.type("Refund me\n")
    expect(page.get_by_label("Phone")).to_be_focused()
    check_page(page)
    page.keyboard.type("555 0100\n")
    expect(page.get_by_role("button", name="Approve")).to_be_visible()

    expect(page.get_by_role("button", name="Send")).to_be_enabled()
    page.keyboard.type("Well?\n")
    expect(page.get_by_role("alert")).to_contain_text("Answer that first")
    expect(page.get_by_label("Message")).to_have_value("Well?")
    assert "409" in page.faults.pop()

    page.get_by_role("button", name="Approve").click()
    expect(page.locator(".assistant .prose")).to_have_text("Refunded")
    [run] = team.all("runs", source="bench")
    steps = team.read(f"runs/{run['id']}")["turns"][0]["steps"]
    assert [step["values"] for step in steps if step["type"] == "form"] == [{"phone": "555 0100"}]
    assert [step["approved"] for step in steps if step["type"] == "approval"] == [True]


@pytest.mark.browser
@pytest.mark.standalone
def test_a_long_variable_is_drawn_and_running_again_takes_a_changed_one(team, mock, browse):
    from playwright.sync_api import expect

    team.assistant(prompt="Policy: {{POLICY}}", variables={"POLICY": "none"})
    mock.answer("First", "Second", "Third")
    page = browse(team)
    page.goto(BENCH)
    page.locator("#var-POLICY").fill("é" * 50_000)
    page.get_by_label("Message").fill("Hi")
    page.keyboard.press("Enter")
    expect(page.locator(".assistant .prose")).to_have_text(["First"])
    for policy, reply in (("strict", "Second"), ("none", "Third")):
        expect(page.get_by_role("button", name="Send")).to_be_enabled()
        page.locator("#var-POLICY").fill(policy)
        page.get_by_role("button", name="Run again").click()
        expect(page.locator(".assistant .prose")).to_have_text([reply])
        assert mock.requests[-1].body["messages"][0]["content"] == f"Policy: {policy}"
