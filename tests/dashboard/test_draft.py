import json

import pytest

from tests.support.forms import Form
from tests.support.pdf import pdf_with

pytestmark = pytest.mark.standalone

DRAFT = "/assistants/bot/draft"
SECTIONS = [
    *("prompt", "tools", "knowledge", "collections", "inputs", "approvals", "guards"),
    *("evaluations", "stub_rules", "sandbox", "judge", "agent", "yaml"),
]
MARKUP = '</textarea>"><img src=x id=planted>'
AWKWARD = {
    "prompt": f"\n  Two\r\nlines for {{{{SHOP}}}} {MARKUP} ",
    "variables": {"SHOP": " A\nB ", "EMPTY": "", "items": MARKUP},
    "parameters": {"temperature": 1.0, "stop": ["\n"], "user": "17", "logit_bias": None},
    "judge": {"provider": "gone", "model": MARKUP},
    "max_steps": 7,
    "knowledge": [{"title": MARKUP, "text": f"{MARKUP}\r\n"}],
    "tools": [
        {
            "id": "lookup",
            "description": MARKUP,
            "url": "https://shop.example/orders",
            "headers": {"Authorization": {"secret": "GONE"}, "X-Empty": ""},
            "parameters": {
                "type": "object",
                "additionalProperties": False,
                "properties": {
                    "id": {"type": "string", "enum": ["17", "a"], "minLength": 1},
                    "when": {"type": ["string", "null"], "description": ""},
                    "lines": {"type": "array", "items": {"type": "integer"}},
                    "any.thing": True,
                },
                "required": ["lines", "id"],
            },
        },
        {"id": "refund"},
    ],
    "approvals": {"refund": "operator", "lookup": "user"},
    "inputs": {"phone": {}},
    "collections": {
        "leads": {"fields": {"phone": {"from_input": "phone"}, "n": {"type": "number", "min": 0}}}
    },
    "stub_rules": {"lookup": [{"when": {"id": "17"}, "result": MARKUP}, {"error": ""}, {}]},
    "guards": {
        "max_turns": 3,
        "input": [{"name": MARKUP, "when": {"type": "regex", "value": " a "}, "action": "redact"}],
        "output": [{"name": "b", "when": {"type": "judge", "rubric": "Rude."}, "reply": ""}],
    },
    "evaluations": [
        {"type": "equals", "value": ""},
        {"type": "contains_any", "value": ["a\nb", " c"], "negate": True},
        {"type": "tool_sequence", "value": ["lookup", {"tool": "refund", "args": {"a": 1}}]},
        {"type": "json", "schema": {"type": "object"}, "value": {"a": None}},
    ],
}


@pytest.fixture
def editor(visit, team):
    team.assistant()
    return visit(team, "editor")


def draft(team):
    return team.read("assistants/bot/draft")


def test_every_form_shows_markup_as_text_and_leaves_untouched_data_alone(editor, team):
    before = team.assistant(**AWKWARD)
    for section in SECTIONS:
        form = Form(editor, f"{DRAFT}/{section}")
        assert not form.page.xpath("//*[@id='planted']"), section
        form.saved()
        assert draft(team) == before["draft"], section
    assert team.read("assistants/bot")["draft_hash"] == before["draft_hash"]


def test_an_edit_changes_only_what_was_typed_in(editor, team):
    wanted = team.assistant(**AWKWARD)["draft"]
    Form(editor, f"{DRAFT}/tools").saved({"tools.0.parameters.properties.0.description": "Its id"})
    Form(editor, f"{DRAFT}/evaluations").saved({"evaluations.1.ignore_case": ["", "on"]})
    Form(editor, f"{DRAFT}/prompt").saved({"model": " other "})
    schema = wanted["tools"][0]["parameters"]
    schema["properties"]["id"]["description"] = "Its id"
    wanted["evaluations"][1]["ignore_case"] = True
    assert draft(team) == wanted | {"model": "other"}


