import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.mock import Raw
from tests.support.team import SPEC, errors

SAYS_OK = {"evaluations": [{"type": "contains", "value": "OK"}]}


@pytest.fixture
def case(team):
    team.assistant()
    return team.case(name="greets", **SAYS_OK)


def gate(team):
    return team.read("assistants/bot/gate")


def open_gate(team):
    started = team.ok("POST", "assistants/bot/gate/run")
    return started["suite_run"] and team.ended("suite-runs", {"id": started["suite_run"]})


def refusal(team, **body):
    return errors(team.post("assistants/bot/publish", json=body), 409)[None]


def test_each_way_of_being_shut_has_its_own_reason(team, case, mock):
    assert (gate(team)["state"], refusal(team)) == ("not_run", '1 case not run yet: "greets".')

    release = threading.Event()
    mock.answer(lambda _: release.wait(30) and "wrong", Raw(500), "OK")
    suite = team.start_suite()
    assert (gate(team)["state"], refusal(team)) == ("running", "1 case still running.")

    release.set()
    team.ended("suite-runs", suite)
    assert (gate(team)["state"], refusal(team)) == ("blocked", '1 case failed: "greets".')
    assert gate(team)["failing"] == ["greets"]

    team.suite()
    assert "errored, which is no verdict" in refusal(team)

    team.suite()
    tested = gate(team)["hash"]
    team.assistant(prompt="Edited.")
    assert "not run since the draft, the case or a provider was changed" in refusal(team)
    assert "The draft was changed" in refusal(team, hash=tested)
    assert team.read("assistants/bot")["published_version"] is None

    team.assistant()
    published = team.post("assistants/bot/publish", json={"hash": tested, "note": "First."})
    assert (published.status_code, published.json()["number"]) == (201, 1)


def test_a_draft_with_no_cases_needs_none(team):
    team.assistant()
    assert team.publish()["number"] == 1


def test_opening_the_gate_again_makes_no_second_call(team, case, mock):
    with ThreadPoolExecutor(4) as pool:
        suites = list(pool.map(open_gate, [team] * 4))
    assert sum(map(bool, suites)) == 1
    team.case(name="added")
    assert open_gate(team)["counts"]["total"] == 1
    assert open_gate(team) is None
    assert (gate(team)["state"], len(mock.requests)) == ("open", 2)


def test_editing_a_case_or_moving_a_provider_clears_results_and_undoing_brings_them_back(
    team, case, mock
):
    open_gate(team)
    for path, edit, undo in (
        (f"test-cases/{case['id']}", {"content": "Other"}, {"content": case["content"]}),
        ("providers/main", {"base_url": f"{mock.origin}/v2"}, {"base_url": mock.url}),
    ):
        team.ok("PATCH", path, edit)
        assert gate(team)["state"] == "not_run"
        team.ok("PATCH", path, undo)
        assert gate(team)["state"] == "open"


def test_reset_and_cancel_erase_no_failure(team, case, mock):
    mock.answer("wrong", Raw(200, delay=60))
    team.suite()
    team.ok("POST", f"test-cases/{case['id']}/reset")
    team.ok("POST", f"suite-runs/{team.start_suite()['id']}/cancel")
    assert gate(team)["state"] == "blocked"


def test_an_inline_result_counts_once_the_same_text_is_stored(team, case):
    spec = SPEC | {"prompt": "From a pull request."}
    team.suite(spec=spec, tests=[{"name": "any name", "content": "Hello", **SAYS_OK}])
    assert gate(team)["state"] == "not_run"
    team.ok("PUT", "assistants/bot/draft", spec)
    assert gate(team)["state"] == "open"


def test_a_pass_on_fewer_repeats_than_the_case_asks_for_does_not_count(team, case):
    team.ok("PATCH", f"test-cases/{case['id']}", {"repeats": 3})
    team.suite(repeats=1)
    assert gate(team)["state"] == "not_run"


def test_a_twins_pass_does_not_hide_a_failure(team, case, mock):
    team.ok("PATCH", "providers/main", {"max_concurrency": 1})
    team.case(name="twin", **SAYS_OK)
    mock.answer("wrong", "OK")
    team.suite()
    assert gate(team)["state"] == "blocked"


def test_a_draft_with_a_problem_cannot_be_published(team):
    team.assistant(tools=[{"id": "refund", "case_runs": "live"}])
    assert "tools.0.case_runs" in refusal(team)


def test_the_gate_and_the_version_list_what_was_got_round(team, mock):
    tool = {"id": "look", "url": mock.origin, "effects": "read", "case_runs": "live"}
    team.assistant(tools=[tool])
    made = team.cases(*(SAYS_OK | {"name": n, "content": n} for n in ("lucky", "a", "d", "e")))
    mock.answer("wrong")
    team.suite()
    team.ok("POST", f"test-cases/{made[1]['id']}/archive")
    team.ok("DELETE", f"test-cases/{made[2]['id']}")
    team.ok("PATCH", f"test-cases/{made[3]['id']}", {"evaluations": []})
    mock.answer("OK")
    team.suite()
    expected = {
        "live_tools": ["look"],
        "passed_after_failing": ["lucky"],
        "changed_after_failing": [
            {"name": "a", "change": "archived"},
            {"name": "d", "change": "deleted"},
            {"name": "e", "change": "edited"},
        ],
    }
    assert expected.items() <= gate(team).items()
    assert expected.items() <= team.publish()["notices"].items()


def test_racing_edits_and_publishes_never_publish_what_was_not_tested(team, case):
    tested = {team.assistant(prompt=prompt)["draft_hash"]: team.suite() for prompt in "AB"}
    done = threading.Event()

    def edit_drafts():
        while not done.is_set():
            for prompt in ("A", "untested", "B", "untested"):
                team.ok("PUT", "assistants/bot/draft", SPEC | {"prompt": prompt})

    def publish(_):
        return [team.post("assistants/bot/publish").status_code for _ in range(25)]

    with ThreadPoolExecutor(5) as pool:
        editors = [pool.submit(edit_drafts) for _ in range(2)]
        statuses = {status for some in pool.map(publish, range(3)) for status in some}
        done.set()
    assert [editor.result() for editor in editors] == [None, None]
    assert statuses == {201, 409}
    versions = team.all("assistants/bot/versions")
    assert {version["hash"] for version in versions} <= tested.keys()
    assert [version["number"] for version in versions] == list(range(len(versions), 0, -1))
