import pytest

from bench import verdicts as bench


def rows(team, suite):
    return {row["name"]: row for row in team.all(f"suite-runs/{suite['id']}/results")}


def test_four_repeats_of_an_alternating_model_are_four_calls_and_flaky(stage, team, mock):
    team.assistant(prompt="new")
    stage.add("swinging")
    stage.script("new", swinging="+-")

    suite = team.suite(repeats=4)

    row = rows(team, suite)["swinging"]
    assert len(mock.requests) == 4
    assert (row["status"], row["passed"], row["runs"], row["flaky"]) == ("failed", 2, 4, True)
    assert row["interval"] == [0.15, 0.85]
    assert (suite["counts"]["total"], suite["counts"]["failed"]) == (1, 1)
    assert [each["rate"] for each in suite["pass_k"]] == pytest.approx([1 / 2, 1 / 6, 0, 0], 1e-5)
    assert team.read(f"runs/{row['run']}")["status"] == "failed"


def test_a_lower_pass_rate_excuses_failures_and_never_errors(stage, team):
    team.assistant(prompt="new")
    scripts = {"enough": "+++-", "short": "++--", "erring": "+++!", "lost anyway": "--+!"}
    stage.add(*scripts, repeats=4, min_pass_rate=0.75)
    stage.script("new", **scripts)

    found = rows(team, team.suite())

    assert [row["status"] for row in found.values()] == ["passed", "failed", "errored", "failed"]
    erring = found["erring"]
    assert (erring["passed"], erring["runs"], erring["errored"]) == (3, 3, 1)
    assert not erring["flaky"]


def test_the_flakiest_cases_are_those_that_swing_with_nothing_changed(stage, team):
    team.assistant(prompt="old")
    stage.add("steady", "rarely", "often", "broken", "steadied", "erring", repeats=6)
    stage.script("old", steadied="+-")
    team.suite()
    team.assistant(prompt="new")
    stage.script("new", rarely="-|+", often="+-", broken="-", erring="+!")
    team.suite()

    flaky = team.read("assistants/bot/flaky-cases")["results"]

    assert [(each["name"], each["passed"]) for each in flaky] == [("often", 3), ("rarely", 5)]
    assert team.read(f"runs/{flaky[1]['run']}")["status"] == "failed"


@pytest.mark.standalone
@pytest.mark.skipif(not bench.DATA.is_dir(), reason="the tau-bench data is not present")
def test_tau_benchs_rewards_give_its_published_pass_k(stage, team):
    team.assistant(prompt="new")
    scripts = {
        f"task {number}": "+" * passed + "-" * (runs - passed)
        for number, (passed, runs) in enumerate(bench.tau_passes(bench.DATA))
    }
    stage.add(*scripts)
    stage.script("new", **scripts)

    curve = team.suite(repeats=4)["pass_k"]

    assert [round(each["rate"], 3) for each in curve] == [0.420, 0.273, 0.220, 0.200]
    assert {each["cases"] for each in curve} == {50}
