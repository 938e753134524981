import base64
import threading

import pytest
from playwright.sync_api import expect

from tests.support.dashboard import check_page

pytestmark = [pytest.mark.browser, pytest.mark.standalone]

TAB = "/assistants/bot/tests"
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_statuses_change_live_and_failures_are_read_by_keyboard(browse, team, mock):
    released = threading.Event()
    mock.answer(lambda request: released.wait(60) and "OK")
    team.assistant(tools=[{"id": "lookup"}])
    failing = {"evaluations": [{"type": "contains", "value": "never"}]}
    team.cases({"name": "first", **failing}, {"name": "second"}, {"name": "third", **failing})
    page = browse(team)
    page.goto(TAB)
    button(page, "Run all").click()
    expect(page.locator("#estimate")).to_contain_text("3 cases, 3 runs")
    page.keyboard.press("Enter")
    expect(page.get_by_text("0 of 3 done")).to_be_visible()
    button(page, "Cancel").click()
    expect(page.locator("tr[data-status=idle]")).to_have_count(3)

    page.get_by_label("Select all on this page").check()
    button(page, "Run selected").click()
    page.get_by_label("Repeats").fill("2")
    expect(page.locator("#estimate")).to_contain_text("3 cases, 6 runs")
    button(page, "Start").click()
    expect(page.locator("tr[data-status=running]")).to_have_count(3)
    second = page.get_by_label("Select second")
    second.check()
    released.set()
    expect(page.locator("tr[data-status=failed]")).to_have_count(2)
    expect(page.locator("tr[data-status=passed]")).to_have_count(1)
    expect(second).to_be_checked()
    expect(second).to_be_focused()
    expect(page.get_by_text("Not reached")).to_be_visible()

    title = page.locator("#panel h2")
    for key, name in (("j", "first"), ("j", "third"), ("k", "first")):
        page.keyboard.press(key)
        expect(title).to_have_text(name)
    check_page(page)
    page.reload()
    expect(title).to_have_text("first")
    page.keyboard.press("Escape")
    expect(title).to_be_hidden()
    expect(page.get_by_role("link", name="first", exact=True)).to_be_focused()

    page.get_by_label("Search cases").fill("thi")
    expect(page.locator("tbody tr")).to_have_count(1)
    assert page.url.endswith("?search=thi")
    page.get_by_label("More for third").click()
    button(page, "Delete").first.click()
    button(page, "Confirm").click()
    expect(page.get_by_text("No case matches")).to_be_visible()
    assert [case["name"] for case in team.all("assistants/bot/test-cases")] == ["first", "second"]

    suite = team.all("assistants/bot/suite-runs")[0]
    for path in ("/runs", "/assistants/bot/suite-runs", suite["url"]):
        page.goto(path)
        check_page(page)


def test_a_case_with_an_upload_is_written_run_and_read(browse, team, mock):
    team.assistant()
    page = browse(team, "editor")
    page.goto(TAB)
    page.get_by_role("link", name="Write the first case").click()
    page.get_by_label("Message", exact=True).fill("What is this?")
    page.get_by_label("Type", exact=True).select_option("conversation")
    expect(page.get_by_role("textbox", name="Text", exact=True)).to_have_value("What is this?")
    expect(page.get_by_label("Scenario")).to_be_visible()
    page.get_by_label("Type", exact=True).select_option("streaming")
    button(page, "Add attachment").click()
    picture = {"name": "a.txt", "mimeType": "text/plain", "buffer": PIXEL}
    page.get_by_label("Upload a file").set_input_files(picture)
    expect(page.get_by_label("Media type")).to_have_value("image/png")
    button(page, "Add evaluation").click()
    page.get_by_role("textbox", name="Text", exact=True).fill("OK")

    button(page, "Save").click()
    expect(page.get_by_label("Name", exact=True)).to_be_focused()
    check_page(page)
    page.keyboard.type("sees a picture")
    button(page, "Save and run").click()
    expect(page.locator("tr[data-status=passed]")).to_have_count(1)
    expect(page.get_by_alt_text("Uploaded image")).to_have_js_property("naturalWidth", 1)
    assert [part["type"] for part in mock.requests[0].said] == ["text", "image_url"]

    page.get_by_label("Open as a page").click()
    page.wait_for_url("**/runs/*")
    check_page(page)
    first = page.url
    button(page, "Run again").click()
    expect(page).not_to_have_url(first)
    expect(page.get_by_text("1 of 1 passed")).to_be_visible()