def test_each_part_of_an_assistant_can_be_added_in_a_form(editor, team):
    def add(section, rows, **typed):
        form = Form(editor, f"{DRAFT}/{section}").add(rows)
        form.saved({f"{rows}.new.{key.replace('__', '.')}": text for key, text in typed.items()})

    add("prompt", "variables", _name="SHOP", value="Acme")
    add("prompt", "parameters", _name="temperature", value="0.2")
    add("tools", "tools", id="refund", effects="read")
    add("tools", "tools.0.parameters.properties", _name="id", required="on", enum="17\r\n18")
    add("approvals", "approvals", _name="refund")
    add("inputs", "inputs", _name="phone", required="on")
    add("guards", "guards.input", name="rude", when__value="idiot")
    add("evaluations", "evaluations", type="word_count", max="50")
    add("judge", "judge.parameters", _name="seed", value="1")
    assert draft(team) == {
        "provider": "main",
        "model": "mock",
        "prompt": "You are helpful.",
        "variables": {"SHOP": "Acme"},
        "parameters": {"temperature": 0.2},
        "tools": [
            {
                "id": "refund",
                "effects": "read",
                "parameters": {
                    "type": "object",
                    "properties": {"id": {"type": "string", "enum": ["17", "18"]}},
                    "required": ["id"],
                },
            }
        ],
        "approvals": {"refund": "user"},
        "inputs": {"phone": {"required": True}},
        "guards": {"input": [{"name": "rude", "when": {"type": "contains", "value": "idiot"}}]},
        "evaluations": [{"type": "word_count", "max": 50}],
        "judge": {"parameters": {"seed": 1}},
    }


def test_an_agent_takes_the_place_of_the_model_and_gives_it_back(editor, team):
    path = f"{DRAFT}/agent"
    assert "agent.url" in Form(editor, path).refused({"agent.kind": "url"}).errors
    Form(editor, path).saved({"agent.kind": "url", "agent.url": "https://a.example/v1"})
    assert draft(team)["agent"] == {"url": "https://a.example/v1"}
    Form(editor, path).saved({"agent.kind": "attached"})
    assert draft(team)["agent"] == {"attached": True}
    Form(editor, path).saved({"agent.kind": "none"})
    assert "agent" not in draft(team)


def test_errors_stand_beside_their_fields_and_what_was_typed_is_kept(editor, team):
    before = draft(team)
    typed = {
        "tools.new.id": "no spaces",
        "tools.new.url": "shop",
        "tools.new.description": "A\r\nB",
    }
    form = Form(editor, f"{DRAFT}/tools").add("tools").refused(typed)
    assert form.errors.keys() == {"tools.new.id", "tools.new.url"}
    assert "letters, digits" in form.errors["tools.new.id"]
    assert draft(team) == before
    form.saved({"tools.new.id": "lookup", "tools.new.url": ""})
    assert draft(team)["tools"] == [{"id": "lookup", "description": "A\nB"}]


def test_a_saved_draft_that_cannot_run_says_so_beside_the_field(editor, team):
    team.assistant(prompt="For {{SHOP}}.", tools=[{"id": "refund", "case_runs": "live"}])
    assert "may run live" in Form(editor, f"{DRAFT}/tools").errors["tools.0.case_runs"]
    text = editor.text(DRAFT)
    assert "Tools has a problem" in text and "uses SHOP without a default" in text


def test_yaml_is_saved_or_refused_by_line(editor, team):
    path, head = f"{DRAFT}/yaml", "provider: main\r\nmodel: 1.10\r\nprompt: no\r\n"
    form = Form(editor, path).refused({"yaml": f"{head}tols: []"})
    assert 'Line 4, tols: Unknown field. Did you mean "tools"?' in form.errors["yaml"]
    assert form.values["yaml"] == [f"{head}tols: []"]
    assert "Line 4" in form.refused({"yaml": f"{head}model: again"}).errors["yaml"]
    assert "yaml" in form.refused({"yaml": ""}).errors
    form.saved({"yaml": head})
    assert draft(team) == {"provider": "main", "model": "1.10", "prompt": "no"}


