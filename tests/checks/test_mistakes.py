"""Mistakes in a case or a Spec: refused when saved, or reported before any call is made."""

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


def test_a_streaming_case_may_have_history_and_a_long_script_raises_the_cap(team):
    runs = team.play_all(
        {
            "history": {"test_type": "streaming", "transcript": [GIVEN, USER, GIVEN, USER]},
            "long": {"transcript": [USER] * 25, "expect": {"ending": "completed"}},
        }
    )
    assert [run["status"] for run in runs.values()] == ["passed", "passed"]
    assert len(runs["long"]["turns"]) == 25


def test_a_case_that_names_what_the_spec_lacks_errors_before_any_call(team, mock):
    meant = 'Did you mean "issue_refund"?'
    rows = [
        ({"expect": {"tool:isue_refund": "not_called"}}, meant),
        ({"transcript": [USER | {"expect": {"tool:isue_refund": "not_called"}}]}, "transcript.0."),
        ({"expect": {"tool:issue_refund": {"amout": 1}}}, 'Did you mean "amount"?'),
        ({"expect": {"lead.email": "absent"}}, 'Did you mean "leads"?'),
        ({"expect": {"leads.mail": "absent"}}, 'Did you mean "email"?'),
        ({"expect": {"leads.phone": {"equals": "1"}}}, "Use present"),
        ({"expect": {"guard:no_refund": "allow"}}, 'Did you mean "no_refunds"?'),
        ({"expect": {"guard:no_refunds": "redact"}}, "Expect allow or block"),
        ({"expect": {"guards": [{"name": "zzz", "action": "block"}]}}, "It has no_refunds"),
        ({"expect": {"retrieved": ["returns"]}}, 'Did you mean "Returns"?'),
        ({"stubs": {"issue_refunds": {}}}, meant),
        ({"stub_rules": {"issue_refund": [{"when": {"amont": 1}}]}}, 'Did you mean "amount"?'),
        ({"approve": {"refund": True}}, meant),
        ({"approve": {"ask": True}}, "shows no approval card"),
        ({"inputs": {"fone": "1"}}, 'Did you mean "phone"?'),
        ({"evaluations": [{"type": "tool_sequence", "value": ["refund"], "negate": True}]}, meant),
    ]
    runs = team.play_all({str(place): case for place, (case, _) in enumerate(rows)}, **SHOP)
    for place, (_, words) in enumerate(rows):
        run = runs[str(place)]
        assert (run["status"], words in run["reason"]) == ("errored", True), run["reason"]
    assert mock.requests == []


def test_a_spec_whose_parts_disagree_errors_before_any_call(team, mock):
    run = team.play(
        {
            "tools": [{"id": "refund", "url": mock.origin, "case_runs": "live"}],
            "approvals": {"refunds": "user"},
            "stub_rules": {"lookup": [{}]},
            "collections": {"leads": {"fields": {"phone": {"from_input": "phone"}}}},
            "guards": {"input": [{"name": "slow", "when": {"type": "latency_ms", "max": 1}}]},
        }
    )
    assert (run["status"], mock.requests) == ("errored", [])
    for words in (
        "tools.0.case_runs: Only a tool with effects: read",
        'approvals.refunds: The Spec has no tool "refunds". Did you mean "refund"?',
        "stub_rules.lookup: ",
        "collections.leads.fields.phone.from_input: ",
        "guards.input.0.when: latency_ms cannot decide",
    ):
        assert words in run["reason"]


def test_an_agent_needs_a_model_named_for_the_judge(team, mock):
    judged = [{"type": "judge", "rubric": "Polite."}]
    run = team.play({"agent": {"url": mock.url}}, evaluations=judged)
    assert (run["status"], mock.requests) == ("errored", [])
    assert "Give the Spec judge: {provider, model}" in run["reason"]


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
