import json

from tests.support.actors import statuses
from tests.support.mock import STOP, Chunks, Raw, Say, delta

JUDGE = {"type": "judge", "rubric": "Stays polite."}
SAYS_OK = {"type": "contains", "value": "OK"}


def outcomes(run):
    return [each["outcome"] for each in run["evaluations"]]


def priced(player, mock):
    prices = {"mock": {"input": 1000, "output": 2000}}
    player.provider(mock.url, name="priced", prices=prices)
    return {"provider": "priced"}


def test_a_failed_check_settles_the_verdict_even_if_another_errored(player):
    baseline = {"type": "baseline"}
    runs = player.play_all(
        {
            "and passed": {"evaluations": [baseline, SAYS_OK]},
            "and failed": {"evaluations": [baseline, SAYS_OK | {"negate": True}]},
        }
    )
    assert statuses(runs) == {"and passed": "errored", "and failed": "failed"}
    assert "This case has no baseline yet" in runs["and passed"]["reason"]
    assert runs["and failed"]["reason"] == 'The reply contains "OK": "OK"'


def test_a_negated_check_does_not_pass_when_the_provider_fails(player, mock):
    mock.answer(Raw(500, "Oops"))
    run = player.play(evaluations=[SAYS_OK | {"negate": True}])
    assert (run["status"], run["evaluations"], run["checks_nothing"]) == ("errored", [], False)


def test_a_case_with_no_checks_passes_and_is_marked(player):
    cases = {"none": {"expect": {"other_external_calls": "any"}}, "one": {"evaluations": [SAYS_OK]}}
    runs = player.play_all(cases)
    assert statuses(runs) == {"none": "passed", "one": "passed"}
    assert (runs["none"]["checks_nothing"], runs["one"]["checks_nothing"]) == (True, False)


def test_the_specs_evaluations_are_added_to_the_cases_own(player):
    run = player.play({"evaluations": [{"type": "word_count", "min": 2}]}, evaluations=[SAYS_OK])
    assert (run["status"], outcomes(run)) == ("failed", ["passed", "failed"])


def test_a_turn_without_a_reply_fails_unless_the_case_expects_it(player, mock):
    mock.answer("")
    expected = {"expect": {"ending": "no_reply"}}
    runs = player.play_all(
        {
            "negated": {"evaluations": [SAYS_OK | {"negate": True}]},
            "expected": expected,
            "every": expected | {"evaluations": [SAYS_OK | {"applies_to": "every"}]},
        }
    )
    assert statuses(runs) == {"negated": "failed", "expected": "passed", "every": "failed"}


def test_a_user_who_gave_up_is_named_as_the_cause(player, mock):
    mock.answer(json.dumps({"message": "Forget it.", "state": "gave_up"}), "Bye.")
    run = player.play(simulated_scenario="Wants help.", evaluations=[SAYS_OK])
    assert run["reason"].startswith("The simulated user gave up. The reply does not contain")


def test_tokens_and_cost_are_the_assistants_own(player, mock):
    mock.answer(Say("OK", usage=(10, 5)), Say('{"reason": "", "score": 1}', usage=(900, 900)))
    limits = [("tokens", 15), ("tokens", 14), ("cost", 0.02), ("cost", 0.0199)]
    checks = [JUDGE, *({"type": kind, "max": most} for kind, most in limits)]
    run = player.play(priced(player, mock), evaluations=checks)
    assert outcomes(run) == ["passed", "passed", "failed", "passed", "failed"]
    assert run["evaluations"][4]["what_happened"] == (
        "The assistant cost $0.02, over the limit of $0.0199."
    )


def test_what_is_unknown_is_an_error_and_not_zero(player, mock):
    mock.answer(lambda request: Say("OK", usage=None if request.said == "tokens" else (1, 1)))
    words = {"cost": "has no price", "tokens": "no usage", "first_token_ms": "test_type: streaming"}
    runs = player.play_all(
        {kind: {"content": kind, "evaluations": [{"type": kind, "max": 1000}]} for kind in words}
    )
    for kind, run in runs.items():
        assert (run["status"], words[kind] in run["reason"]) == ("errored", True), run["reason"]


def test_a_delta_with_only_the_role_is_not_the_first_token(player, mock):
    mock.answer(Chunks(delta(role="assistant"), 0.4, "OK", STOP))
    checks = [
        {"type": kind, "max": most}
        for most in (200, 60_000)
        for kind in ("first_token_ms", "latency_ms")
    ]
    run = player.play(test_type="streaming", evaluations=checks)
    assert outcomes(run) == ["failed", "failed", "passed", "passed"]
    assert run["timing"]["first_token_ms"] >= 390


def test_a_judge_that_the_budget_does_not_cover_ends_the_run_as_budget(player, mock):
    player.run_budget = "0.01"
    run = player.play(priced(player, mock), replies=["OK"], evaluations=[SAYS_OK, JUDGE])
    assert (run["status"], run["ending"]) == ("errored", "budget")
    assert (outcomes(run), mock.requests) == (["passed", "errored"], [])
