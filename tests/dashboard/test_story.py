"""The whole job in Chromium. The fixture fails a test on any console error or CSP violation."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.dashboard import check_page
from tests.support.mock import Raw

pytestmark = [pytest.mark.browser, pytest.mark.standalone]

PASSWORD = "correct horse battery"
KEY = "story-key-123456"


class Mouse:
    def __init__(self, page):
        self.page = page

    def press(self, name, role="button"):
        self.activate(self.page.get_by_role(role, name=name, exact=True).first)

    def follow(self, name):
        with self.page.expect_event("load"):
            self.press(name, "link")

    def submit(self, name):
        with self.page.expect_event("load"):
            self.press(name)

    def field(self, label):
        return self.page.get_by_label(label, exact=True).filter(visible=True).last

    def activate(self, element):
        element.click()

    def write(self, label, text):
        self.field(label).fill(text)

    def choose(self, label, option):
        self.field(label).select_option(label=option)


class Keyboard(Mouse):
    """Moves only by Tab and Shift+Tab, so what they cannot reach fails the test."""

    WAY = """target => target === document.activeElement ? null
        : target.compareDocumentPosition(document.activeElement) & Node.DOCUMENT_POSITION_FOLLOWING
        ? "Shift+Tab" : "Tab" """

    def reach(self, element):
        expect(element).to_be_enabled()
        handle = element.element_handle()
        for _ in range(80):
            if not (key := handle.evaluate(self.WAY)):
                return
            self.page.keyboard.press(key)
        raise AssertionError(f"The keyboard cannot reach {element}.")

    def activate(self, element):
        self.reach(element)
        self.page.keyboard.press("Enter")

    def write(self, label, text):
        self.reach(self.field(label))
        self.page.keyboard.press("Control+a")
        self.page.keyboard.insert_text(text)

    def choose(self, label, option):
        self.reach(self.field(label))
        self.page.keyboard.press(option[0])
        expect(self.field(label).locator("option:checked")).to_have_text(option)


def shop_model(request):
    """It knows how long returns take only if its prompt says so."""
    if request.path.endswith("/models"):
        return {"data": [{"id": "shop-1"}]}
    if "response_format" in request.body:
        return json.dumps({"message": "Thanks, bye.", "state": "done"})
    if "return" in request.said:
        return "Within 30 days." if "30 days" in str(request.body) else "No <b>idea</b>."
    return "Hello from the shop."


def add_case(user, name, kind, message, wanted):
    user.follow("New case")
    user.write("Name", name)
    if kind:
        user.choose("Type", kind)
    if kind == "Conversation: several turns":
        user.write("Text", message)
        user.write("Scenario", "You say goodbye.")
    else:
        user.write("Message", message)
    user.press("Add evaluation")
    user.write("Text", wanted)
    user.submit("Save")


@pytest.mark.parametrize("hands", [Mouse, Keyboard])
def test_from_logging_in_to_a_published_fix(browse, outsider, mock, hands):
    outsider.owner.set_password(PASSWORD)
    outsider.owner.save()
    mock.answer(shop_model)
    page = browse()
    user = hands(page)
    page.goto("/")
    user.write("Email", outsider.owner.email)
    user.write("Password", PASSWORD)
    user.submit("Log in")

    user.follow("Workspace")
    user.follow("Providers")
    user.follow("Add provider")
    user.write("Name", "shop")
    user.write("Base URL", mock.url)
    user.write("API key", KEY)
    user.submit("Save")
    expect(page.get_by_text("Connected. It lists 1 model.")).to_be_visible()

    user.follow("Assistants")
    user.follow("New assistant")
    user.write("Name", "Shop")
    user.write("Model", "shop-1")
    user.write("Prompt", "You work for a shop.")
    user.submit("Create assistant")

    add_case(user, "returns", None, "When can I return it?", "30 days")
    add_case(user, "streams", "Streaming: one streamed call", "Hi", "Hello")
    add_case(user, "talks", "Conversation: several turns", "Hi", "shop")
    user.press("Run all")
    user.press("Start")
    expect(page.locator("tr[data-status=passed]")).to_have_count(2)
    expect(page.locator("tr[data-status=failed]")).to_have_count(1)
    user.press("returns", "link")
    expect(page.locator("#panel")).to_contain_text("No <b>idea</b>.")
    page.keyboard.press("Escape")

    user.follow("Publish")
    button = page.get_by_role("button", name="Publish")
    expect(button).to_be_disabled()
    expect(button).to_have_accessible_description('1 case failed: "returns".')

    user.follow("Assistant")
    user.write("Prompt", "You work for a shop. Returns take 30 days.")
    user.submit("Save")
    user.follow("Publish")
    user.write("Note", "Knows the returns policy")
    expect(page.locator("li[data-status=passed]")).to_have_count(3)
    user.submit("Publish")
    expect(page.locator(".page-head")).to_contain_text("Version 1 is live")

    cases = outsider.all("assistants/shop/test-cases")
    assert [case["test_type"] for case in cases] == ["runner", "streaming", "conversation"]
    assert outsider.read("assistants/shop/versions/1")["note"] == "Knows the returns policy"
    served = outsider.ok("POST", "assistants/shop/run", {"content": "Can I return it?"})
    assert served["content"] == "Within 30 days."
    assert {request.headers["Authorization"] for request in mock.requests} == {f"Bearer {KEY}"}


def test_first_use_leads_past_a_wrong_key_to_a_passing_test(browse, outsider, mock):
    mock.answer(lambda r: shop_model(r) if KEY in r.headers["Authorization"] else Raw(401, "No"))
    page = browse(outsider)
    user = Mouse(page)
    page.goto("/")
    user.follow("Get started")
    user.write("Name", "my shop")
    user.write("Base URL", mock.url)
    user.write("API key", "wrong-key")
    user.press("Save and test the connection")
    expect(user.field("Name")).to_be_focused()
    expect(user.field("API key")).to_have_value("wrong-key")
    check_page(page)
    user.write("Name", "shop")
    user.submit("Save and test the connection")
    expect(page.get_by_text("Check its API key.")).to_be_visible()
    user.follow("Change the connection")
    user.write("API key", KEY)
    user.submit("Save and test the connection")
    expect(page.locator("#f-model-list option")).to_have_attribute("value", "shop-1")

    user.write("Name", "Shop")
    user.write("Model", "shop-1")
    user.write("Prompt", "You work for a shop.")
    user.submit("Continue")
    user.write("The user says", "Hi")
    user.write("Words", "hello")
    user.submit("Run the test")
    expect(page.get_by_role("heading", name="Your first test passed")).to_be_visible()
    check_page(page)
    assert len(outsider.all("providers")) == 1


def test_rows_are_added_moved_and_removed_in_the_browser(browse, team):
    guards = [{"name": name, "when": {"type": "contains", "value": name}} for name in "abc"]
    team.assistant(guards={"input": guards})
    page = browse(team, "editor")
    user = Mouse(page)
    page.goto("/assistants/bot/draft/guards")
    page.get_by_label("Remove input guard").nth(1).click()
    page.get_by_label("Move input guard down").first.click()
    user.press("Add output guard")
    user.write("Name", "polite")
    user.choose("Check", "Judged by a model")
    user.write("Rubric", "Is rude.")
    check_page(page)
    with page.expect_event("load"):
        page.keyboard.press("Control+s")
    assert team.read("assistants/bot/draft")["guards"] == {
        "input": [guards[2], guards[0]],
        "output": [{"name": "polite", "when": {"type": "judge", "rubric": "Is rude."}}],
    }

    page.goto("/assistants/bot/draft/collections")
    user.press("Add collection")
    user.write("Name", "leads")
    for name in ("email", "phone"):
        user.press("Add field")
        user.write("Field", name)
    user.submit("Save")
    saved = team.read("assistants/bot/draft")["collections"]
    assert saved == {"leads": {"fields": {"email": {}, "phone": {}}}}


def test_the_line_that_a_yaml_error_names_is_selected(browse, team):
    team.assistant()
    page = browse(team, "editor")
    page.goto("/assistants/bot/draft/yaml")
    Mouse(page).write("The Spec", "provider: main\nmodl: mock\nprompt: Hi")
    Mouse(page).submit("Save")
    expect(page.get_by_text("Line 2, modl: Unknown field.")).to_be_in_viewport()
    selected = "box => box.value.slice(box.selectionStart, box.selectionEnd)"
    assert page.get_by_label("The Spec").evaluate(selected) == "modl: mock"


def test_the_pages_of_an_assistant_are_accessible(browse, team):
    long = "A" * 150
    tool = {"id": "refund", "parameters": {"properties": {"amount": {"type": "number"}}}}
    team.assistant(prompt=long, tools=[tool])
    team.publish()
    team.assistant(prompt=f"{long}\nMore.", tools=[tool])
    team.cases({"content": long, "expect": {"tool:refund": "called"}}, {})
    team.suite()
    page = browse(team)
    provider = f"/workspace/providers/{team.read('providers/main')['id']}"
    own = ("draft", "draft/tools", "versions", "versions/compare", "publish")
    for path in ("/assistants", provider, *(f"/assistants/bot/{each}" for each in own)):
        page.goto(path)
        check_page(page)
