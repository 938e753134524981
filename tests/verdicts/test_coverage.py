from tests.support.mock import Say


def uncovered(team, path="assistants/bot"):
    return [(part["kind"], part["name"]) for part in team.read(f"{path}/coverage")["uncovered"]]


def test_a_tool_is_listed_until_a_case_calls_it(team, clerk):
    team.assistant(tools=[{"id": "lookup"}, {"id": "refund"}])
    clerk.calls = ["lookup"]
    team.run(team.case(stubs={"lookup": {}, "refund": {}}))
    assert uncovered(team) == [("tool", "refund")]

    refunding = team.case(name="refund", stubs={"refund": {}})
    assert team.read("assistants/bot/coverage")["not_run"] == 1
    assert uncovered(team) == [("tool", "refund")]
    clerk.calls = ["refund"]
    team.run(refunding)
    assert uncovered(team) == []

    team.ok("POST", f"test-cases/{refunding['id']}/archive")
    team.assistant(tools=[{"id": "lookup"}, {"id": "refund"}], prompt="Changed.")
    assert uncovered(team) == [("tool", "refund")]
    assert team.read("assistants/bot/coverage")["stale"] == 1


def test_guards_approvals_fields_and_documents_count_only_when_they_act(team, mock):
    calls = [
        ("search_knowledge", {"query": "returns"}),
        ("show_form", {}),
        ("save_leads", {"email": "a@example.com"}),
        ("refund", {}),
    ]
    mock.answer(lambda request: Say(tool_calls=calls) if request.said == "Hello" else "Done.")
    team.assistant(
        tools=[{"id": "refund"}, {"id": "cancel"}],
        approvals={"refund": "user", "cancel": "user"},
        guards={
            "input": [{"name": "attack", "when": {"type": "contains", "value": "ATTACK"}}],
            "output": [{"name": "promise", "when": {"type": "contains", "value": "promise"}}],
        },
        inputs={"phone": {}, "city": {}},
        collections={"leads": {"fields": {"email": {}, "name": {}}}},
        knowledge=[
            {"title": "Returns", "text": "Returns take thirty days."},
            {"title": "Shipping", "text": "Parcels leave daily."},
        ],
    )
    team.cases({"approve": {"refund": False}, "inputs": {"phone": "1"}}, {"content": "ATTACK"})

    suite = team.suite()

    assert uncovered(team) == [
        ("tool", "refund"),
        ("tool", "cancel"),
        ("guard", "promise"),
        ("approval", "cancel"),
        ("field", "leads.name"),
        ("input", "city"),
        ("document", "Shipping"),
    ]
    assert uncovered(team, f"suite-runs/{suite['id']}") == uncovered(team)
