"""Who gets which account through an OpenID provider."""

import re

import pytest
from allauth.socialaccount.models import SocialAccount, SocialToken
from django.contrib.sessions.models import Session

from tests.support.dashboard import check_page
from tests.support.login import (
    PASSWORD,
    add_second_factor,
    address,
    code_for,
    give_password,
    log_in,
    printed_by,
    query_of,
    squat,
    who,
)
from workspaces.models import Member, User


def token_of(link):
    return link.rpartition("/")[2]


def test_chromium_logs_in_through_the_provider_and_adds_a_second_factor(sso, browse, team):
    email = address()
    subject, page = sso.person(email), browse()
    # The provider's page wants a style sheet and an icon. Their failure would count as a fault.
    page.route(re.compile(r"^https:|/favicon\.ico$"), lambda route: route.fulfill(body=""))

    def through_the_provider(button):
        page.get_by_role("button", name=button).click()
        page.get_by_placeholder("sub").fill(subject)
        page.get_by_role("button", name="Authorize").click()

    page.goto(team.ok("POST", "invitations", {"email": email})["url"])
    through_the_provider("Join with single sign-on")
    page.get_by_label(f"Account: {email}").click()
    page.get_by_role("link", name="Login and security").click()
    page.get_by_role("link", name="Add a second factor").click()
    key = page.get_by_label("Key", exact=True).input_value()
    page.get_by_label("Code", exact=True).fill(code_for(key))
    page.get_by_role("button", name="Turn on").click()
    page.get_by_role("link", name="Done").click()
    page.get_by_role("button", name="Turn off").wait_for()
    check_page(page)
    page.get_by_label(f"Account: {email}").click()
    page.get_by_role("button", name="Log out").click()
    page.wait_for_url("**/login")

    page.goto("/workspace/wallet")
    through_the_provider("Log in with single sign-on")
    page.get_by_label("Code").fill(code_for(key, steps=1))
    page.keyboard.press("Enter")
    page.wait_for_url("**/workspace/wallet")
    assert email in [each["email"] for each in team.all("members")]


def test_no_page_in_chromium_reaches_another_host_than_the_tests_own(sso, browse):
    """Both of these hosts are loopback too, so nothing leaves the machine if this fails."""
    from playwright.sync_api import Error

    page, document = browse(), f"{sso.url}/.well-known/openid-configuration"
    with pytest.raises(Error, match="ERR_NAME_NOT_RESOLVED"):
        page.goto(document.replace("localhost", "elsewhere.localhost"))
    with pytest.raises(Error, match="ERR_NAME_NOT_RESOLVED"):
        browse().goto(document.replace("localhost", "127.0.0.2"))


def test_an_account_takes_sign_up_or_an_invitations_link(sso, visit, team, settings):
    email, visitor = address(), visit()
    subject = sso.person(email)
    team.ok("POST", "invitations", {"email": email})
    assert "sign-up is closed" in sso.log_in(visitor, subject).text
    for_another = token_of(team.ok("POST", "invitations", {"email": address()})["url"])
    assert "This invitation is for" in sso.log_in(visitor, subject, invitation=for_another).text
    assert not User.objects.filter(email=email).exists()

    settings.SIGNUP = True
    sso.log_in(visitor, subject)
    assert who(visitor) == email
    [member] = Member.everywhere.filter(user__email=email)
    assert (member.workspace.name, member.user.email_verified) == (f"{email}'s workspace", True)
    assert not member.user.has_usable_password()


@pytest.mark.parametrize("signup", [False, True])
def test_an_address_that_is_not_verified_joins_no_account(sso, visit, team, settings, signup):
    settings.SIGNUP, visitor = signup, visit()
    for verified in (False, None, "false", 1):
        refused = sso.log_in(visitor, sso.person(team.owner.email, verified))
        assert (refused.status_code, who(visitor)) == (403, None), verified
    assert not SocialAccount.objects.filter(user=team.owner).exists()


def test_a_letter_that_only_becomes_the_addresss_in_lower_case_joins_nothing(sso, visit):
    email, visitor = address(), visit()
    printed_by("create_workspace", "Theirs", owner=email)
    sso.log_in(visitor, sso.person(email.replace("k", "\N{KELVIN SIGN}")))
    assert who(visitor) is None
    sso.log_in(visitor, sso.person(email.upper(), "true"))
    assert who(visitor) == email


def test_the_subject_and_not_the_address_names_a_person_from_then_on(sso, visit, team, outsider):
    subject, later, newcomer = sso.person(team.owner.email), visit(), visit()
    sso.log_in(visit(), subject)
    sso.person(outsider.owner.email, subject=subject)
    sso.log_in(later, subject)
    assert who(later) == team.owner.email
    assert "another identity" in sso.log_in(newcomer, sso.person(team.owner.email)).text
    assert who(newcomer) is None


