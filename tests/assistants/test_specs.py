import re

import pytest

from engine.formats.yaml_text import read_yaml
from engine.schema.case import Case
from engine.schema.spec import Spec
from tests.support.logs import tool_calls
from tests.support.mock import Say
from tests.support.pdf import pdf_with
from tests.support.processes import ROOT
from tests.support.team import SPEC, errors

GUARD = {"name": "g", "when": {"type": "contains", "value": "x"}}
DOCUMENT = {"title": "A", "text": "a"}


def collection(**rules):
    return {"collections": {"c": {"fields": {"f": rules}}}}


def test_a_spec_that_breaks_its_own_rules_is_refused_by_field(team):
    before = team.assistant()
    refused = [
        ("tools.1.id", {"tools": [{"id": "a"}, {"id": "a"}]}),
        ("tools.0.id", {"tools": [{"id": "save_c"}], **collection()}),
        ("tools.0.id", {"tools": [{"id": "search_knowledge"}], "knowledge": [DOCUMENT]}),
        ("tools.0.type", {"tools": [{"type": "web_search"}]}),
        ("tools.0.parameters", {"tools": [{"id": "a", "parameters": {"required": "x"}}]}),
        ("tools.0.parameters.type", {"tools": [{"id": "a", "parameters": {"type": "array"}}]}),
        ("tools.0.headers.X", {"tools": [{"id": "a", "headers": {"X": "a\r\nHost: b"}}]}),
        ("guards.output.0.name", {"guards": {"input": [GUARD], "output": [GUARD]}}),
        ("knowledge.1.title", {"knowledge": [DOCUMENT, DOCUMENT]}),
        ("knowledge.0.text", {"knowledge": [{"title": "A"}]}),
        ("knowledge.0.file_uri", {"knowledge": [{"title": "A", "file_uri": "notes.txt"}]}),
        ("collections.c.fields.f.pattern", collection(pattern="(")),
        ("collections.c.fields.f.min", collection(min=1)),
        ("collections.c.fields.f.enum.1", collection(enum=["a", 1])),
        ("collections." + "c" * 60, {"collections": {"c" * 60: {"fields": {"f": {}}}}}),
    ]

    for field, fields in refused:
        [named] = errors(team.put("assistants/bot/draft", json=SPEC | fields))
        assert named == field or named.startswith(f"{field}."), (field, named)
    assert team.read("assistants/bot")["draft_hash"] == before["draft_hash"]


def test_openais_tool_json_makes_the_same_spec_as_our_own_form(team, mock):
    schema = {"type": "object", "properties": {"q": {"type": "string"}}}
    function = {"name": "find", "description": "Find it.", "parameters": schema, "strict": True}
    forms = [
        {"id": "find", "description": "Find it.", "parameters": schema},
        {"type": "function", "function": function},
        {"type": "function", **function},
    ]

    hashes = {team.assistant(tools=[form | {"effects": "read"}])["draft_hash"] for form in forms}
    team.run(team.case())

    assert len(hashes) == 1
    del function["strict"]
    assert mock.requests[0].body["tools"] == [{"type": "function", "function": function}]


def test_a_search_returns_passages_of_uploaded_documents(team, mock):
    manual = "# Saddles\n\n" + "Sit upright. " * 70 + "\n\n# Chains\n\nOil the chain monthly."
    files = {
        "Returns": ("returns.pdf", pdf_with("Returns are free for 30 days.")),
        "Manual": ("manual.md", (manual + " Wipe it dry." * 20).encode()),
    }
    uploaded = {t: team.ok("POST", "uploads", files={"file": file}) for t, file in files.items()}
    knowledge = [{"title": t, "file_uri": each["file_uri"]} for t, each in uploaded.items()]
    queries = [("search_knowledge", {"query": query}) for query in ("returning", "oil chains")]
    mock.answer(Say(tool_calls=queries), "Done.")

    run = team.play({"knowledge": knowledge}, expect={"retrieved": ["Returns", "Manual"]})

    [returns], [chains] = tool_calls(run, "passages")
    assert (run["status"], returns["text"]) == ("passed", "Returns are free for 30 days.")
    assert chains["text"].startswith("# Chains")
    assert "Oil the chain" in mock.requests[-1].said


def test_the_examples_in_the_docs_are_valid():
    def examples(page):
        found = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
        assert found
        return map(read_yaml, found)

    for fields in examples("assistants.md"):
        Spec.parse(SPEC | fields)
    for fields in examples("cases.md"):
        Case.parse(fields)


@pytest.mark.parametrize("name", ["model", "messages", "stream", "tools", "n"])
def test_parameters_cannot_take_over_the_request(team, name):
    draft = {"provider": "main", "model": "m", "prompt": "p", "parameters": {name: 2}}
    response = team.post("assistants", json={"slug": "bot", "draft": draft})
    assert response.status_code == 400
    assert f"parameters.{name}" in response.text
