"""The workspace's own pages: settings, people, keys, money and the audit log."""

import uuid

import pytest

from tests.support.dashboard import home, parsed, words_of
from tests.support.team import Api

MARKUP = "<img src=x onerror=alert(1)>"
PASSWORD = "a long and odd phrase"


def invite(owner, role="editor", email=None):
    email = email or f"new-{uuid.uuid4().hex[:8]}@example.com"
    page = parsed(owner.post("/workspace/members", data={"email": email, "role": role}))
    return email, page.get_element_by_id("shown-once").value


def roles(team):
    return {member["email"]: member["role"] for member in team.all("members")}


def test_an_invitation_makes_an_account_once(team, visit):
    email, link = invite(visit(team), "viewer")
    guest = visit()
    assert "Join Test" in guest.text(link)
    assert "too short" in guest.post(link, data={"password": "short"}).text
    assert email not in roles(team)

    assert guest.post(link, data={"password": PASSWORD}).status_code == 302
    assert roles(team)[email] == "viewer"
    assert "Name and caps" in guest.text("/workspace")
    assert visit().get(link).status_code == 404


def test_an_invitation_never_opens_an_account_that_exists(team, outsider, visit):
    email, link = invite(visit(team), email=outsider.owner.email.upper())
    assert "Log in to join" in visit().text(link)
    assert visit().post(link, data={"password": PASSWORD}).status_code == 403
    assert visit(team, "viewer").post(link).status_code == 403
    assert email.lower() not in roles(team)

    assert visit(outsider).post(link).status_code == 302
    assert roles(team)[email.lower()] == "editor"


def test_a_withdrawn_invitation_stops_working(team, visit):
    owner = visit(team)
    _, link = invite(owner)
    [action] = owner.html("/workspace/members").xpath("//form[contains(@action, 'withdraw')]")
    owner.post(action.action)
    assert visit().get(link).status_code == 404


def test_roles_change_and_a_workspace_keeps_an_owner(team, visit):
    owner, other = visit(team), visit(team, "viewer")
    ids = {member["email"]: member["id"] for member in team.all("members")}
    own, others = (f"/workspace/members/{ids[each.user.email]}" for each in (owner, other))
    assert owner.post(f"{own}/role", data={"role": "viewer"}).status_code == 409
    assert owner.post(f"{own}/remove").status_code == 409
    assert owner.post(f"{others}/role", data={"role": "king"}).status_code == 400

    owner.post(f"{others}/role", data={"role": "editor"})
    assert roles(team)[other.user.email] == "editor"
    owner.post(f"{others}/remove")
    assert other.get("/workspace").status_code == 403


def test_a_key_is_shown_once_and_can_be_revoked(team, visit, server):
    owner = visit(team)
    assert "at least one scope" in owner.post("/workspace/keys", data={"name": "CI"}).text
    made = owner.post("/workspace/keys", data={"name": MARKUP, "scopes": "read", "days": 7})
    key = parsed(made).get_element_by_id("shown-once").value
    listed = owner.get("/workspace/keys")
    assert key not in listed.text
    assert MARKUP in words_of(parsed(listed))

    with Api(server.url, key) as api:
        assert api.get("assistants").status_code == 200
        assert api.post("assistants", json={"slug": "x"}).status_code == 403
        owner.post(parsed(listed).xpath("//form[contains(@action, 'revoke')]/@action")[0])
        assert api.get("assistants").status_code == 401


def test_credit_and_budgets_reach_the_wallet_the_ledger_and_the_audit_log(team, visit):
    team.assistant()
    owner = visit(team)
    assert "No spending limit" in owner.text("/workspace/wallet")
    assert parsed(owner.post("/workspace/wallet", data={"amount": "-1"})).find_class("field-error")
    owner.post("/workspace/wallet", data={"amount": "12.50"})
    owner.post("/workspace/budgets/bot", data={"run_budget": "0.25"})
    assert owner.post("/workspace/budgets/bot", data={"run_budget": "lots"}).status_code == 400

    assert float(team.read("wallet")["balance"]) == 12.5
    assert float(team.read("assistants/bot")["run_budget"]) == 0.25
    team.ok("PATCH", "providers/main", {"prices": {"mock": {"input": 1000, "output": 0}}})
    team.run(team.case(name=MARKUP))
    ledger = owner.text("/workspace/wallet")
    assert f"Credit by {team.owner.email} +$12.50" in ledger
    assert f"{MARKUP} · bot -$0.01" in ledger
    found = owner.text("/workspace/audit", search="WALLET")
    assert "wallet.credited" in found
    assert "key.created" not in found


def test_a_workspace_is_made_renamed_switched_and_deleted(team, visit):
    owner = visit(team)
    second = owner.post("/workspaces/new", data={"name": "Second"}).headers["Location"]
    owner.post(f"{second}workspace", data={"name": MARKUP, "max_concurrency": 3})
    assert f"Delete {MARKUP}?" in owner.text("/workspace/delete")
    refused = owner.post(f"{second}workspace/delete", data={"confirm": "Test"})
    assert "its name exactly" in refused.text

    page = owner.html(f"{home(team)}/workspace/delete")
    assert "Delete Test?" in words_of(page)
    owner.post(f"{home(team)}/workspace/delete", data={"confirm": "Test"})
    assert team.get("assistants").status_code == 401
    assert f"Delete {MARKUP}?" in owner.text("/workspace/delete")


@pytest.mark.parametrize("role", ["viewer", "editor"])
def test_only_an_owner_manages_the_workspace(team, visit, role):
    team.assistant()
    member = visit(team, role)
    before = team.read("workspace"), team.all("api-keys"), roles(team), team.read("wallet")
    me = next(each["id"] for each in team.all("members") if each["role"] == role)
    sent = {"name": "Test", "confirm": "Test", "amount": 1, "role": "owner", "scopes": "admin"}
    for path in ("/delete", "/members", "/keys", "/audit"):
        assert member.get(f"/workspace{path}").status_code == 403
    for path in ("", "/delete", "/members", "/keys", "/wallet", f"/members/{me}/role"):
        assert member.post(f"/workspace{path}", data=sent).status_code == 403
    assert before == (
        team.read("workspace"),
        team.all("api-keys"),
        roles(team),
        team.read("wallet"),
    )

    member.post("/workspace/budgets/bot", data={"run_budget": "2"})
    assert (team.read("assistants/bot")["run_budget"] is None) == (role == "viewer")
