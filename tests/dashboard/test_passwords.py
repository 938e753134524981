"""Changing a password, and getting back in without one."""

import io
import json
import re
import uuid

import pytest
from django.core import mail
from django.core.management import CommandError, call_command
from django.test import Client, override_settings

from tests.support.processes import eventually, free_port
from tests.support.team import Team

FIRST, SECOND = "a long and odd phrase", "another, odder phrase"


def choose_password(visitor, link):
    form = visitor.get(link, follow_redirects=True)
    return visitor.post(form.url, data={"password1": FIRST, "password2": FIRST})


def logs_in(visitor, team, password):
    sent = visitor.post("/login", data={"login": team.owner.email, "password": password})
    return sent.status_code == 302


def test_without_mail_the_operator_makes_a_link_and_the_password_can_then_change(team, visit):
    assert "manage.py reset_link" in visit().text("/account/reset")
    with pytest.raises(CommandError, match="No user"):
        call_command("reset_link", "nobody@example.com")
    printed = io.StringIO()
    call_command("reset_link", team.owner.email.upper(), stdout=printed, stderr=io.StringIO())
    link, user = printed.getvalue().strip(), visit()
    assert choose_password(visit(), link).status_code == 302
    assert "was used or has expired" in visit().text(link)

    assert logs_in(user, team, FIRST)
    new = {"password1": SECOND, "password2": SECOND}
    assert user.post("/account/password", data=new | {"oldpassword": "no"}).status_code == 200
    assert user.post("/account/password", data=new | {"oldpassword": FIRST}).status_code == 302
    assert logs_in(visit(), team, SECOND)


def test_with_mail_the_link_is_sent(team, visit, server):
    backend = "django.core.mail.backends.locmem.EmailBackend"
    with override_settings(MAIL_URL="memorymail://", EMAIL_BACKEND=backend, PUBLIC_URL=server.url):
        Client().post("/account/reset", {"email": team.owner.email})
    eventually(lambda: [each for each in mail.outbox if each.to == [team.owner.email]])
    choose_password(visit(), re.search(r"http\S+", mail.outbox[-1].body)[0])
    assert logs_in(visit(), team, FIRST)


def test_a_refusing_mail_server_does_not_show_which_addresses_have_accounts(team, server, caplog):
    nobody_listens = {"EMAIL_HOST": "127.0.0.1", "EMAIL_PORT": free_port()}
    backend = "django.core.mail.backends.smtp.EmailBackend"
    with override_settings(
        MAIL_URL="smtp://", EMAIL_BACKEND=backend, PUBLIC_URL=server.url, **nobody_listens
    ):
        addresses = (team.owner.email, "nobody@example.com")
        answers = [Client().post("/account/reset", {"email": each}) for each in addresses]
    assert {(each.status_code, each.url) for each in answers} == {(302, "/account/reset/sent")}
    eventually(lambda: "mail server did not take" in caplog.text)


def test_whoever_invites_a_strangers_address_gets_nothing_meant_for_it(team, visit):
    email, squatter = f"{uuid.uuid4().hex}@example.com", visit()
    link = team.ok("POST", "invitations", {"email": email})["url"]
    assert squatter.post(link, data={"password": SECOND}).status_code == 302

    printed, warned = io.StringIO(), io.StringIO()
    call_command("create_workspace", "Theirs", owner=email, stdout=printed, stderr=warned)
    theirs = Team(team.server_url, json.loads(printed.getvalue())["api_key"])
    assert "reset_link" in warned.getvalue()
    assert theirs.all("members") == []
    assert "Theirs" not in squatter.text("/")

    printed = io.StringIO()
    call_command("reset_link", email, stdout=printed, stderr=io.StringIO())
    choose_password(visit(), printed.getvalue().strip())
    assert [(each["email"], each["role"]) for each in theirs.all("members")] == [(email, "owner")]
    assert squatter.get("/").headers["location"].startswith("/login")
