"""A page's address names its workspace, so what one tab opens cannot misdirect another."""

import pytest
from playwright.sync_api import expect

from tests.support.dashboard import home
from tests.support.forms import Form

DRAFT = "/assistants/bot/draft"


@pytest.fixture
def second(team, outsider, mock):
    """Another workspace of the team's owner. Both have an assistant named `bot`."""
    from workspaces.models import Member

    Member.objects.create(workspace=outsider.workspace, user=team.owner, role="owner")
    outsider.provider(mock.url)
    for each in (team, outsider):
        each.assistant()
    return outsider


def prompt(team):
    return team.read("assistants/bot")["draft"]["prompt"]


def test_two_tabs_stay_in_their_own_workspaces(team, second, browse):
    first, theirs = browse(team), prompt(second)
    first.goto(DRAFT)
    other = first.context.new_page()
    other.goto("/")
    other.locator(".switcher summary").click()
    other.locator(f".switcher a[href*='{second.workspace.id}']").click()
    other.wait_for_url(f"**{home(second)}/assistants")

    for text in ("Once.", "Twice."):
        other.reload()
        first.locator("[name=prompt]").fill(text)
        with first.expect_event("load"):
            first.get_by_role("button", name="Save").click()
        expect(first.locator("[name=prompt]")).to_have_value(text)
    assert (prompt(team), prompt(second)) == ("Twice.", theirs)


def test_printed_links_open_in_the_workspace_of_their_run(team, second, visit):
    second.case()
    suite, owner = second.suite(), visit(team)
    run = second.all(f"suite-runs/{suite['id']}/results")[0]
    for link in (suite["url"], run["url"], f"{home(team)}/suite-runs/{suite['id']}"):
        owner.get(f"{home(team)}/assistants")
        opened = owner.get(link)
        assert opened.status_code == 200
        assert opened.url.path.startswith(home(second))


def test_a_form_that_names_no_workspace_is_not_guessed_at(team, second, visit):
    before = prompt(team), prompt(second)
    assert Form(visit(team), DRAFT).send({"prompt": "Where?"}).status_code == 409
    assert (prompt(team), prompt(second)) == before


def test_the_api_is_not_served_under_a_workspace(team, visit):
    assert visit(team).get(f"{home(team)}/api/v1/docs").status_code == 404
