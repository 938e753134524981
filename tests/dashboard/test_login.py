import pytest
from django.core.cache import cache

from tests.support.dashboard import check_page
from workspaces.models import User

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
    page.wait_for_url(lambda url: url.endswith("/account/password") and "/login" not in url)
    check_page(page)
    page.get_by_label(f"Account: {email}").click()
    page.get_by_role("button", name="Log out").click()
    page.wait_for_url("**/login")


@pytest.mark.standalone
def test_guessing_is_throttled_for_an_account_and_for_an_address(visit, team, request):
    request.addfinalizer(cache.clear)  # Other tests log in from this address too.
    email, stranger = with_password(team), visit()

    def attempt(login, password, forwarded):
        headers = {"X-Forwarded-For": f"192.0.2.{forwarded}"}
        return stranger.post("/login", data={"login": login, "password": password}, headers=headers)

    for number in range(5):
        assert "Too many" not in attempt(email, "a guess", number).text
    assert "Too many" in attempt(email, PASSWORD, 99).text
    # A forged header does not make each attempt come from an address of its own.
    others = [attempt(f"user{number}@example.com", "a guess", number) for number in range(17)]
    assert ["Too many" in others[place].text for place in (0, -1)] == [False, True]


def test_sign_up_is_off_and_no_page_allows_an_inline_script(visit):
    stranger = visit()
    refused = stranger.post("/signup", data={"email": "new@example.com", "password1": PASSWORD})
    assert "sessionid" not in refused.cookies
    assert not User.objects.filter(email="new@example.com").exists()
    policy = stranger.get("/login").headers["Content-Security-Policy"]
    assert "default-src 'self'" in policy
    assert "unsafe" not in policy
