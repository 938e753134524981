import json

import pytest

from tests.support.proposing import (
    CASES,
    GIFTS,
    POLITE,
    PROMPT,
    RETURNS,
    SHIPPING,
    is_proposing,
    shop,
)
from tests.support.team import errors

START = "assistants/bot/experiments"


@pytest.fixture
def team(team, mock):
    mock.answer(shop)
    team.assistant(prompt=PROMPT)
    return team


def suggest(team, **body):
    return team.ended("experiments", team.ok("POST", START, {"kind": "suggest", **body}))


def proofs(ended):
    return [(p["rule"] or p["tool"], p["proof"]) for p in ended["result"]["proposals"]]


def test_it_proposes_for_unprotected_rules_and_unreached_tools_and_stores_nothing(team, mock):
    live = {"id": "lookup", "url": f"{mock.origin}/live", "effects": "read", "case_runs": "live"}
    team.assistant(prompt=PROMPT, tools=[live])
    team.case(**CASES[RETURNS] | {"name": "shipping"})
    before, ended = team.all("assistants/bot/test-cases"), suggest(team)
    assert (ended["status"], ended["reason"]) == ("finished", "")
    assert proofs(ended) == [
        (SHIPPING, "proved"),
        ("lookup", "unproved"),
        (f"- {POLITE}", "unproved"),
        (f"- {GIFTS}", "fails_now"),
    ]
    proved = ended["result"]["proposals"][0]
    assert proved["case"]["name"] == "shipping (2)"
    assert team.read(f"runs/{proved['run']}")["status"] == "failed"
    assert team.all("assistants/bot/test-cases") == before
    assert ended["runs"] == len(team.all("runs"))
    assert not [r for r in mock.requests if "/live" in r.path or "/live" in str(r.body)]


def test_a_first_suite_is_proposed_edited_and_accepted_as_model_written(team):
    assert team.ok("POST", f"{START}/estimate", {"kind": "suggest"})["runs"] == 80
    ended = suggest(team)
    assert [rule for rule, _ in proofs(ended)] == [*list(CASES)[:4], None]
    accept = f"experiments/{ended['id']}/accept"
    edited = CASES[SHIPPING] | {"name": "edited", "tags": ["mine"]}
    chosen = {"proposals": [{"proposal": 0}, {"proposal": 1, "case": edited}]}
    assert team.with_scopes("test").post(accept, json=chosen).status_code == 403
    wrong = {"proposals": [{"proposal": 0}, {"proposal": 9}]}
    assert list(errors(team.post(accept, json=wrong))) == ["proposals.1.proposal"]
    ids = team.ok("POST", accept, chosen)["test_cases"]
    assert team.post(accept, json=chosen).status_code == 409
    assert [(c["id"], c["name"], c["tags"]) for c in team.all("assistants/bot/test-cases")] == [
        (ids[0], "returns", ["model-written"]),
        (ids[1], "edited", ["mine", "model-written"]),
    ]
    shown = team.read(f"experiments/{ended['id']}")["result"]["proposals"]
    assert [each["accepted"] for each in shown] == [*ids, None, None, None]
    assert team.suite()["status"] == "passed"


def test_a_rules_experiment_on_the_same_cases_is_not_repeated(team):
    team.cases(CASES[RETURNS])
    unaided = team.ok("POST", f"{START}/estimate", {"kind": "suggest", "count": 1})["runs"]

    team.ended("experiments", team.ok("POST", START, {"kind": "rules"}))
    ended = suggest(team, count=1)
    assert proofs(ended) == [(SHIPPING, "proved")]
    assert ended["runs"] == 12 < unaided


def test_an_unsafe_proposal_is_never_played_and_the_model_is_told_why(team, mock):
    unsafe = CASES[SHIPPING] | {"evaluations": [{"type": "http", "url": f"{mock.origin}/check"}]}
    mock.answer(lambda _: json.dumps(unsafe))
    ended = suggest(team, rules=[POLITE])
    [refused] = ended["result"]["refused"]
    assert (proofs(ended), refused["rule"]) == ([], f"- {POLITE}")
    assert [is_proposing(request) for request in mock.requests] == [True] * 3
    assert refused["reason"] == json.loads(mock.requests[-1].said)["your_last_case_was_refused"]
    assert "no http check" in refused["reason"]


def test_proposing_counts_against_the_cap_and_its_errors_end_the_experiment(team):
    ended = suggest(team, rules=[SHIPPING], max_runs=1)
    assert (proofs(ended), ended["runs"]) == ([(SHIPPING, "unproved")], 1)
    team.ok("DELETE", "providers/main")
    ended = suggest(team, rules=[SHIPPING])
    assert (ended["status"], "main" in ended["reason"], proofs(ended)) == ("errored", True, [])


def test_a_request_that_cannot_be_held_names_its_field(team):
    refused = {
        "rules.0": {"kind": "suggest", "rules": ["Shipping is fre"]},
        "count": {"kind": "rules", "count": 2},
        "kind": {"kind": "suggest", "spec": {"agent": {"attached": True}}},
    }
    for field, body in refused.items():
        assert list(errors(team.post(START, json=body))) == [field]
