from datetime import UTC, datetime, timedelta

import httpx

from tests.support.team import Api, errors
from workspaces.models import ApiKey


def in_days(days):
    return (datetime.now(UTC) + timedelta(days)).isoformat()


def test_a_key_works_in_either_header_until_it_is_revoked(team, server):
    made = team.ok("POST", "api-keys", {"name": "ci", "scopes": ["read"]})
    nobody, key = Api(server.url), made["api_key"]
    assert nobody.get("assistants", headers={"X-API-Key": key}).status_code == 200
    assert Api(server.url, key).get("assistants/").status_code == 200
    assert key not in team.get("api-keys").text + str(list(ApiKey.everywhere.values()))
    team.ok("DELETE", f"api-keys/{made['id']}")
    assert Api(server.url, key).get("assistants").status_code == 401


def test_an_expired_key_is_refused(team, server):
    made = team.ok("POST", "api-keys", {"name": "ci", "scopes": ["read"], "expires_at": in_days(1)})
    ApiKey.objects.of(team.workspace).filter(id=made["id"]).update(expires_at=in_days(-1))
    assert Api(server.url, made["api_key"]).get("assistants").status_code == 401


def test_odd_bytes_in_the_header_are_a_401(server):
    for value in (b"Bearer \xff\xfe", b"Bearer", b"Basic a b c"):
        response = httpx.get(f"{server.url}/api/v1/assistants", headers={b"Authorization": value})
        assert (response.status_code, response.json()["type"]) == (401, "client_error")


def test_no_key_makes_a_stronger_key_or_member(team, server):
    body = {"name": "admin", "scopes": ["admin"], "expires_at": in_days(1)}
    admin = Api(server.url, team.ok("POST", "api-keys", body)["api_key"])
    for stronger in ({"scopes": ["write"]}, {"expires_at": None}, {"expires_at": in_days(2)}):
        assert admin.post("api-keys", json=body | stronger).status_code == 403
    assert admin.post("invitations", json={"email": "a@example.com"}).status_code == 403
    assert admin.post("api-keys", json=body).status_code == 201


def test_a_test_key_runs_and_reads_tests_and_changes_nothing(team):
    team.assistant()
    tester = team.with_scopes("test")
    suite = tester.suite(tests=[{"name": "a", "content": "Hi"}])
    assert tester.all("runs", suite_run=suite["id"])[0]["status"] == "passed"
    assert '"write"' in errors(tester.patch("assistants/bot", json={}), 403)[None]
    assert tester.get("assistants/bot/draft").status_code == 403


def test_a_workspace_keeps_its_last_owner(team):
    [owner] = team.all("members")
    assert team.patch(f"members/{owner['id']}", json={"role": "viewer"}).status_code == 409
    assert team.delete(f"members/{owner['id']}").status_code == 409
    assert team.all("members") == [owner]


def test_the_audit_log_says_who_did_what(team):
    team.assistant()
    archived, deleted = team.cases({}, {})
    team.ok("POST", f"test-cases/{archived['id']}/archive")
    team.ok("DELETE", f"test-cases/{deleted['id']}")
    team.publish()
    team.ok("POST", "assistants/bot/versions/1/restore")
    team.ok("POST", "invitations", {"email": "New@Example.com", "role": "viewer"})
    team.ok("DELETE", "providers/main")
    events = team.all("audit-log")[::-1]
    assert [(event["action"], event["subject"]) for event in events] == [
        ("key.created", "all"),
        ("provider.created", "main"),
        ("assistant.created", "bot"),
        ("case.archived", "case 0"),
        ("case.deleted", "case 1"),
        ("version.published", "bot"),
        ("version.restored", "bot"),
        ("member.invited", "new@example.com"),
        ("provider.deleted", "main"),
    ]
    assert events[-1]["actor"] == "key all"
