import json

import pytest

from tests.support.mock import Raw
from tests.support.team import errors

BASELINES = "assistants/bot/baselines"
TOOLS = [{"id": "lookup", "effects": "read"}, {"id": "refund"}]
STUBS = {"lookup": {"total": 40}, "refund": {"done": True}}
REFUNDED = {"type": "contains", "value": "refund"}


def checked(**options):
    return {"stubs": STUBS, "evaluations": [REFUNDED, {"type": "baseline", **options}]}


def update(team, **body):
    return team.ok("POST", f"{BASELINES}/update", body)


def paths(team, name="case"):
    return [variant["path"] for variant in team.read(BASELINES)["cases"][name]["variants"]]


@pytest.fixture
def recorded(team, clerk):
    """Makes a case with these options on its baseline check, and builds the baseline."""

    def record(**options):
        team.assistant(tools=TOOLS)
        case = team.case(**checked(**options))
        assert team.suite(repeats=3)["status"] == "errored"
        assert update(team)["updated"] == ["case"]
        return case

    return record


def test_rewording_keeps_a_baseline_a_skipped_step_breaks_it_and_accepting_mends_it(
    team, clerk, recorded
):
    case = recorded()
    clerk.reply = "Your refund is on its way!"
    assert team.run(case)["status"] == "passed"

    clerk.calls = ["refund"]
    skipped = team.run(case)
    assert skipped["status"] == "failed"
    assert "skips lookup (step 1)" in skipped["reason"]
    [departure] = team.read(f"{BASELINES}/diff")["departures"]
    assert (departure["run"], departure["steps"]) == (
        skipped["id"],
        [{"change": "removed", "step": "lookup"}, {"change": "same", "step": "refund"}],
    )

    accept = f"{BASELINES}/accept"
    assert "reason" in errors(team.post(accept, json={"run": skipped["id"], "reason": " "}))
    team.ok("POST", accept, {"run": skipped["id"], "reason": "The order is known."})
    assert team.read("assistants/bot/gate")["state"] == "not_run"
    assert team.run(case)["status"] == "passed"
    assert team.read("assistants/bot/gate")["state"] == "open"


def test_structural_mode_ignores_only_loops_that_change_nothing(team, clerk, recorded):
    case = recorded(mode="structural")
    statuses = []
    for clerk.calls in (
        ["lookup"] * 3 + ["refund"],
        ["lookup", "refund"] * 2,
        ["refund", "lookup"],
        ["lookup", "refund", "refund"],
    ):
        statuses.append(team.run(case)["status"])

    assert statuses == ["passed", "failed", "failed", "failed"]
    [departure] = team.read(f"{BASELINES}/diff", mode="structural")["departures"]
    assert {"change": "added", "step": "refund"} in departure["steps"]


@pytest.mark.parametrize(("bounds", "status"), [("warn", "passed"), ("fail", "failed")])
def test_leaving_the_bounds_warns_or_fails(team, clerk, recorded, bounds, status):
    recorded(bounds=bounds)
    clerk.tokens = 100

    suite = team.suite()

    [result] = team.all(f"suite-runs/{suite['id']}/results")
    assert suite["status"] == status
    assert any("1 run left" in each for each in suite["warnings"]) == (bounds == "warn")
    said = result["reason"] or result["evaluations"][1]["warning"]
    assert "took 300 tokens; this path usually takes 30 to 30" in said


def test_a_baseline_needs_enough_runs_whose_other_checks_passed(team, clerk, mock):
    team.assistant(tools=TOOLS)
    team.case(**checked())
    team.suite(repeats=2)
    clerk.calls, clerk.reply = [], "No."
    team.suite(repeats=3)
    mock.answer(Raw(500))
    broken = team.all(f"suite-runs/{team.suite()['id']}/results")[0]["run"]

    assert "2 runs whose other checks passed" in update(team)["skipped"][0]["reason"]
    assert team.read(BASELINES)["cases"] == {}
    assert update(team, min_runs=2)["updated"] == ["case"]
    assert paths(team) == [["lookup", "refund"]]
    assert "run" in errors(team.post(f"{BASELINES}/accept", json={"run": broken, "reason": "So."}))


