"""Pages offer to grade again where only checks changed, and try unsaved checks on recent runs."""

import pytest
from playwright.sync_api import expect

HELLO, BYE = ({"evaluations": [{"type": "contains", "value": v}]} for v in ("Hello", "Bye"))


@pytest.fixture
def case(team, mock):
    team.assistant()
    mock.answer("Hello there")
    stored = team.case(**BYE)
    team.suite(repeats=2)
    return stored


def test_the_tests_tab_offers_to_grade_again_and_the_run_links_to_its_original(
    browse, team, mock, case
):
    team.ok("PATCH", f"test-cases/{case['id']}", HELLO)
    page = browse(team)
    page.goto("/assistants/bot/tests")
    expect(page.get_by_text("Only the checks of 1 case have changed")).to_be_visible()
    page.get_by_role("button", name="Run all").click()
    expect(page.locator("#estimate")).to_contain_text("Only the checks of 1 case")
    page.get_by_label("Grade stored conversations again").check()
    expect(page.locator("#estimate")).to_contain_text("1 case is graded again")
    page.get_by_role("button", name="Close").click()
    page.get_by_role("button", name="Grade again").click()
    expect(page.locator("#case-rows tr[data-status=passed]")).to_be_visible()
    expect(page.get_by_role("button", name="Grade again")).to_have_count(0)
    run = team.all("runs")[0]
    page.goto(f"/runs/{run['id']}")
    page.get_by_role("link", name="the original run").click()
    page.wait_for_url(f"**/runs/{run['regraded_from']}")
    assert len(mock.requests) == 2


def test_the_publish_tab_asks_before_it_plays_what_could_be_graded_again(browse, team, mock, case):
    team.ok("PATCH", f"test-cases/{case['id']}", HELLO)
    page = browse(team)
    page.goto("/assistants/bot/publish")
    page.get_by_role("button", name="Grade again").click()
    expect(page.locator("#publish")).to_be_enabled()
    assert len(mock.requests) == 2


def test_unsaved_checks_are_tried_on_recent_runs_and_change_nothing(browse, team, mock, case):
    def stored():
        return team.read(f"test-cases/{case['id']}"), team.read("assistants/bot/gate")

    before, page = stored(), browse(team)
    page.goto(f"/test-cases/{case['id']}")
    text = page.locator("input[value=Bye]:visible")
    text.fill("")
    page.get_by_role("button", name="Try these checks").click()
    expect(page.locator("#tried .field-error")).to_be_visible()
    text.fill("Hello")
    page.get_by_role("button", name="Try these checks").click()
    expect(page.locator("#tried td:nth-child(2)")).to_have_text(["Passed", "Passed"])
    expect(page.locator("#tried td:nth-child(1)")).to_have_text(["Failed", "Failed"])
    assert (stored(), len(mock.requests)) == (before, 2)
