import pytest

from assistants.provider_variables import NotConfigured, provider_from

pytestmark = pytest.mark.standalone

BOTH = {"OPENAI_API_KEY": "o", "ANTHROPIC_API_KEY": "a"}
OWN = "http://127.0.0.1:9"


@pytest.mark.parametrize(
    ("variables", "name", "model", "expected"),
    [
        (BOTH, "main", "gpt", ("https://api.openai.com/v1", None, "o")),
        (BOTH, "main", "claude-x", ("https://api.anthropic.com/v1", "messages", "a")),
        (BOTH, "openai", "claude-x", ("https://api.openai.com/v1", None, "o")),
        ({"OPENAI_BASE_URL": f"{OWN}/v1/"}, "main", "claude-x", (f"{OWN}/v1", None, "")),
        (
            {"ANTHROPIC_BASE_URL": OWN, "ANTHROPIC_AUTH_TOKEN": "t"},
            "main",
            "smol",
            (f"{OWN}/v1", "messages", "t"),
        ),
        (
            {"AZURE_OPENAI_ENDPOINT": f"{OWN}/", "AZURE_OPENAI_API_KEY": "z"},
            "azure",
            "gpt",
            (f"{OWN}/openai/v1", "responses", "z"),
        ),
        (BOTH, "ollama", "llama", ("http://localhost:11434/v1", "chat", "")),
    ],
)
def test_the_name_the_model_and_the_variables_choose_the_service(variables, name, model, expected):
    made = provider_from(variables, name, model)
    assert (made.base_url, made.protocol, made.api_key) == expected


def test_one_vendors_key_never_goes_to_another_and_a_bad_variable_is_named():
    with pytest.raises(NotConfigured, match="set GROQ_API_KEY"):
        provider_from(BOTH, "groq", "llama")
    with pytest.raises(NotConfigured, match=r"^OPENAI_BASE_URL: "):
        provider_from({"OPENAI_BASE_URL": "localhost:8080"}, "main", "gpt")