def test_rebuilding_follows_the_newest_spec_and_keeps_accepted_variants(team, clerk, recorded):
    case = recorded()
    clerk.calls = ["refund"]
    team.ok("POST", f"{BASELINES}/accept", {"run": team.run(case)["id"], "reason": "Known."})
    team.assistant(tools=TOOLS, prompt="Look twice.")
    clerk.calls = ["lookup", "lookup", "refund"]
    for clerk.tokens in (10, 20, 30):
        team.run(case)

    update(team)

    rebuilt, accepted = team.read(BASELINES)["cases"]["case"]["variants"]
    assert (rebuilt["path"], rebuilt["runs"]) == (clerk.calls, 3)
    assert rebuilt["tokens"] == {"p5": 44, "p50": 80, "p95": 116}
    assert (accepted["path"], accepted["reason"]) == (["refund"], "Known.")


def test_the_file_is_stable_and_comes_back_into_another_workspace(team, outsider, mock, recorded):
    case = recorded()
    text = team.get(BASELINES).text
    team.run(case)
    assert team.get(BASELINES).text == text
    file = json.loads(text)
    assert file["format"] == 1
    assert file["cases"]["case"]["variants"][0]["fingerprint"] == "945ebbd890730c7a"

    outsider.provider(mock.url)
    outsider.assistant(tools=TOOLS)
    assert outsider.put(BASELINES, json=file).text == text
    assert outsider.run(outsider.case(**checked()))["status"] == "passed"


def test_a_faulty_file_is_refused_by_field_and_changes_nothing(team, recorded):
    recorded()
    before = team.read(BASELINES)
    [variant] = before["cases"]["case"]["variants"]

    def refused(*variants, **fields):
        file = {"cases": {"case": {"variants": variants}}, **fields}
        return errors(team.put(BASELINES, json=file))

    assert "Upgrade" in refused(variant, format=2)["format"]
    assert "cases.case.variants.0.fingerprint" in refused(variant | {"path": []})
    assert "cases.case.variants" in refused(variant, variant)
    assert "cases" in errors(team.put(BASELINES, json={}))
    assert team.with_scopes("read", "test").put(BASELINES, json=before).status_code == 403
    assert team.read(BASELINES) == before


def test_a_baseline_follows_a_renamed_case(team, recorded):
    case = recorded()

    team.ok("PATCH", f"test-cases/{case['id']}", {"name": "other"})

    assert team.run(case)["status"] == "passed"
    assert list(team.read(BASELINES)["cases"]) == ["other"]


def test_inline_baselines_change_nothing_stored_and_open_no_gate(team, clerk, recorded):
    recorded()
    clerk.calls = ["refund"]
    assert team.suite()["status"] == "failed"

    lenient = {"cases": {"case": {"variants": [{"path": ["refund"]}]}}}

    assert team.suite(baselines=lenient)["status"] == "passed"
    assert paths(team) == [["lookup", "refund"]]
    assert team.read("assistants/bot/gate")["state"] == "blocked"
    assert team.all("assistants/bot/test-cases")[0]["last_run_status"] == "failed"


def test_another_workspaces_runs_cannot_be_accepted_or_compared(team, outsider, mock, recorded):
    run = team.run(recorded())
    suite = team.all("assistants/bot/suite-runs")[0]
    outsider.provider(mock.url)
    outsider.assistant(tools=TOOLS)
    own = outsider.run(outsider.case(**checked()))

    accept = outsider.post(f"{BASELINES}/accept", json={"run": run["id"], "reason": "So."})
    assert "no such test run" in errors(accept)["run"]
    assert "suite_run" in errors(
        outsider.post(f"{BASELINES}/update", json={"suite_run": suite["id"]})
    )
    assert "run" in errors(outsider.get(f"{BASELINES}/diff", params={"run": run["id"]}))
    assert outsider.get(f"runs/{own['id']}/diff", params={"with": run["id"]}).status_code == 404
    compare = f"suite-runs/{outsider.suite()['id']}/compare"
    assert outsider.get(compare, params={"with": suite["id"]}).status_code == 404
