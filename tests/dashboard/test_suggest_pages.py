import pytest

from tests.support.dashboard import check_page, home
from tests.support.proposing import CASES, PROMPT, RETURNS, SHIPPING, shop


@pytest.fixture(autouse=True)
def assistant(team, mock):
    mock.answer(shop)
    team.assistant(prompt=PROMPT)


def experiment(team, kind, **body):
    started = team.ok("POST", "assistants/bot/experiments", {"kind": kind, **body})
    return f"{home(team)}/experiments/{team.ended('experiments', started)['id']}"


def stored(team):
    return [(case["name"], case["tags"]) for case in team.all("assistants/bot/test-cases")]


@pytest.mark.browser
def test_an_unprotected_rule_leads_to_an_accepted_case(team, browse):
    from playwright.sync_api import expect

    team.cases(CASES[RETURNS])
    page = browse(team)
    page.goto(experiment(team, "rules"))
    expect(page.locator("[data-outcome=protected]")).not_to_contain_text("Suggest")
    page.get_by_role("link", name=f"Suggest a case for: {SHIPPING}").click()
    expect(page.locator("#estimate")).to_contain_text("about 16 runs")
    page.get_by_role("button", name="Start").click()
    edit = page.get_by_role("link", name="Edit shipping")
    expect(edit).to_be_visible(timeout=120_000)
    expect(page.locator(".proposal")).to_contain_text("Proved")
    check_page(page)
    assert stored(team) == [("returns", [])]

    edit.click()
    page.locator("[name=name]").fill("returns")
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_text("Another active case is named")).to_be_visible()
    page.locator("[name=name]").fill("shipping is free")
    page.get_by_role("button", name="Accept").click()
    expect(page.get_by_role("link", name="Accepted")).to_be_visible()
    assert stored(team) == [("returns", []), ("shipping is free", ["model-written"])]
    assert team.suite()["counts"]["passed"] == 2


def test_the_empty_tests_tab_offers_a_first_suite_of_which_the_proved_cases_are_ticked(team, visit):
    owner, viewer = visit(team), visit(team, "viewer")
    assert "Suggest" not in viewer.text("/assistants/bot/tests")
    [link] = owner.html("/assistants/bot/tests").xpath("//a[contains(., 'Suggest')]/@href")
    started = owner.post(link, data={"kind": "suggest"}).headers["Location"]
    team.ended("experiments", {"id": started.rpartition("/")[2]})
    assert not viewer.html(started).xpath("//input[@name='proposal']")
    ticked = owner.html(started).xpath("//input[@name='proposal'][@checked]/@value")
    owner.post(f"{started}/accept", data={"proposal": ticked})
    assert stored(team) == [("returns", ["model-written"]), ("shipping", ["model-written"])]
