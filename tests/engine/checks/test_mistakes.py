"""Mistakes in a case or a Spec: refused when saved, or reported before any call is made."""

USER, GIVEN = {"text": "Hi"}, {"role": "assistant", "text": "Hello."}
SHOP = {
    "tools": [{"id": "issue_refund", "parameters": {"properties": {"amount": {}}}}, {"id": "ask"}],
    "approvals": {"issue_refund": "user"},
    "knowledge": [{"title": "Returns", "text": "Within a month."}],
    "inputs": {"phone": {}},
    "collections": {"leads": {"fields": {"email": {}, "phone": {"from_input": "phone"}}}},
    "guards": {"input": [{"name": "no_refunds", "when": {"type": "contains", "value": "refund"}}]},
}


def test_a_streaming_case_may_have_history_and_a_long_script_raises_the_cap(player):
    runs = player.play_all(
        {
            "history": {"test_type": "streaming", "transcript": [GIVEN, USER, GIVEN, USER]},
            "long": {"transcript": [USER] * 25, "expect": {"ending": "completed"}},
        }
    )
    assert [run["status"] for run in runs.values()] == ["passed", "passed"]
    assert len(runs["long"]["turns"]) == 25


def test_a_case_that_names_what_the_spec_lacks_errors_before_any_call(player, mock):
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
    runs = player.play_all({str(place): case for place, (case, _) in enumerate(rows)}, **SHOP)
    for place, (_, words) in enumerate(rows):
        run = runs[str(place)]
        assert (run["status"], words in run["reason"]) == ("errored", True), run["reason"]
    assert mock.requests == []


def test_a_spec_whose_parts_disagree_errors_before_any_call(player, mock):
    run = player.play(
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


def test_an_agent_needs_a_model_named_for_the_judge(player, mock):
    judged = [{"type": "judge", "rubric": "Polite."}]
    run = player.play({"agent": {"url": mock.url}}, evaluations=judged)
    assert (run["status"], mock.requests) == ("errored", [])
    assert "Give the Spec judge: {provider, model}" in run["reason"]
