from types import SimpleNamespace

from engine.schema.spec import Spec
from testcases.recorded.sandboxes import expected_state
from tests.support.actors import calling, obey
from tests.support.team import SPEC


def test_a_recorded_key_that_looks_like_a_matcher_is_saved_as_a_plain_key(team, mock):
    mock.answer(obey)
    call = ("find", {"price": {"$gt": 5, "$max": 9}})
    run = team.play({"tools": [{"id": "find"}]}, content=calling(call))
    case = team.ok("POST", f"runs/{run['id']}/save-as-test", {})
    assert "'price': {'$$gt': 5, '$$max': 9}" in str(case)
    assert team.run(case)["status"] == "passed"


def test_a_key_that_the_run_removed_from_the_sandbox_is_expected_to_be_absent():
    setup, state = {"a": 1, "b": 2, "$c": 3}, {"a": 1, "$c": {"$min": 4}}
    played = SimpleNamespace(has_final_state=True, setup=setup, state=state)
    recording = SimpleNamespace(sandbox=played, warnings=[])
    wanted = expected_state(Spec.parse(SPEC | {"sandbox": {"attached": True}}), recording)
    assert wanted == {"state": {"$$c": {"$$min": 4}, "b": {"$absent": True}}}
