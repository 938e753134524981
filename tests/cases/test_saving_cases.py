"""A case with a mistake is refused when it is saved, and the field is named."""

import re
from pathlib import Path

from engine.formats.yaml_text import read_yaml
from tests.support.team import errors, filled

USER, GIVEN = {"text": "Hi"}, {"role": "assistant", "text": "Hello."}
ANSWERED = {"expect": {"final_action": "answered"}}
SHOP = {
    "tools": [{"id": "issue_refund", "parameters": {"properties": {"amount": {}}}}, {"id": "ask"}],
    "approvals": {"issue_refund": "user"},
    "knowledge": [{"title": "Returns", "text": "Within a month."}],
    "inputs": {"phone": {}},
    "collections": {"leads": {"fields": {"email": {}, "phone": {"from_input": "phone"}}}},
    "guards": {"input": [{"name": "no_refunds", "when": {"type": "contains", "value": "refund"}}]},
}


def assert_refused(team, rows):
    """Rows of a case, the field that is blamed, and some words of the message."""
    team.assistant()
    for case, field, words in rows:
        found = errors(team.post("assistants/bot/test-cases", json=filled(case)))
        assert words in found.get(field, ""), (case, found)
    assert team.all("assistants/bot/test-cases") == []


def test_an_evaluation_that_is_malformed_or_cannot_fail_is_refused(team):
    rows = [
        ({"type": "contians", "value": "a"}, "type", 'Did you mean "contains"?'),
        ({"type": "contains", "value": ""}, "value", "Must not be empty"),
        ({"type": "contains_any", "value": ["a", ""]}, "value.1", "Must not be empty"),
        ({"type": "starts_with", "value": " "}, "value", "Must not be empty"),
        ({"type": "regex", "value": "(refund)?"}, "value", "matches every text"),
        ({"type": "regex", "value": "a(?=b)"}, "value", "no look-ahead"),
        ({"type": "word_count", "min": 0}, "max", "Give a max"),
        ({"type": "word_count", "min": 3, "max": 2}, "min", "more than max"),
        ({"type": "similar", "value": " "}, "value", "Must not be empty"),
        ({"type": "judge"}, "rubric", "Give a rubric"),
        ({"type": "judge", "rubric": "Polite.", "threshold": 0}, "threshold", "cannot fail"),
        ({"type": "tool_sequence", "value": []}, "value", "mode: exact"),
        ({"type": "tool_sequence", "value": [{"tool": "a", "arg": {}}]}, "value.0.arg", '"args"'),
        ({"type": "json", "schema": {"type": "text"}}, "schema.type", '"string"'),
        ({"type": "json", "schema": {"$ref": "other.json"}}, "schema", "within the schema"),
    ]
    assert_refused(team, [({"evaluations": [c]}, f"evaluations.0.{f}", w) for c, f, w in rows])


def test_an_expect_of_the_wrong_shape_is_refused_with_a_suggestion(team):
    rows = [
        ("final_acton", "blocked", 'Did you mean "final_action"?'),
        ("tools:refund", "called", 'Did you mean "tool:refund"?'),
        ("refund", "called", 'Did you mean "tool:refund"?'),
        ("xyz", 1, "The keys are tool:ID"),
        ("tool:refund", "not called", 'Did you mean "not_called"?'),
        ("tool:refund", True, "Must be called, not_called"),
        ("tool:refund", [], "Use not_called"),
        ("tool:refund", ["called"], "Each entry"),
        ("leads.email", {"equal": "a"}, "{equals: VALUE}"),
        ("guard:rude", "blocked", 'Did you mean "block"?'),
        ("guards", ["rude"], "{name, action}"),
        ("decisions", "accept", "Must be a list"),
        ("retrieved", [{}], "titles"),
        ("ending", "error", "Must be completed"),
        ("other_external_calls", False, "Must be none or any"),
    ]
    assert_refused(team, [({"expect": {k: v}}, f"expect.{k}", words) for k, v, words in rows])


def test_a_case_that_cannot_be_played_is_refused(team):
    ends = USER | {"expect": {"ending": "completed"}}
    simulated = {"transcript": [USER, GIVEN], "simulated_scenario": "Asks."}
    cap = "max_conversation_turns"
    assert_refused(
        team,
        [
            ({"content": " "}, "content", "must not be empty"),
            ({"transcript": [{"text": ""}]}, "transcript.0.text", "must not be empty"),
            ({"transcript": [USER, GIVEN]}, "transcript", "No message is left"),
            ({"transcript": [USER, USER], "test_type": "runner"}, "transcript", "one message"),
            ({"transcript": [USER] * 101}, "transcript", "at most 100"),
            ({"transcript": [USER, USER], cap: 1}, cap, "at least 2"),
            (simulated | {cap: 1}, cap, "at least 2"),
            (simulated | {"transcript": [USER], cap: 1}, cap, "at least 2"),
            (simulated | {"transcript": [USER] * 20}, cap, "at least 21"),
            (simulated | {"transcript": [USER] * 100}, "transcript", "at most 99"),
            ({"content": "Hi", "simulated_scenario": "Asks.", cap: 1}, cap, "at least 2"),
            ({"transcript": [USER | ANSWERED, GIVEN, USER]}, "transcript.0.expect", "history"),
            ({"transcript": [GIVEN | ANSWERED, USER]}, "transcript.0.expect", "user's message"),
            ({"transcript": [ends]}, "transcript.0.expect.ending", "no ending"),
        ],
    )


def test_tool_selects_the_cases_that_name_it_in_any_way(team):
    team.assistant(**SHOP)
    naming = [
        {"expect": {"tool:issue_refund": "called"}},
        {"transcript": [USER | {"expect": {"tool:issue_refund": "called"}}]},
        {"stubs": {"issue_refund": 1}},
        {"approve": {"issue_refund": True}},
        {"evaluations": [{"type": "tool_sequence", "value": [{"tool": "issue_refund"}]}]},
    ]
    team.cases(*naming, {"name": "saves", "expect": {"leads.email": "present"}})
    path = "assistants/bot/test-cases"
    assert len(team.all(path, tool="issue_refund")) == len(naming)
    assert [case["name"] for case in team.all(path, tool="save_leads")] == ["saves"]


def test_the_manuals_examples_can_be_saved(team):
    page = (Path(__file__).parents[2] / "docs/evaluations.md").read_text()
    examples = [read_yaml(text) for text in re.findall("(?s)```yaml\n(.*?)```", page)]
    team.assistant()
    assert len(team.cases(*examples)) == len(examples) > 0
