"""An import checks what the file's author saw, or says what it could not carry over."""

import csv
import io
from datetime import date, time

import pytest

from tests.support.imports import exported, faults, imported, previewed, stored, workbook
from tests.support.mock import Say

pytestmark = pytest.mark.standalone


def formatted(*cells):
    def edit(book):
        for row, (_, code) in enumerate(cells, 2):
            book["Cases"].cell(row, 2).number_format = code

    rows = [[f"Question {n}", value] for n, (value, _) in enumerate(cells)]
    return workbook(edit, Cases=[["question", "contains"], *rows])


def config(*assertions, **more):
    test = {"vars": {"q": "Hi"}, "assert": list(assertions)} | more.pop("test", {})
    return {"prompts": ["{{q}}"], "tests": [test], **more}


def test_workbook_cells_are_checked_and_previewed_as_they_are_shown(team):
    cells = {
        "15%": (0.15, "0%"),
        "$19.90": (19.9, '"$"#,##0.00'),
        "01234": (1234, "00000"),
        "1,500": (1500, "#,##0"),
        "9:00 AM": (time(9), "h:mm AM/PM"),
        "15.03.2024": (date(2024, 3, 15), "dd.mm.yyyy"),
    }
    report = imported(team, "a.xlsx", formatted(*cells.values()), dry_run=True)
    assert [each["checks"] for each in report["cases"]] == [[f'contains "{c}"'] for c in cells]
    assert report["warnings"] == []


def test_a_cell_whose_look_cannot_be_known_is_named(team):
    assert "cell B3 shows" in faults(team, "a.xlsx", formatted((1, "0"), (1.5, "# ?/?")))[0]
    [warning] = imported(team, "a.xlsx", formatted((date(2024, 3, 15), "mm-dd-yy")))["warnings"]
    assert warning.startswith("Read B2 with the year first")


@pytest.mark.parametrize("corrected", ["30 days", ""])
def test_an_exported_answer_is_in_its_column_and_is_replaced_from_there(team, corrected):
    text = "name,question,expected,rubric\na,When?,14 days,Polite\n"
    imported(team, "a.csv", text, expected_as="contains")
    export = exported(team, "csv").decode("utf-8-sig")
    assert next(csv.DictReader(io.StringIO(export)))["expected"] == "14 days"
    assert imported(team, "a.csv", export)["unchanged"] == 1
    imported(team, "a.csv", export.replace("14 days", corrected))
    checks = [(each["type"], each.get("value")) for each in stored(team)["a"]["evaluations"]]
    assert checks == [("contains", corrected)] * bool(corrected) + [("judge", None)]


def test_a_quoted_item_of_a_promptfoo_list_keeps_its_comma(team):
    listed = config({"type": "not-contains-any", "value": '"1,000","free"'})
    table = 'q,__expected\nHi,"not-contains-any:""1,000"", free"\n'
    for name, content in (("a.json", listed), ("a.csv", table)):
        assert previewed(team, name, content)[0]["evaluations"][0]["value"] == ["1,000", "free"]


def test_with_tools_a_promptfoo_assertion_reads_the_tool_call(team, mock):
    tools = [{"type": "function", "function": {"name": "get_weather", "description": "Look."}}]
    provider = {"id": "openai:chat:small", "config": {"apiBaseUrl": mock.url, "tools": tools}}
    given = config(
        {"type": "contains", "value": "get_weather"},
        {"type": "not-contains", "value": "Sunny"},
        providers=[provider],
    )
    imported(team, "a.json", given, slug="new", create=True)
    mock.answer(Say(tool_calls=[("get_weather", {})]), "Sunny")
    assert team.suite("new")["status"] == "passed"
    mock.answer(Say(tool_calls=[("get_weather", {"sky": "Sunny"})]), "I used get_weather.")
    assert team.suite("new")["status"] == "failed"


@pytest.mark.parametrize(("reply", "status"), [("see [1]", "failed"), ('[{"a": 1}]', "passed")])
def test_promptfoos_contains_json_needs_an_object(team, mock, reply, status):
    imported(team, "a.json", config({"type": "contains-json"}))
    mock.answer(reply)
    assert team.suite()["status"] == status


def test_a_provider_that_does_not_chat_is_named_as_not_carried_over(team):
    given = config(providers=["openai:image:gpt-image-1"])
    report = imported(team, "a.json", given, slug="new", create=True)
    assert "no chat model is named: openai:image:gpt-image-1" in report["warnings"][0]
    assert "gpt-image-1" not in team.get("assistants/new").text


def test_a_providers_prompts_are_honoured_and_a_tests_grader_is_named(team):
    given = config(
        {"type": "llm-rubric", "value": "Polite"},
        test={"options": {"provider": "openai:chat:big"}},
        prompts=[{"raw": f"{label} {{{{q}}}}", "label": label} for label in ("short", "long")],
        providers=[{"id": "openai:chat:small", "prompts": ["long"]}],
    )
    report = imported(team, "a.json", given, dry_run=True)
    assert [each["case"]["content"] for each in report["cases"]] == ["long Hi"]
    assert "Its own grader" in report["warnings"][0]


def test_extra_keys_long_namesakes_and_scripts_each_get_their_answer(team):
    extras = imported(team, "a.json", config(outputs=["a.csv"], test={"owner": "support"}))
    assert ["no such setting" in each for each in extras["warnings"]] == [True, True]
    twice = [
        {"vars": {"q": "x" * 181}, "assert": [{"type": "contains", "value": value}]}
        for value in "ab"
    ]
    assert imported(team, "a.json", config(tests=twice))["created"] == 2
    [fault] = faults(team, "promptfooconfig.js", "module.exports = {}", slug="new", create=True)
    assert "scripts never run" in fault


def test_braces_in_a_promptfoo_value_stay_text(team, mock):
    braces = {"vars": {"q": "Hi", "a": "{", "b": "}"}}
    check = {"type": "contains", "value": "<{{ a }}{{ a }}SHOP{{ b }}{{ b }}>"}
    imported(team, "a.json", config(check, test=braces))
    mock.answer("<{{SHOP}}>")
    assert team.suite()["status"] == "passed"
