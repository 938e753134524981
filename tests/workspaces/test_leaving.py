"""What a member handed out ends when they leave, and shrinks with their role."""

import uuid
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps

from tests.support.dashboard import parsed
from tests.support.team import Team
from workspaces.access.keys import NewKey, create_key
from workspaces.access.members import accept_invitation
from workspaces.actors import SCOPES, Actor
from workspaces.errors import Denied, NotFound
from workspaces.models import ApiKey, Invitation, Member, User


def new_user():
    return User.objects.create(email=f"{uuid.uuid4().hex}@example.com")


def token_of(invitation):
    return invitation["url"].rpartition("/")[2]


@pytest.fixture
def colleague(team):
    """A second owner, with a key, a key made by that key, and an invitation."""
    member = Member.objects.create(workspace=team.workspace, user=new_user(), role="owner")
    key, token = create_key(Actor.member(member), NewKey(name="own", scopes=list(SCOPES)))
    api = Team(team.server_url, token)
    return SimpleNamespace(
        member=member,
        key=key,
        api=api,
        derived=api.with_scopes("admin"),
        invitation=api.ok("POST", "invitations", {"email": "back@example.com", "role": "owner"}),
    )


def test_removal_ends_a_members_keys_and_invitations(team, colleague):
    email, as_they_were = colleague.member.email, Actor.member(colleague.member)
    assert [key["made_by"] for key in team.all("api-keys")].count(email) == 2
    assert [each["made_by"] for each in team.all("invitations")] == [email]
    team.ok("DELETE", f"members/{colleague.member.id}")
    assert colleague.api.get("assistants").status_code == 401
    assert colleague.derived.get("members").status_code == 401
    assert team.all("invitations") == []
    with pytest.raises(Denied):  # A request that was under way makes no key either.
        create_key(as_they_were, NewKey(name="late", scopes=["read"]))


def test_demotion_cuts_keys_down_and_ends_invitations(team, colleague):
    team.ok("PATCH", f"members/{colleague.member.id}", {"role": "viewer"})
    assert colleague.api.get("assistants").status_code == 200
    assert colleague.api.get("members").status_code == 403
    assert colleague.derived.get("members").status_code == 401
    assert team.all("invitations") == []


def test_a_key_that_was_taken_over_outlasts_its_maker(team, colleague, visit):
    owner = visit(team)
    assert "stop working: own, admin" in owner.get("/workspace/members", follow_redirects=True).text
    assert colleague.derived.post(f"api-keys/{colleague.key.id}/take-over").status_code == 403
    page = parsed(owner.get("/workspace/keys", follow_redirects=True))
    [action] = page.xpath(f"//form[contains(@action, '{colleague.key.id}/take-over')]/@action")
    owner.post(action)
    team.ok("DELETE", f"members/{colleague.member.id}")
    assert colleague.api.get("assistants").status_code == 200
    assert colleague.derived.get("members").status_code == 401


def test_joining_ends_the_other_invitations_for_that_address(team):
    user = new_user()
    low, high = (
        team.ok("POST", "invitations", {"email": user.email, "role": role})
        for role in ("viewer", "owner")
    )
    member = accept_invitation(token_of(low), user)
    team.ok("DELETE", f"members/{member.id}")
    with pytest.raises(NotFound):
        accept_invitation(token_of(high), user)


def test_the_upgrade_finds_makers_in_the_audit_log_and_ends_what_leavers_made(team, colleague):
    for table in (ApiKey, Invitation):
        table.objects.of(team.workspace).update(made_by="")
    colleague.member.delete()
    migration = import_module("workspaces.migrations.0003_find_makers")
    migration.find_makers_in(apps, team.workspace.id)
    assert {
        key["name"]: (key["made_by"], not key["revoked_at"]) for key in team.all("api-keys")
    } == {
        "all": (team.owner.email, True),
        "own": (colleague.member.email, False),
        "admin": (colleague.member.email, False),
    }
    assert team.all("invitations") == []