def test_pasted_tools_are_added_or_updated_and_their_cases_are_offered(editor, team, mock):
    team.assistant(tools=[{"id": "lookup", "description": "Old", "effects": "read"}])
    team.cases({"stubs": {"lookup": {}}}, {"content": "Other"})
    form = Form(editor, f"{DRAFT}/tools")
    assert "not valid JSON" in form.refused({"pasted": "[{"}).errors["pasted"]
    assert "Tool 2" in form.refused({"pasted": '[{"name": "a"}, 5]'}).errors["pasted"]
    functions = [{"name": "lookup", "description": "New"}, {"name": "refund"}]
    pasted = [{"type": "function", "function": function} for function in functions]
    text = editor.text(form.saved({"pasted": json.dumps({"tools": pasted})}))
    assert draft(team)["tools"] == [
        {"id": "lookup", "description": "New", "effects": "read"},
        {"id": "refund"},
    ]
    assert "You changed lookup , which 1 case uses" in text and "changed refund" not in text
    started = editor.post("/assistants/bot/run-tool-cases", data={"tool": "lookup"})
    suite = team.ended("suite-runs", {"id": started.headers["Location"].rpartition("/")[2]})
    assert suite["counts"]["total"] == 1 and mock.requests[0].said == "Hello"


def test_files_become_documents_and_one_bad_file_loses_none_of_the_others(editor, team):
    files = [
        ("files", ("Returns.md", "# Rückgabe\r\nInnerhalb von 30 Tagen.".encode("utf-16"))),
        ("files", ("Shipping.pdf", pdf_with("Three days"))),
        ("files", ("broken.pdf", b"%PDF-1.4 nothing")),
    ]
    form = Form(editor, f"{DRAFT}/knowledge").refused(files=files)
    assert "broken.pdf: The PDF is damaged" in form.text and "knowledge" not in draft(team)
    form.saved()
    texts = {each["title"]: each["text"].strip() for each in draft(team)["knowledge"]}
    assert texts == {"Returns": "# Rückgabe\nInnerhalb von 30 Tagen.", "Shipping": "Three days"}


def test_a_file_in_windows_1252_gives_a_warning_and_another_encoding_can_be_chosen(editor, team):
    page = f"{DRAFT}/knowledge"
    western = {"files": ("a.txt", "Delivery costs £5".encode("cp1252"))}
    assert "a.txt: The file is not UTF-8" in editor.text(Form(editor, page).saved(files=western))
    polish = {"files": ("b.txt", "Łódź".encode("cp1250"))}
    Form(editor, page).saved({"encoding": "cp1250"}, files=polish)
    assert [each["text"] for each in draft(team)["knowledge"]] == ["Delivery costs £5", "Łódź"]


def test_a_check_can_be_made_exact_in_its_form(editor, team):
    typed = {"evaluations.new.value": "**Total**", "evaluations.new.exact": "on"}
    Form(editor, f"{DRAFT}/evaluations").add("evaluations").saved(typed)
    assert draft(team)["evaluations"] == [{"type": "contains", "value": "**Total**", "exact": True}]


def test_edits_to_different_parts_are_both_kept(editor, team):
    form = Form(editor, DRAFT)
    team.assistant(model="theirs", tools=[{"id": "refund"}])
    assert "together with what" in editor.text(form.saved({"prompt": "Mine."}))
    assert draft(team) == {
        "provider": "main",
        "model": "theirs",
        "prompt": "Mine.",
        "tools": [{"id": "refund"}],
    }


@pytest.mark.parametrize(
    "section, typed",
    [
        ("prompt", {"prompt": "Mine."}),
        ("yaml", {"yaml": "{provider: main, model: mock, prompt: Mine.}"}),
    ],
)
def test_an_edit_to_the_same_part_is_shown_before_it_can_be_replaced(editor, team, section, typed):
    form = Form(editor, f"{DRAFT}/{section}")
    team.assistant(prompt="Theirs.", model="theirs")
    form = form.refused(typed).refused()
    assert "Not saved yet" in form.text and "Theirs." in form.text
    overwrite = {"overwrite": form.page.xpath("//button[@name='overwrite']/@value")}
    team.assistant(prompt="Theirs again.", model="theirs")
    form = form.refused(overwrite)
    assert draft(team)["prompt"] == "Theirs again."
    form.saved({"overwrite": form.page.xpath("//button[@name='overwrite']/@value")})
    assert draft(team) == {"provider": "main", "model": "theirs", "prompt": "Mine."}
