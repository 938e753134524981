import pytest

from tests.support.dashboard import check_page

PASSWORD = "correct horse battery"


def with_password(team):
    team.owner.set_password(PASSWORD)
    team.owner.save()
    return team.owner.email


@pytest.mark.browser
def test_a_member_logs_in_by_keyboard_and_out_again(browse, team):
    email = with_password(team)
    page = browse()
    page.goto("/account/password")
    check_page(page)
    page.get_by_label("Email").fill(email.upper())
    page.keyboard.press("Tab")
    page.keyboard.type(PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url("**/account/password")
    check_page(page)
    page.get_by_label(f"Account: {email}").click()
    page.get_by_role("button", name="Log out").click()
    page.wait_for_url("**/login")
