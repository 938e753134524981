import json

import pytest

pytestmark = pytest.mark.standalone

FILE = "bot.baselines.json"
TOOLS = [{"id": "lookup"}, {"id": "refund"}]
CASE = {
    "name": "refund",
    "stubs": {"lookup": {}, "refund": {}},
    "evaluations": [{"type": "baseline"}],
}


def stored_paths(team):
    cases = team.read("assistants/bot/baselines")["cases"]
    return {name: [each["path"] for each in case["variants"]] for name, case in cases.items()}


def file_with(**cases):
    return json.dumps({"cases": {name: {"variants": each} for name, each in cases.items()}})


def test_a_baseline_is_built_broken_mended_and_carried_by_git(cli, team, clerk, outsider, mock):
    cli.suite(CASE, tools=TOOLS)
    assert "greenroom baseline update" in cli("test", "--repeats", 3, code=3).out
    cli("baseline", "update", "--min-runs", 4, code=3)
    cli("baseline", "update")
    assert cli.read(FILE) == team.get("assistants/bot/baselines").text
    clerk.reply = "Your money is on its way."
    clerk.tokens = 100
    dearer = cli("test", "--repeats", 2)
    assert "2 runs left the baseline's bounds" in dearer.err
    assert "took 300 tokens" in dearer.out
    assert "pass^2 1.000" in dearer.out

    clerk.calls = ["refund"]
    [result] = cli("test", "--json", code=1).json["results"]
    assert "  - lookup\n    refund\n" in cli("baseline", "diff", code=1).out
    cli("baseline", "accept", result["url"], "--reason", "The order is known.")
    assert "The order is known." in cli.read(FILE)
    cli("baseline", "diff", result["run"])

    outsider.provider(mock.url)
    cli("test", GREENROOM_API_KEY=outsider.key)
    assert stored_paths(outsider) == {}
    cli("publish", GREENROOM_API_KEY=outsider.key)
    assert outsider.get("assistants/bot/baselines").text == cli.read(FILE)


def test_only_pull_and_push_drop_what_one_side_alone_has(cli, team):
    cli.suite(CASE, tools=TOOLS)
    team.assistant(tools=TOOLS)
    team.put("assistants/bot/baselines", json=json.loads(file_with(refund=[{"path": ["a"]}])))
    own = [{"path": ["b"], "reason": "Fine."}, {"path": ["outdated"]}]
    cli.write(FILE, "\ufeff" + file_with(refund=own, other=[{"path": []}]) + "\r\n")

    assert "know different paths" in cli("push").err
    assert stored_paths(team) == {"other": [[]], "refund": [["a"], ["b"]]}
    cli("baseline", "push")
    assert stored_paths(team)["refund"] == [["b"], ["outdated"]]
    cli("baseline", "pull")
    assert cli.read(FILE).startswith('\ufeff{\r\n  "format": 1,')


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{\n<<<<<<< HEAD\n"cases": {}}', f"{FILE}:2:"),
        ('{"cases": {"a": {}, "a": {}}}', 'has "a" twice'),
        ('{"format": 2, "cases": {}}', f"{FILE}: format:"),
    ],
)
def test_a_faulty_file_is_named(cli, team, text, said):
    team.assistant()
    cli.write(FILE, text)

    assert said in cli("baseline", "push", "--assistant", "bot", code=2).err


def test_against_and_compare_say_what_regressed_and_show_both_conversations(cli, stage, team):
    stage.publish("unlucky", "broken", policy="no_regressions")
    stage.script("new", broken="-", unlucky="-|+")

    tested = cli("test", "--assistant", "bot", "--against", "published", code=1).out
    compared = cli("compare", "--assistant", "bot", COLUMNS="60").out

    assert (
        "REGRESSED broken\n  Failed, then passed 0 of 4 re-runs; version 1 passed 4 of 4." in tested
    )
    assert "FLAKY unlucky" in tested
    assert "-prompt: old\n+prompt: new" in compared
    assert compared.index("REGRESSED broken: passed → failed") < compared.index("unlucky")
    assert "1 reply right ≠ wrong" in " ".join(compared.split())
    assert "Latency" in compared
    hint = tested.partition("Side by side: greenroom ")[2].splitlines()[0]
    assert "right ≠ wrong" in " ".join(cli(*hint.split()).out.split())
    assert "regressed" in cli("publish", "--assistant", "bot", code=1).err
    assert "neither an id" in cli("compare", "latest", code=2).err


def test_coverage_follows_the_suite_file(cli, team, clerk):
    team.assistant()
    team.case()
    cli.suite({"stubs": CASE["stubs"]}, tools=TOOLS)
    clerk.calls = ["lookup"]
    cli("test")
    assert " ".join(cli("coverage").out.split()).endswith(
        "tool refund 1 case reached 1 of 2 parts."
    )

    clerk.calls = ["lookup", "refund"]
    cli("test")
    assert cli("coverage", "--json").json["uncovered"] == []
