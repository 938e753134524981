"""YAML, JSON and JSON Lines: our own cases, a list of checks, flat records and recorded chats."""

import json

import pytest

from tests.support.imports import faults, imported, previewed, stored
from tests.support.mock import Say
from tests.support.processes import ROOT

pytestmark = pytest.mark.standalone

CASES = [{"name": "a", "content": "no"}, {"name": "b", "content": "1.10"}]
COOKBOOK = ROOT.parent / "shared/data/openai-cookbook/toy_chat_fine_tuning.jsonl"


def lines(*records, end="\n"):
    return end.join(map(json.dumps, records)) + end


def test_our_cases_are_read_in_every_wrapping(team):
    files = {
        "suite.yaml": "x-a: &a no\ntests:\n- {name: a, content: *a}\n- {name: b, content: 1.10}\n",
        "list.yml": "- name: a\n  content: no\n- name: b\n  content: 1.10\n",
        "tests.json": {"tests": CASES},
        "list.json": CASES,
        "lines.jsonl": lines(*CASES, end="\r\n\r\n"),
        "old-mac.jsonl": lines(*CASES, end="\r"),
        "lines.json": lines(*CASES),
        "no-extension": json.dumps(CASES),
    }
    found = {name: previewed(team, name, content) for name, content in files.items()}
    assert found == dict.fromkeys(files, CASES)


def test_what_the_api_lists_can_be_imported(team):
    team.cases(*CASES)
    assert imported(team, "a.json", team.all("assistants/bot/test-cases"))["unchanged"] == 2


def test_a_mistyped_key_is_refused_with_its_line_and_a_suggestion(team):
    text = """\
asistant: bot
tests:
  - name: a
    contnet: Hi
  - name: b
    content: Hi
    evaluations:
      - type: contians
      - type: contains
        value: x
        ignorecase: true
"""
    found = faults(team, "a.yaml", text)
    assert [(each.split(":")[0], each.rpartition("mean ")[2]) for each in found] == [
        ("Line 1, asistant", '"assistant"?'),
        ("Line 4, tests.0.contnet", '"content"?'),
        ("Line 8, tests.1.evaluations.0.type", '"contains"?'),
        ("Line 11, tests.1.evaluations.1.ignorecase", '"ignore_case"?'),
    ]
    mistyped = {"name": "a", "content": "Hi", "expected": {"ending": "completed"}}
    assert faults(team, "a.jsonl", lines(mistyped)) == [
        'Line 1, expected: Unknown field. Did you mean "expect"?'
    ]


def test_broken_syntax_is_refused_with_its_line_and_cause(team):
    causes = [
        ("a.yaml", "tests:\n\t- name: a\n", "Line 2:", "not tabs"),
        ("a.yaml", "- name:\xa0a\n  content: b\n", "Line 2:", "no-break space"),
        ("a.yaml", "- name: a\n  name: b\n", "Line 2:", "repeated"),
        ("a.json", '[\n{"name": "a",}\n]', "Line 2,", "trailing comma"),
        ("a.json", "// Ours\n[]", "Line 1,", "no comments"),
        ("a.jsonl", lines(CASES[0]) + "\n{oops\n", "Line 3,", "not valid JSON"),
        ("a.yaml", "tests:\n- file: more.yaml\n", "Line 2,", "reads no other files"),
    ]
    for name, text, line, cause in causes:
        [fault] = faults(team, name, text)
        assert fault.startswith(line) and cause in fault, fault


def test_a_list_of_checks_gives_its_test_cases_and_names_the_rest(team):
    text = "checks:\n- {kind: test_case, name: a, content: no}\n- {kind: lint, name: style}\n"
    [warning] = imported(team, "a.yaml", text)["warnings"]
    assert warning.startswith('Line 3, checks.1: Left out, since its kind is "lint"')
    assert stored(team) == {"a": CASES[0]}
    [fault] = faults(team, "a.yaml", text.replace("test_case", "testcase"))
    assert 'Did you mean "test_case"?' in fault


