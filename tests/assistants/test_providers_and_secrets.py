from assistants.models import Provider
from tests.support.mock import Mock
from tests.support.team import errors
from workspaces.models import Secret

MARKER = "sk-marker-0123456789"


def test_a_key_is_sent_to_its_provider_and_never_shown_or_stored_in_clear(team, mock):
    changed = team.patch("providers/main", json={"api_key": MARKER})
    team.play()
    assert mock.requests[0].headers["Authorization"] == f"Bearer {MARKER}"
    assert changed.json()["has_api_key"] is True
    shown = [changed, team.get("providers"), team.get("providers/main"), team.get("audit-log")]
    assert not any(MARKER in response.text for response in shown)
    assert MARKER not in str(list(Provider.objects.of(team.workspace).values()))


def test_pointing_a_provider_elsewhere_needs_its_key_again(team, mock):
    team.ok("PATCH", "providers/main", {"api_key": MARKER})
    team.ok("PATCH", "providers/main", {"base_url": f"{mock.origin}/v2"})
    with Mock() as elsewhere:
        moved = {"name": "main", "base_url": elsewhere.url}
        assert "api_key" in errors(team.patch("providers/main", json=moved))
        assert "api_key" in errors(team.put("providers/main", json=moved))
        team.ok("PATCH", "providers/main", moved | {"api_key": ""})
        team.play()
        assert MARKER not in str(elsewhere.requests[0].headers)


def test_a_missing_provider_is_named(team):
    run = team.play({"provider": "mian"})
    assert run["status"] == "errored"
    assert 'no provider named "mian". Did you mean "main"?' in run["reason"]


def test_bad_settings_are_refused_by_field(team):
    body = {"name": "a/b", "base_url": "ftp://x", "api_key": "a\nb", "prices": {"m": {"input": -1}}}
    assert errors(team.post("providers", json=body)).keys() == {
        "name", "base_url", "api_key", "prices.m.input", "prices.m.output",
    }  # fmt: skip
    assert "name" in errors(team.post("providers", json={"name": "main", "base_url": "http://x"}))


def test_a_secret_is_write_only_and_a_new_origin_needs_it_again(team):
    body = {"name": "TOKEN", "origin": "https://Shop.example/orders", "value": MARKER}
    created = team.post("secrets", json=body)
    assert MARKER not in created.text + team.get("secrets").text
    assert MARKER not in str(list(Secret.objects.of(team.workspace).values()))
    assert "value" in errors(team.patch("secrets/TOKEN", json={"origin": "https://other.example"}))
    assert team.read("secrets/TOKEN")["origin"] == created.json()["origin"]
    assert "value" in errors(
        team.post("secrets", json={"name": "B", "origin": "https://a.example"})
    )
    team.ok("DELETE", "secrets/TOKEN")
    assert team.all("secrets") == []
