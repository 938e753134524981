"""Changing a password, and getting back in without one."""

import io
import re

import pytest
from django.core import mail
from django.core.management import CommandError, call_command
from django.test import Client, override_settings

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
    assert mail.outbox[-1].to == [team.owner.email]
    choose_password(visit(), re.search(r"http\S+", mail.outbox[-1].body)[0])
    assert logs_in(visit(), team, FIRST)
