import pytest

from tests.support.mock import Raw

pytestmark = pytest.mark.standalone

KEY = "marker-key-123456"


def test_a_provider_is_added_tested_changed_and_removed(cli, team, mock, monkeypatch):
    for name, value in {"THE_KEY": KEY, "GATE": f"gate-{KEY}"}.items():
        monkeypatch.setenv(name, value)
        cli.env[name] = value
    options = ["--base-url", mock.url, "--key-env", "THE_KEY", "--price", "m=1,2.5"]
    headers = ["--header", "X-Team=a=b", "--header-env", "X-Gate=GATE"]
    added = cli("provider", "add", "own", *options, *headers)
    assert f"Added own: chat at {mock.url}, with a key." in added.out
    assert "--update" in cli("provider", "add", "own", *options, code=2).err

    mock.answer({"data": [{"id": "m"}]}, Raw(401, {"error": f"Bad gate-{KEY}"}))
    assert "OK: Connected. It lists 1 model.\n  m\n" in cli("provider", "test", "own").out
    sent = [mock.requests[0].headers[name] for name in ("Authorization", "X-Team", "X-Gate")]
    assert sent == [f"Bearer {KEY}", "a=b", f"gate-{KEY}"]
    failed = cli("provider", "test", "own", "--model", "m", code=1)
    assert "Failed:" in failed.out and KEY not in failed.out

    cli("provider", "add", "own", "--update", "--protocol", "responses")
    listed = cli("provider", "list", "--json")
    own = listed.json[1]
    assert (own["protocol"], own["has_api_key"], len(own["headers"])) == ("responses", True, 2)
    assert own["prices"] == {"m": {"input": "1", "output": "2.5"}} and KEY not in listed.out
    cli("provider", "remove", "own")
    assert "own" not in cli("provider", "list").out
    cli("provider", "test", "own", code=2)


def test_a_preset_gives_the_address_the_protocol_and_the_keys_variable(cli, team, monkeypatch):
    for name, value in {"ANTHROPIC_API_KEY": KEY, "GROQ_API_KEY": ""}.items():
        monkeypatch.setenv(name, value)
        cli.env[name] = value
    added = cli("provider", "add", "anthropic", "--json").json
    assert (added["base_url"], added["protocol"]) == ("https://api.anthropic.com/v1", "messages")
    assert added["has_api_key"]
    assert not cli("provider", "add", "mine", "--preset", "ollama", "--json").json["has_api_key"]
    assert len(cli("provider", "presets", "--json").json) == 10
    refusals = {
        ("groq",): "GROQ_API_KEY is not set",
        ("azure",): "needs --base-url",
        ("unheard-of",): "openai, azure",
        ("x", "--base-url", "https://<resource>.openai.azure.com/openai/v1"): "base_url",
        ("openai", "--key-env", KEY): "and not its value",
    }
    for arguments, words in refusals.items():
        said = cli("provider", "add", *arguments, code=2).err
        assert words in said and KEY not in said
