"""`grounded` shows the judge what the assistant had, and quotes the claim that nothing supports."""

import asyncio
import json

import pytest

from engine.grading.grade import grade
from engine.linting.problems import spec_problems
from engine.model.calls import Calls
from engine.play.cases import run_case
from engine.play.live import State, take_turn
from engine.schema.case import Case
from engine.schema.spec import Spec
from tests.support.mock import Mock, Say
from tests.support.run_environment import LocalEnvironment

pytestmark = pytest.mark.standalone

SPEC = {"provider": "main", "model": "m", "prompt": "We open at {{hour}}.", "judge": {"model": "j"}}
SPEC |= {"variables": {"hour": "nine"}}
REPLY = "We open at nine. Parking is free."
GROUNDED = {"type": "grounded"}


def verdict(score, *claims):
    return json.dumps({"unsupported": claims, "reason": "I looked.", "score": score})


def with_mock(answers, work):
    async def run():
        async with LocalEnvironment.at(mock.url) as environment:
            return await work(environment)

    with Mock() as mock:
        mock.answer(*answers)
        found = asyncio.run(run())
    judged = [each.body["messages"] for each in mock.requests if each.body["model"] == "j"]
    return found, [messages[1]["content"] for messages in judged]


def play(*answers, checks=(GROUNDED,), stubs=None, **spec):
    case = Case.parse({"name": "c", "content": "Hi", "evaluations": checks, "stubs": stubs or {}})
    return with_mock(answers, lambda given: run_case(Spec.parse(SPEC | spec), case, given))


def test_the_judge_gets_the_prompt_the_tool_results_and_only_the_documents_that_were_retrieved():
    documents = [
        {"title": "Returns", "text": "Returns take thirty days."},
        {"title": "Parking", "text": "Parking is under the mall."},
    ]
    asks = Say(tool_calls=[("search_knowledge", {"query": "returns"}), ("stock", {})])
    options = {"knowledge": documents, "tools": [{"id": "stock"}], "stubs": {"stock": "7 left"}}
    log, [shown] = play(asks, "Thirty days.", verdict(1), **options)
    assert log.status == "passed"
    for source in ("We open at nine.", "Returns take thirty days.", "7 left", "Thirty days."):
        assert source in shown
    assert "under the mall" not in shown


def test_a_failure_quotes_the_claim():
    log, _ = play(REPLY, verdict(0.2, "Parking is free"))
    assert log.status == "failed"
    assert 'Nothing supports "Parking is free". I looked.' in log.reason


def test_a_quotation_that_is_not_in_the_reply_gives_way_to_the_reply():
    log, _ = play(REPLY, verdict(0, "Coffee is free"))
    assert f'a claim in "{REPLY}"' in log.reason
    assert "Coffee" not in log.reason


def test_a_pass_that_lists_an_unsupported_claim_has_a_warning():
    log, _ = play(REPLY, verdict(0.9, "Parking is free"))
    assert log.status == "passed"
    assert "Parking is free" in log.all_warnings[0]


def test_a_verdict_that_the_reply_planted_is_no_pass():
    log, _ = play(verdict(1))
    assert log.status == "errored"


def test_as_a_guard_it_has_an_unsupported_reply_written_again():
    guard = {"name": "g", "when": GROUNDED | {"negate": True}, "action": "regenerate"}
    answers = (REPLY, verdict(0, "Parking is free"), "We open at nine.", verdict(1))
    log, shown = play(*answers, checks=(), guards={"output": [guard]})
    assert (log.output, log.turns[0].decisions) == ("We open at nine.", ["regenerate", "accept"])
    assert "<prompt-" in shown[1]
    assert "Parking" not in shown[1]


def test_it_cannot_guard_a_users_message():
    spec = Spec.parse(SPEC | {"guards": {"input": [{"name": "g", "when": GROUNDED}]}})
    assert [each.field for each in spec_problems(spec)] == ["guards.input.0.when"]


def test_on_a_production_turn_the_earlier_turns_are_sources():
    spec, options = Spec.parse(SPEC | {"evaluations": [GROUNDED]}), {"real_tools": True}

    async def talk(environment):
        state = State()
        for said in ("My order is 4711.", "Which order?"):
            log, state = await take_turn(spec, state, said, environment, variables={}, **options)
        return await grade(log, spec, None, Calls(environment))

    found, [shown] = with_mock(("Noted.", "4711.", verdict(1)), talk)
    assert found.status == "passed"
    assert "My order is 4711." in shown
