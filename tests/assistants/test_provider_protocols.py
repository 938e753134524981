import pytest

from tests.support.forms import Form
from tests.support.imports import imported
from tests.support.shop import serve
from tests.support.team import errors
from tests.support.vendors import PATHS, PROTOCOLS, SIGNATURE, Answer, speak

OPENAI, ANTHROPIC = "https://api.openai.com/v1", "https://api.anthropic.com/v1"


def test_a_new_provider_gets_its_hosts_protocol_and_a_stored_one_keeps_its_own(team, mock):
    def protocol(method, path, **body):
        return team.ok(method, path, body)["protocol"]

    assert team.read("providers/main")["protocol"] == "chat"
    assert protocol("POST", "providers", name="a", base_url=ANTHROPIC) == "messages"
    assert protocol("POST", "providers", name="o", base_url=OPENAI) == "responses"
    assert protocol("POST", "providers", name="old", base_url=OPENAI, protocol="chat") == "chat"
    assert protocol("PUT", "providers/old", name="old", base_url=OPENAI) == "chat"
    assert protocol("PATCH", "providers/old", max_retries=1) == "chat"
    assert protocol("PATCH", "providers/o", base_url=mock.url) == "chat"
    assert protocol("PATCH", "providers/a", base_url=mock.url, protocol="messages") == "messages"
    refused = errors(team.patch("providers/main", json={"protocol": "response"}))
    assert 'Did you mean "responses"?' in str(refused["protocol"])


def test_a_result_counts_only_for_the_protocol_that_gave_it(team, mock):
    def gate_after(protocol):
        team.ok("PATCH", "providers/main", {"protocol": protocol})
        return team.read("assistants/bot/gate")["state"]

    speak(mock, Answer("OK"))
    team.assistant()
    team.case(evaluations=[{"type": "contains", "value": "OK"}])
    team.suite()
    assert [gate_after(each) for each in ("chat", "responses")] == ["open", "not_run"]
    team.suite()
    assert mock.requests[-1].path == PATHS["responses"]
    assert [gate_after(each) for each in ("responses", "messages")] == ["open", "not_run"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_connection_test_speaks_the_providers_protocol(team, mock, protocol):
    team.ok("PATCH", "providers/main", {"protocol": protocol})
    speak(mock, {"data": [{"id": "m"}]}, Answer("OK"))
    assert team.ok("POST", "providers/main/test")["models"] == ["m"]
    assert team.ok("POST", "providers/main/test", {"model": "m"})["ok"]
    assert [request.path for request in mock.requests] == ["/v1/models", PATHS[protocol]]
    assert ("anthropic-version" in mock.requests[0].headers) == (protocol == "messages")


def test_a_production_conversation_goes_on_after_its_provider_switches(team, mock):
    serve(team)
    speak(mock, Answer("Noted.", reasoning="Think."))
    more = {}
    for protocol in ("chat", "responses", "responses", "messages", "messages"):
        team.ok("PATCH", "providers/main", {"protocol": protocol})
        result = team.ok("POST", "assistants/bot/conversation", {"content": "Hello", **more})
        assert (result["content"], mock.requests[-1].path) == ("Noted.", PATHS[protocol])
        more = {"conversation_id": result["conversation_id"]}
    sent = [str(request.body) for request in mock.requests[-5:]]
    assert [each.count("Noted.") for each in sent] == [0, 1, 2, 3, 4]
    assert [each.count(SIGNATURE) for each in sent] == [0, 0, 1, 0, 1]


def test_the_form_chooses_a_protocol_and_tests_one_before_it_is_saved(visit, outsider, mock):
    owner = visit(outsider)
    Form(owner, "/workspace/providers/new").saved({"name": "openai", "base_url": OPENAI})
    typed = {"name": "local", "base_url": mock.url, "protocol": "messages"}
    path = Form(owner, "/workspace/providers/new").saved(typed).partition("?")[0]
    Form(owner, path).saved({"max_retries": "1"})
    stored = {each["name"]: each["protocol"] for each in outsider.all("providers")}
    assert stored == {"openai": "responses", "local": "messages"}

    speak(mock, Answer("OK"))
    unsaved = {"provider": "local", "protocol": "responses", "model": "m"}
    assert "m answered." in owner.post("/workspace/providers/test", data=unsaved).text
    assert mock.requests[-1].path == PATHS["responses"]


@pytest.mark.parametrize(
    ("model", "config", "named"),
    [
        ("anthropic:messages:claude-x", {"top_k": 5}, f"{ANTHROPIC} and your key"),
        ("openai:responses:gpt-5.5", {"max_output_tokens": 50}, f"{OPENAI} and your key"),
        ("openai:gpt-4.1", {"seed": 1}, f"{OPENAI}, the protocol chat and"),
        ("azure:responses:gpt-5.5", {"reasoning": {"effort": "low"}}, "the protocol responses"),
    ],
)
def test_a_promptfoo_import_names_the_protocol_that_its_model_needs(team, model, config, named):
    given = {"prompts": ["{{q}}"], "providers": [{"id": model, "config": config}]}
    result = imported(
        team, "promptfooconfig.json", given | {"tests": [{"vars": {"q": "Hi"}}]}, "new", create=True
    )
    assert named in result["next_steps"][0]
    assert team.read("assistants/new")["draft"]["parameters"] == config
