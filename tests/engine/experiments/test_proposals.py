import json
import random

import pytest

from engine.errors import Invalid
from engine.experiments.plans import Observation, advance
from engine.experiments.proposals import Subject, proposer_spec, read_proposal
from engine.experiments.suggest import ProposalSearch, choose_subjects
from engine.schema.spec import Spec

RULE = "Shipping is free."
LIVE = {"id": "lookup", "url": "https://shop.example", "effects": "read", "case_runs": "live"}
SPEC = Spec.parse({"provider": "main", "model": "mock", "prompt": RULE, "tools": [LIVE]})
CASE = {"name": "free", "content": "Hi", "evaluations": [{"type": "contains", "value": "free"}]}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"evaluations": [{"type": "http", "url": "https://shop.example"}]}, "no http check"),
        ({"evaluations": [{"type": "python", "function": "check"}]}, "no python check"),
        ({"content": [{"type": "url", "file_uri": "https://shop.example"}]}, "only text"),
        ({"replies": ["free"]}, "let the assistant answer"),
        ({"evaluations": []}, "checks nothing"),
        ({"evaluations": [], "expect": {"ending": "completed"}}, "checks nothing"),
        ({"evaluations": [], "expect": {"other_external_calls": "any"}}, "checks nothing"),
        ({"stubs": {"refund": {}}}, "stubs.refund"),
        ({"tools": [LIVE]}, "Unknown field"),
    ],
)
def test_a_proposal_that_is_unsafe_or_checks_nothing_is_refused(changes, cause):
    with pytest.raises(Invalid, match=cause):
        read_proposal(json.dumps(CASE | changes), SPEC, Subject(RULE))


def test_a_proposal_for_a_tool_must_expect_its_call():
    reply = json.dumps(CASE | {"expect": {"tool:lookup": "not_called"}})
    with pytest.raises(Invalid, match="must expect the call"):
        read_proposal(reply, SPEC, Subject(tool="lookup"))


def test_a_proposal_stubs_every_live_tool_and_takes_over_no_history():
    given = CASE | {"previous_names": ["other"], "repeats": 50, "stubs": None}
    case = read_proposal(f"```json\n{json.dumps({'cases': [given]})}\n```", SPEC, Subject(RULE))
    stubs = {"lookup": {"ok": True, "simulated": True}}
    assert case.dump() == CASE | {"tags": ["model-written"], "stubs": stubs}


def test_a_small_count_takes_both_rules_and_tools_and_a_large_one_starts_again():
    chosen = choose_subjects(["a", "b"], ["t"], 4, is_first_suite=False)
    assert [each.rule or each.tool for each in chosen] == ["a", "t", "b", "a"]
    assert choose_subjects([], [], 4, is_first_suite=False) == []


def proofs(with_rule, without, errors=0.0):
    """Try 300 proposals that pass at these rates."""
    rng, found = random.Random(19), []
    for _ in range(300):
        search = ProposalSearch(SPEC, first=0, names=(), messages=())
        plan = search.plan([Subject(RULE)])
        advance(plan, None)
        plays = advance(plan, [Observation("passed", reply=json.dumps(CASE))])
        while plays:
            passes = [rng.random() < (without if play.changes else with_rule) for play in plays]
            statuses = ["passed" if each else "failed" for each in passes]
            seen = [Observation("errored" if rng.random() < errors else s) for s in statuses]
            plays = advance(plan, seen)
        found.append(search.proposals[0].proof)
    return found


def test_a_case_that_needs_its_rule_is_proved_despite_noise():
    assert proofs(0.95, 0.05).count("proved") >= 270


@pytest.mark.parametrize("rate", [0.7, 0.9])
def test_noise_is_neither_a_proof_nor_a_bug(rate):
    assert proofs(rate, rate).count("unproved") >= 297


def test_errors_are_neither_a_proof_nor_a_bug():
    assert set(proofs(0, 0, errors=1)) == {"unproved"}
    assert set(proofs(0, 0)) == {"fails_now"}


def test_the_proposer_hears_only_of_the_fields_that_the_spec_can_use():
    def told(**changes):
        prompt = proposer_spec(Spec.parse(SPEC.dump() | changes)).prompt
        return [name for name in ("stubs", "approve", "variables") if f'- "{name}"' in prompt]

    assert told(tools=[]) == []
    assert told() == ["stubs"]
    asking = {"approvals": {LIVE["id"]: "user"}, "prompt": "Greet {{name}}."}
    assert told(**asking) == ["stubs", "approve", "variables"]
