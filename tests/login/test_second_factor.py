"""A second factor guards every way in, and only its holder or the operator removes it."""

import base64
import io
import re
import zlib
from zipfile import ZipFile

import pytest
from allauth.mfa.models import Authenticator
from django.contrib.sessions.models import Session
from django.core.management import CommandError
from django.core.signing import b64_decode

from dashboard.accounts import confirming
from operations.backups import write_backup
from tests.support.dashboard import words_of
from tests.support.login import (
    OTHER_PASSWORD,
    PASSWORD,
    add_second_factor,
    code_for,
    give_password,
    log_in,
    printed_by,
    recovery_codes,
    who,
)

pytestmark = pytest.mark.usefixtures("fresh_throttles")


@pytest.fixture
def factor(team, visit):
    give_password(team.owner)
    return add_second_factor(visit(team))


def enters(visitor, email, code):
    log_in(visitor, email)
    assert who(visitor) is None
    visitor.post("/login/code", data={"code": code})
    return who(visitor) == email


def test_each_code_logs_in_once(factor, team, visit):
    (key, spare), email = factor, team.owner.email
    assert not enters(visit(), email, code_for(key, steps=5))
    for code in (code_for(key, steps=1), spare[0]):
        assert [enters(visit(), email, code) for _ in range(2)] == [True, False]

    user = visit(team)
    assert recovery_codes(user) == spare[1:]
    user.post("/account/recovery-codes")
    assert not enters(visit(), email, spare[1])
    assert enters(visit(), email, recovery_codes(user)[0])


def test_the_code_that_turned_it_on_logs_nobody_in(team, visit):
    give_password(team.owner)
    user = visit(team)
    [key] = user.html("/account/second-factor").xpath("//input[@id='key']/@value")
    user.post("/account/second-factor", data={"code": (code := code_for(key))})
    assert not enters(visit(), team.owner.email, code)


def test_the_table_of_sessions_does_not_show_a_key_that_waits_for_its_first_code(team, visit):
    user = visit(team)
    [key] = user.html("/account/second-factor").xpath("//input[@id='key']/@value")
    session = Session.objects.get(pk=user.cookies["sessionid"])
    assert key in str(session.get_decoded())
    # Django compresses what it signs wherever that is shorter, and then puts a dot first.
    stored = b64_decode(session.session_data.partition(":")[0].lstrip(".").encode())
    assert key.encode() not in (
        zlib.decompress(stored) if session.session_data[0] == "." else stored
    )


def test_the_qr_code_has_its_own_white_ground(team, visit):
    [source] = visit(team).html("/account/second-factor").xpath("//main//img/@src")
    assert re.search(b'<rect [^>]*fill="white"/><path', base64.b64decode(source.partition(",")[2]))


def test_guessing_is_throttled_however_often_the_password_is_given(factor, team, visit):
    for _ in range(5):
        assert not enters(visit(), team.owner.email, "000")
    assert not enters(visit(), team.owner.email, code_for(factor[0], steps=1))


def test_a_login_that_awaits_its_code_can_be_cancelled(factor, team, visit):
    visitor = visit()
    log_in(visitor, team.owner.email)
    assert visitor.post("/login/code", data={"credential": "{}"}).status_code == 200
    visitor.post("/logout")
    assert visitor.get("/login/code").headers["Location"] == "/login"


def test_no_link_and_no_provider_gets_past_it(factor, sso, team, outsider, visit):
    email, visitor = team.owner.email, visit()
    form = visitor.get(printed_by("reset_link", email), follow_redirects=True)
    visitor.post(form.url, data=dict.fromkeys(("password1", "password2"), OTHER_PASSWORD))
    assert log_in(visit(), email, OTHER_PASSWORD).headers["Location"] == "/login/code"
    link = outsider.ok("POST", "invitations", {"email": email})["url"]
    assert visitor.post(link, data={"password": PASSWORD}).status_code == 403
    claim = printed_by("sso_link", email).rpartition("/")[2]
    subject = sso.person(email)
    for form in ({"claim": claim}, {}, {"invitation": link.rpartition("/")[2]}):
        assert sso.log_in(visitor, subject, **form).headers["Location"] == "/login/code"
        assert who(visitor) is None
    assert len(outsider.all("members")) == 1
    code = code_for(factor[0], steps=1)
    onward = visitor.post("/login/code", data={"code": code}).headers["Location"]
    visitor.post(onward)
    assert len(outsider.all("members")) == 2


def test_the_operator_removes_it_and_the_members_page_and_audit_log_follow(factor, team, visit):
    def shown():
        word = words_of(visit(team).html("/workspace/members").xpath("//tbody/tr/td[3]")[0])
        assert team.all("members")[0]["second_factor"] == (word == "On")
        return word

    assert shown() == "On"
    printed_by("remove_second_factor", team.owner.email.upper())
    with pytest.raises(CommandError, match="no second factor"):
        printed_by("remove_second_factor", team.owner.email)
    assert shown() == "Off"
    assert log_in(visit(), team.owner.email).headers["Location"] == "/"
    assert [(each["action"], each["actor"]) for each in team.all("audit-log")][:2] == [
        ("account.second_factor_removed", "the server's operator"),
        ("account.second_factor_added", team.owner.email),
    ]


def test_an_old_session_changes_no_way_in_until_it_is_confirmed(factor, team, visit, monkeypatch):
    user = visit(team)
    with monkeypatch.context() as later:
        later.setattr(confirming, "_LASTS_SECONDS", 0)
        paths = ("second-factor/remove", "recovery-codes", "sso/connect", "password/set")
        answers = [user.post(f"/account/{path}") for path in paths]
        for answer in [*answers, user.get("/account/recovery-codes")]:
            assert "/account/confirm?next=" in answer.headers["Location"]
    assert user.post("/account/confirm", data={"password": PASSWORD}).status_code == 200
    assert user.post("/account/confirm", data={"code": factor[1][0]}).status_code == 302
    user.post("/account/second-factor/remove")
    assert not Authenticator.objects.filter(user=team.owner).exists()
    assert user.post("/account/confirm", data={"password": OTHER_PASSWORD}).status_code == 200
    assert user.post("/account/confirm", data={"password": PASSWORD}).status_code == 302


def test_its_secrets_are_encrypted_in_a_backup(factor, team):
    write_backup(file := io.BytesIO())
    rows = ZipFile(file).read("tables/mfa.authenticator.jsonl").decode()
    assert rows.count(str(team.owner.id)) == 2
    assert factor[0] not in rows + str([each.get_decoded() for each in Session.objects.all()])
    seed = Authenticator.objects.get(user=team.owner, type="recovery_codes").data["seed"]
    assert seed.startswith("gAAAA")  # So does every Fernet token.