def test_the_same_subject_at_another_issuer_is_a_stranger(sso, visit, team, settings, monkeypatch):
    subject, visitor = sso.person(team.owner.email), visit()
    sso.log_in(visit(), subject)
    monkeypatch.setattr(sso, "url", sso.url.replace("localhost", "127.0.0.1"))
    settings.OIDC_ISSUER = sso.url
    assert "no account here" in sso.log_in(visitor, sso.person(address(), subject=subject)).text
    assert who(visitor) is None
    sso.log_in(visitor, sso.person(team.owner.email))
    assert who(visitor) == team.owner.email


@pytest.mark.parametrize("proof", ["provider", "sso_link", "reset_link"])
def test_the_first_proof_of_an_address_ends_all_that_a_squatter_had(sso, visit, team, proof):
    email, theirs, owner, again = address(), sso.person(address()), visit(), visit()
    squatter = squat(team, visit(), email)
    sso.log_in(squatter, theirs, "/account/sso/connect")
    key, _ = add_second_factor(squatter)
    half_way = visit()
    assert log_in(half_way, email).headers["Location"] == "/login/code"

    if proof == "provider":
        sso.log_in(owner, sso.person(email))
    elif proof == "sso_link":
        sso.log_in(owner, sso.person(email, None), claim=token_of(printed_by(proof, email)))
    else:
        form = owner.get(printed_by(proof, email), follow_redirects=True)
        owner.post(form.url, data=dict.fromkeys(("password1", "password2"), "the owner's phrase"))
        log_in(owner, email, "the owner's phrase")

    assert "No second factor yet" in owner.text("/account/security")
    assert who(owner) == email
    assert User.objects.get(email=email).email_verified
    half_way.post("/login/code", data={"code": code_for(key, steps=1)})
    log_in(again, email, PASSWORD)
    sso.log_in(again, theirs)
    assert [who(each) for each in (squatter, half_way, again)] == [None, None, None]


def test_connecting_from_inside_keeps_the_password_and_verifies_the_address(sso, visit, team):
    email, later = address(), visit()
    user, subject = squat(team, visit(), email), sso.person(email)
    sso.log_in(user, subject, "/account/sso/connect")
    assert User.objects.get(email=email).email_verified
    assert sso.log_in(visit(team), subject, "/account/sso/connect").status_code == 409
    log_in(later, email)
    assert who(later) == email
    later.post("/account/sso/disconnect")
    actions = [each["action"] for each in team.all("audit-log") if each["subject"] == email]
    assert {"account.sso_connected", "account.verified", "account.sso_disconnected"} < set(actions)


def test_the_only_way_in_cannot_be_disconnected(sso, visit, team):
    user = visit()
    sso.log_in(user, sso.person(team.owner.email))
    assert user.post("/account/sso/disconnect").status_code == 409
    assert SocialAccount.objects.filter(user=team.owner).exists()


def test_the_operators_link_works_once_and_sets_no_password(sso, visit, team):
    give_password(team.owner)
    link, user, late = printed_by("sso_link", team.owner.email), visit(), visit()
    assert user.post(link, data={"password": "a phrase of my own"}).status_code == 403
    sso.log_in(user, sso.person(address(), None), claim=token_of(link))
    sso.log_in(late, sso.person(address()), claim=token_of(link))
    assert (who(user), who(late)) == (team.owner.email, None)


def test_an_answer_counts_once_and_only_in_the_browser_that_asked(sso, visit, team):
    asker, other = visit(), visit()
    authorization = sso.leave(asker, next="https://elsewhere.example/")
    assert query_of(authorization)["code_challenge_method"] == "S256"
    answer = sso.come_back(authorization, sso.person(team.owner.email))
    assert (other.get(answer).status_code, who(other)) == (403, None)
    assert asker.get(answer).headers["Location"] == "/"
    assert asker.get(answer).status_code == 403


def test_no_token_is_kept_and_an_identity_goes_with_its_user(sso, visit, team, server, settings):
    user = visit()
    sso.log_in(user, sso.person(team.owner.email))
    session = Session.objects.get(pk=user.cookies["sessionid"]).get_decoded()
    assert "eyJ" not in str(session) + server.output  # Every JWT begins so.
    assert settings.OIDC_CLIENT_SECRET not in str(session) + server.output
    assert not SocialToken.objects.exists()
    assert SocialAccount.objects.get(user=team.owner).extra_data == {"email": team.owner.email}

    add_second_factor(user)
    assert team.delete("workspace", params={"confirm": "Test"}).is_success
    assert not SocialAccount.objects.filter(user_id=team.owner.id).exists()
    assert not User.objects.filter(id=team.owner.id).exists()
