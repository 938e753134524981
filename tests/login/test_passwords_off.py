"""With GREENROOM_PASSWORDS=false, only single sign-on and API keys get in."""

import pytest
from django.core.management import CommandError

from dashboard.accounts import confirming
from tests.support.dashboard import Visitor
from tests.support.databases import migrated_environment
from tests.support.login import (
    OTHER_PASSWORD,
    PASSWORD,
    add_second_factor,
    address,
    code_for,
    give_password,
    printed_by,
    query_of,
    who,
)
from tests.support.processes import Server, manage
from workspaces.access.claims import claim_link
from workspaces.models import User


def test_no_form_takes_a_password(sso, mailbox, visit, team, settings):
    give_password(team.owner)
    email, stranger, member = address(), visit(), visit(team)
    reset = stranger.get(printed_by("reset_link", team.owner.email)).headers["Location"]
    invitation = team.ok("POST", "invitations", {"email": email})["url"]
    settings.PASSWORDS, settings.SIGNUP = False, True

    typed = {"login": team.owner.email, "email": email, "password": PASSWORD}
    typed |= {"oldpassword": PASSWORD, "password1": OTHER_PASSWORD, "password2": OTHER_PASSWORD}
    for settings.MAIL_URL in ("memorymail://", ""):
        for path in ("/login", "/signup", "/account/reset", reset, invitation, claim_link(email)):
            assert stranger.post(path, data=typed).status_code == 403, path
            assert 'type="password"' not in stranger.get(path).text, path
    for path in ("/account/password", "/account/password/set"):
        assert member.post(path, data=typed).status_code == 403
    assert member.post("/account/confirm", data=typed).status_code == 200
    with pytest.raises(CommandError, match="sso_link"):
        printed_by("reset_link", team.owner.email)

    assert who(stranger) is None
    assert not User.objects.filter(email=email).exists()
    assert User.objects.get(id=team.owner.id).password == team.owner.password
    assert team.read("workspace")["name"] == "Test"


def test_a_new_owner_logs_in_and_confirms_through_the_provider(sso, visit, settings, monkeypatch):
    settings.PASSWORDS, email, owner = False, address(), visit()
    printed_by("create_workspace", "Acme", owner=email)
    subject = sso.person(email)
    sso.log_in(owner, subject)
    assert "Acme" in owner.text("/")

    monkeypatch.setattr(confirming, "CONFIRMED_AT", "as in an older session")
    assert "Confirm with single sign-on" in owner.text("/account/second-factor")
    assert query_of(sso.leave(owner, "/account/sso/confirm"))["prompt"] == "login"
    assert sso.log_in(owner, sso.person(address()), "/account/sso/confirm").status_code == 403
    assert "Confirm with single sign-on" in owner.text("/account/second-factor")
    sso.log_in(owner, subject, "/account/sso/confirm")
    add_second_factor(owner)
    assert sso.log_in(owner, subject, "/account/sso/confirm").status_code == 403


def test_the_first_start_gives_a_link_and_the_login_survives_a_backup_and_a_new_key(
    openid_provider, tmp_path
):
    sso, old, new = openid_provider, "A" * 43 + "=", "B" * 42 + "A="
    subject, backup = sso.person(address()), tmp_path / "backup.zip"
    chosen = {
        "GREENROOM_PASSWORDS": "false",
        "GREENROOM_OIDC_ISSUER": sso.url,
        "GREENROOM_OIDC_CLIENT_ID": "greenroom",
        "GREENROOM_OIDC_CLIENT_SECRET": "any secret",
    }
    env = migrated_environment(tmp_path / "old", GREENROOM_ENCRYPTION_KEYS=old, **chosen)
    with Server(env, "--no-worker") as first, Visitor(first.url) as owner:
        assert "Password" not in first.output
        assert "Connect single sign-on" in owner.text(first.printed("Link"))
        sso.log_in(owner, subject, claim=first.printed("Link").rpartition("/")[2])
        key, spare = add_second_factor(owner)
    env["GREENROOM_ENCRYPTION_KEYS"] = f"{new},{old}"
    assert "Encrypted 2 values" in manage(env, "rotate_keys").stdout
    manage(env, "backup", backup).check_returncode()

    env = migrated_environment(tmp_path / "new", GREENROOM_ENCRYPTION_KEYS=new, **chosen)
    assert manage(env, "restore", backup).stderr == ""
    with Server(env, "--no-worker") as second:
        for code in (code_for(key, steps=1), spare[0]):
            with Visitor(second.url) as owner:
                assert sso.log_in(owner, subject).headers["Location"] == "/login/code"
                owner.post("/login/code", data={"code": code})
                assert who(owner) == "owner@greenroom.localhost"
