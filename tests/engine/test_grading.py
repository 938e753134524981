"""Grading is a function of what was played: it changes no log, and no earlier grade sticks."""

import asyncio
import json

import pytest

from engine.grading.grade import grade
from engine.logs.stored_log import pack, unpack
from engine.model.calls import Calls
from engine.play.cases import run_case
from engine.schema.case import Case
from engine.schema.spec import Spec
from tests.support.mock import Mock
from tests.support.run_environment import LocalEnvironment

pytestmark = pytest.mark.standalone

SPEC = {"provider": "main", "model": "m", "prompt": "Help."}
SPEC |= {"simulator": {"model": "user"}, "judge": {"model": "judge"}}
HOLDS, FAILS = ({"evaluations": [{"type": "contains", "value": v}]} for v in ("Hello", "Bye"))
ONE_TURN = {"content": "Hi"}
TWO_TURNS = {"transcript": [{"text": "Hi"}, {"text": "Again"}]}


def as_played(log):
    return log


def as_stored(log):
    return unpack(json.loads(pack(log)))


def as_stored_without_play(log):
    stored = json.loads(pack(log))
    del stored["play"]
    return unpack(stored)


@pytest.fixture(params=[as_played, as_stored, as_stored_without_play])
def regrade(request):
    """Plays a case with some checks, and grades its log with others."""

    def play_and_grade(case, first, second, reply="Hello", score='{"score": 1}'):
        said = {"m": reply, "judge": score, "user": '{"message": "Hi", "state": "gave_up"}'}
        before, after = (Case.parse({"name": "c", **case, **each}) for each in (first, second))

        async def run():
            async with LocalEnvironment.at(mock.url) as environment:
                log = request.param(await run_case(Spec.parse(SPEC), before, environment))
                unchanged = log.model_dump_json()
                found = await grade(log, Spec.parse(SPEC), after, Calls(environment))
                assert log.model_dump_json() == unchanged
                return log, found

        with Mock() as mock:
            mock.answer(lambda sent: said[sent.body["model"]])
            return asyncio.run(run())

    return play_and_grade


@pytest.mark.parametrize("case", [ONE_TURN, TWO_TURNS], ids=["format 1", "format 2"])
def test_a_check_that_failed_before_does_not_stick(regrade, case):
    log, found = regrade(case, FAILS, HOLDS)
    assert (log.status, found.status, found.reason) == ("failed", "passed", "")
    assert [each.outcome for each in found.evaluations] == ["passed"]


def test_a_pass_does_not_stick(regrade):
    log, found = regrade(ONE_TURN, HOLDS, FAILS)
    assert (log.status, found.status) == ("passed", "failed")


def test_a_judge_that_gave_no_verdict_does_not_stick(regrade):
    judged = {"evaluations": [{"type": "judge", "rubric": "Kind."}]}
    log, found = regrade(ONE_TURN, judged, HOLDS, score="No idea.")
    assert (log.status, found.status) == ("errored", "passed")


def test_a_failing_ending_fails_unless_the_new_checks_expect_it(regrade):
    expected = {"expect": {"ending": "no_reply"}}
    log, found = regrade(ONE_TURN, HOLDS, expected, reply=" ")
    assert (log.status, found.status) == ("failed", "passed")
    log, found = regrade(ONE_TURN, expected | FAILS, {}, reply=" ")
    assert found.status == "failed"
    assert "reply" in found.reason
    assert found.reason != log.reason


def test_running_out_of_scripted_replies_fails_under_any_checks(regrade):
    _, found = regrade(TWO_TURNS | {"replies": ["Hello"]}, {}, {"expect": {"ending": "no_reply"}})
    assert found.status == "failed"
    assert "replies holds only 1" in found.reason


def test_the_warning_of_an_early_ending_follows_the_new_checks(regrade):
    case, expected = {"simulated_scenario": "Ask."}, {"expect": {"ending": "gave_up"}}
    log, found = regrade(case, HOLDS, expected)
    assert (log.warnings, found.warnings) == (["The simulated user gave up."], [])
    log, found = regrade(case, expected, HOLDS)
    assert (log.warnings, found.warnings) == ([], ["The simulated user gave up."])