def test_flat_records_are_read_like_a_table(team):
    text = lines({"question": "Sum?", "answer": 42, "tags": ["maths"]})
    check = {"type": "equals", "name": "Expected answer", "value": "42"}
    assert previewed(team, "a.jsonl", text, expected_as="equals") == [
        {"name": "Sum?", "content": "Sum?", "tags": ["maths"], "evaluations": [check]}
    ]
    nested = lines({"input": [{"role": "user", "content": "Sum?"}], "ideal": "42"})
    assert faults(team, "a.jsonl", nested)[0].startswith("Line 1, input: Must be text.")


def test_utf_8_is_read_as_such_however_odd_its_text_looks(team):
    said = "\x1b[32mOù, exactement?\x1b[0m"
    text = json.dumps({"question": said, "name": "纺溉棺猾"}, ensure_ascii=False)
    assert previewed(team, "a.jsonl", text) == [{"name": "纺溉棺猾", "content": said}]


def test_a_records_values_stay_as_they_were_typed(team):
    record = '{"name": "a", "question": " Hi\\r\\n", "answer": 1.10, "stubs.find": 5}'
    check = {"type": "judge", "name": "Expected answer", "reference": "1.10"}
    case = {"name": "a", "content": " Hi\r\n", "stubs": {"find": 5}, "evaluations": [check]}
    for name, text in {"a.jsonl": record, "a.json": f"[{record}]", "a.yaml": f"- {record}"}.items():
        assert previewed(team, name, text) == [case]
    [fault] = faults(team, "a.jsonl", lines({"question": "Capital?", "ideal": ["Bern", "Berne"]}))
    assert fault.startswith("Line 1, ideal: Must be one value, not a list.")


def test_a_recorded_chat_expects_its_tool_calls_and_replays_their_results(team, mock):
    team.assistant(tools=[{"id": "lookup", "description": "Find an order."}])
    call = {"id": "c", "type": "function", "function": {"name": "lookup", "arguments": '{"n": 17}'}}
    messages = [
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "content": "Hi"},
        {"role": "user", "content": "Where is 17?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": '{"status": "lost"}'},
        {"role": "assistant", "content": "It is lost."},
    ]
    imported(team, "a.jsonl", lines({"messages": messages}), expected_as="contains")
    assert stored(team)["Hello"]["transcript"] == [
        {"text": "Hello"},
        {"text": "Where is 17?", "expect": {"tool:lookup": {"n": 17}}},
    ]
    mock.answer("Hi", Say(tool_calls=[("lookup", {"n": 17})]), "It is lost.")
    assert team.suite()["status"] == "passed"
    assert json.loads(mock.requests[-1].said) == {"status": "lost"}
    mock.answer("Hi", "It is lost.")
    assert team.suite()["status"] == "failed"


def test_an_older_function_call_is_an_expectation_too(team):
    messages = [
        {"role": "user", "content": "Where is 17?"},
        {"role": "assistant", "function_call": {"name": "lookup", "arguments": {"n": 17}}},
        {"role": "function", "name": "lookup", "content": "lost"},
    ]
    [case] = previewed(team, "a.jsonl", lines({"messages": messages}))
    assert case["transcript"][0]["expect"] == {"tool:lookup": {"n": 17}}
    assert case["stub_rules"] == {"lookup": [{"when": {"n": 17}, "result": "lost"}]}


def test_a_tool_result_without_an_id_finds_its_call_by_name(team):
    calls = [{"function": {"name": name, "arguments": {}}} for name in ("stock", "price", "hours")]
    results = [{"name": "price", "content": "5"}, {"content": "none"}, {"content": "nine"}]
    messages = [{"role": "user", "content": "Tea?"}, {"role": "assistant", "tool_calls": calls}]
    messages += [{"role": "tool", **result} for result in results]
    [case] = previewed(team, "a.jsonl", lines({"messages": messages}))
    answers = {tool: rule["result"] for tool, [rule] in case["stub_rules"].items()}
    assert answers == {"price": "5", "stock": "none", "hours": "nine"}


@pytest.mark.skipif(not COOKBOOK.exists(), reason="OpenAI's cookbook is not in ../shared/data")
def test_the_cookbook_file_imports_but_for_the_row_without_a_user(team):
    report = imported(team, COOKBOOK.name, COOKBOOK.read_bytes())
    assert report["warnings"][0].startswith("Line 4: Left out, since the user says nothing")
    assert [len(case["transcript"]) for case in stored(team).values()] == [1, 4, 1, 1]
