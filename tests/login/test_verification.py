"""Where there is mail, an account belongs to whoever can read that address's."""

import json

import pytest
from django.core import mail

from tests.support.login import (
    OTHER_PASSWORD,
    PASSWORD,
    add_second_factor,
    address,
    log_in,
    printed_by,
    squat,
    who,
)
from tests.support.team import Team
from workspaces.models import User


@pytest.fixture
def earlier(team, visit):
    """An unverified account with a second factor, from before the server had mail."""
    visitor = squat(team, visit(), address())
    add_second_factor(visitor)
    return visitor, who(visitor)


def test_without_mail_sign_up_logs_in_at_once(visit, settings, fresh_throttles):
    settings.SIGNUP, email, visitor = True, address(), visit()
    visitor.post("/signup", data={"email": email, "password1": PASSWORD})
    assert who(visitor) == email
    assert not User.objects.get(email=email).email_verified


def test_sign_up_opens_no_account_until_the_link_is_used(mailbox, visit, settings, team):
    settings.SIGNUP, email, stranger, owner = True, address(), visit(), visit()
    sent = stranger.post("/signup", data={"email": email.upper(), "password1": OTHER_PASSWORD})
    link = mailbox(email)
    assert "Create your account" in owner.text(link)
    assert "too short" in owner.post(link, data={"password": "short"}).text
    assert not User.objects.filter(email=email).exists()
    owner.post(link, data={"password": PASSWORD})
    assert (who(owner), who(stranger)) == (email, None)
    assert User.objects.get(email=email).email_verified
    assert stranger.post(link, data={"password": OTHER_PASSWORD}).status_code == 404

    taken = stranger.post("/signup", data={"email": team.owner.email})
    assert (taken.status_code, "Check your mail" in taken.text) == (sent.status_code, True)
    assert mailbox(team.owner.email).endswith("/login")


def test_a_link_expires_and_ends_with_sign_up(mailbox, visit, settings):
    settings.SIGNUP, email, visitor = True, address(), visit()
    visitor.post("/signup", data={"email": email})
    link, settings.SIGNUP = mailbox(email), False
    assert visitor.post(link, data={"password": PASSWORD}).status_code == 403
    assert visitor.get(link[:-1]).status_code == 404
    settings.PASSWORD_RESET_TIMEOUT = -1
    assert visitor.get(link).status_code == 404


def test_an_inviter_cannot_open_the_invited_account_or_flood_its_mail(mailbox, visit, team):
    email, inviter, invited = address(), visit(), visit()
    link = team.ok("POST", "invitations", {"email": email})["url"]
    answers = [inviter.post(link, data={"password": PASSWORD}).status_code for _ in range(6)]
    assert answers == [200] * 5 + [429]
    assert not User.objects.filter(email=email).exists()
    invited.post(mailbox(email), data={"password": PASSWORD})
    assert who(invited) == email
    assert email in [each["email"] for each in team.all("members")]


@pytest.mark.parametrize("way", ["sign-up", "invitation", "create_workspace"])
def test_the_owner_gets_past_a_squatter_unaided(earlier, mailbox, visit, outsider, settings, way):
    (squatter, email), owner, joined = earlier, visit(), None
    if way == "sign-up":
        settings.SIGNUP = True
        owner.post("/signup", data={"email": email})
    elif way == "invitation":
        owner.post(outsider.ok("POST", "invitations", {"email": email})["url"])
        joined = outsider
    else:
        key = json.loads(printed_by(way, "Theirs", owner=email))["api_key"]
        joined = Team(outsider.server_url, key)
    onward = owner.post(mailbox(email), data={"password": OTHER_PASSWORD}).headers["Location"]
    assert "Put nothing into a workspace that you do not know" in owner.text(onward)
    if way == "invitation":
        owner.post(onward)
    log_in(again := visit(), email, PASSWORD)
    assert [who(each) for each in (owner, squatter, again)] == [email, None, None]
    assert "No second factor yet" in owner.text("/account/security")
    assert not joined or email in [each["email"] for each in joined.all("members")]


def test_an_earlier_user_logs_in_and_verifies_without_losing_anything(earlier, mailbox, visit):
    user, email = earlier
    assert log_in(visit(), email).headers["Location"] == "/login/code"
    user.post("/account/verify")
    user.post(mailbox(email))
    assert User.objects.get(email=email).email_verified
    assert who(user) == email
    assert log_in(visit(), email).headers["Location"] == "/login/code"


def test_a_second_factor_waits_for_the_address_since_its_proof_would_end_it(mailbox, visit, team):
    user = visit(team, "editor")
    assert user.get("/account/second-factor").headers["Location"].endswith("/account/security")
    assert "Verify your address first" in user.text("/account/security")


def test_mail_proves_an_address_that_the_provider_does_not(mailbox, sso, visit, team):
    email, visitor = address(), visit()
    subject = sso.person(email, verified=None)
    invitation = team.ok("POST", "invitations", {"email": email})["url"].rpartition("/")[2]
    assert "Check your mail" in sso.log_in(visitor, subject, invitation=invitation).text
    assert not User.objects.filter(email=email).exists()
    sso.log_in(visitor, subject, claim=mailbox(email).rpartition("/")[2])
    assert who(visitor) == email
    assert not [each for each in mail.outbox if each.to == [email]]
    assert email in [each["email"] for each in team.all("members")]
