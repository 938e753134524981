"""`against` judges each check, and does not excuse what passed when the version was published."""

import itertools
import json

import pytest

from tests.support.mock import Say

NO_DISCOUNT = {"type": "contains", "value": "20%", "negate": True, "name": "no discount"}
JUDGE = {"type": "judge", "rubric": "Is warm."}


class Shop:
    """A model that gives each prompt's reply, and a judge that goes round a list of scores."""

    def __init__(self, team, mock):
        self.team, self.replies, self.scores = team, {}, iter(())
        mock.answer(self.answer)

    def answer(self, request):
        if request.body["model"] == "judge":
            return json.dumps({"reason": "So.", "score": next(self.scores, 1)})
        return self.replies.get(request.body["messages"][0]["content"], "Hello.")

    def draft(self, prompt):
        self.team.assistant(prompt=prompt, judge={"model": "judge"}, tools=[{"id": "look"}])

    def publish(self, *checks):
        self.draft("old")
        self.team.ok("PATCH", "assistants/bot", {"gate_policy": "no_regressions"})
        self.team.case(evaluations=list(checks), stubs={"look": "found"})
        self.team.suite()
        self.team.publish()
        self.draft("new")

    def run_gate(self):
        started = self.team.ok("POST", "assistants/bot/gate/run")
        suite = self.team.ended("suite-runs", {"id": started["suite_run"]})
        return suite, self.team.read("assistants/bot/gate")


@pytest.fixture
def shop(team, mock):
    return Shop(team, mock)


@pytest.mark.parametrize("scores", [[0], [0, 0, 0, 1, 1]], ids=["strict", "wavering"])
def test_a_judge_that_fails_on_both_sides_does_not_hide_a_check_that_broke(shop, team, scores):
    shop.publish(JUDGE, NO_DISCOUNT)
    shop.replies["new"], shop.scores = "Take 20% off.", itertools.cycle(scores)

    suite, gate = shop.run_gate()

    [case], [failure] = suite["verdict"]["cases"], gate["failures"]
    assert (suite["status"], case["verdict"], case["checks"]) == (
        "failed",
        "regressed",
        ["no discount"],
    )
    assert (failure["status"], failure["checks"]) == ("regressed", ["no discount"])
    assert team.post("assistants/bot/publish").status_code == 409
    for report in ("junit", "markdown"):
        assert "passed 0 of 6 here" in team.get(f"suite-runs/{suite['id']}/{report}").text


def test_the_command_names_the_check_and_tells_two_of_one_type_apart(shop, cli):
    shop.publish({"type": "contains", "value": "Hello"}, NO_DISCOUNT | {"name": None}, JUDGE)
    shop.replies["new"], shop.scores = "Hello. Take 20% off.", itertools.repeat(0)

    shown = cli("test", "--assistant", "bot", "--against", "published", code=1)

    assert 'The check "contains (2)" passed 0 of 6 here' in " ".join(shown.out.split())


def test_a_run_that_stopped_finishing_is_a_regression_beside_a_check_that_always_fails(shop):
    shop.publish({"type": "contains", "value": "Hello"})
    shop.replies = {"old": "Bye.", "new": Say(tool_calls=[("look", {})])}

    [case] = shop.run_gate()[0]["verdict"]["cases"]

    assert (case["verdict"], case["checks"]) == ("regressed", ["(the run finishes)"])


def test_a_model_that_has_gone_bad_is_undecided_until_it_is_well_again(shop, team):
    shop.publish(NO_DISCOUNT)
    shop.replies = dict.fromkeys(["old", "new"], "Take 20% off.")

    suite, gate = shop.run_gate()

    assert (suite["status"], suite["verdict"]["undecided"]) == ("errored", ["case"])
    assert (gate["state"], gate["failures"][0]["status"]) == ("blocked", "undecided")
    assert (
        "passed when version 1 was published, and now fails on both sides"
        in (gate["failures"][0]["reason"])
    )
    shop.replies = {}
    assert shop.run_gate()[1]["state"] == "open"


def test_a_check_that_passed_in_a_failing_case_is_held_to_that(shop, team):
    shop.publish(JUDGE, NO_DISCOUNT)
    shop.scores = iter([0])
    shop.run_gate()
    assert team.publish()["number"] == 2
    shop.draft("newer")
    shop.scores = itertools.repeat(0)
    assert shop.run_gate()[0]["verdict"]["already_failing"] == ["case"]

    shop.draft("newest")
    shop.replies = dict.fromkeys(["new", "newest"], "Take 20% off.")

    [case] = shop.run_gate()[0]["verdict"]["cases"]
    assert (case["verdict"], case["checks"]) == ("undecided", ["no discount"])
