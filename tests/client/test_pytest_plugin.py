"""The plugin, in a pytest process of its own."""

import json

import pytest

pytestmark = pytest.mark.standalone

SAYS_OK = {"evaluations": [{"type": "contains", "value": "OK"}]}


def run_pytest(cli, *arguments, code=0, plugins=("greenroom",)):
    loaded = [word for name in plugins for word in ("-p", name)]
    options = ["-q", "--strict-markers", *loaded, *arguments]
    process = cli.start(*options, module="pytest", PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    return cli.finish(process, code=code).out


def test_a_suite_file_is_an_item_for_each_case_and_one_suite_run(cli, team, mock):
    mock.answer(lambda request: request.said)
    cli.suite(
        {"name": "fine", "content": "OK", **SAYS_OK},
        {"name": "wrong", "content": "Never", **SAYS_OK},
        {"name": "left out", "tags": ["slow"]},
    )
    out = run_pytest(cli, "-k", "not slow", code=1)
    assert "1 failed, 1 passed, 1 deselected" in out
    [run] = team.all("runs", status="failed")
    assert "FAILED greenroom.yaml::wrong" in out and run["reason"] in out and run["url"] in out
    assert [suite["counts"]["total"] for suite in team.all("assistants/bot/suite-runs")] == [2]


def test_cases_that_call_a_model_are_marked_integration(cli):
    judged = {"replies": ["OK"], "evaluations": [{"type": "judge", "rubric": "Polite."}]}
    cli.suite({"name": "offline", "replies": ["OK"]}, {"name": "live"}, {"name": "j", **judged})
    out = run_pytest(cli, "-m", "not integration", "--collect-only")
    assert "greenroom.yaml::offline" in out and "2 deselected" in out


def test_the_workers_of_xdist_share_one_suite_run(cli, team, mock):
    cli.suite(*[SAYS_OK] * 4)
    assert "4 passed" in run_pytest(cli, "-n", 2, plugins=("greenroom", "xdist"))
    assert len(mock.requests) == 4


def test_the_fixture_plays_the_files_spec_unless_told_otherwise(cli, team, mock):
    mock.answer(lambda request: request.body["messages"][0]["content"])
    team.assistant(prompt="Stored")
    cli.suite(prompt="In the file")
    cli.write(
        "tests/test_bot.py",
        """
import pytest

@pytest.mark.integration
def test_file(greenroom):
    assert greenroom.check(content="Hi").output == "In the file"

def test_stored(greenroom):
    assert greenroom.check(assistant="bot", version="draft", content="Hi").output == "Stored"

def test_fails(greenroom):
    greenroom.check(name="wrong", content="Hi", evaluations=[{"type": "equals", "value": "No"}])

def test_errs(greenroom):
    greenroom.check(content="Hi", evaluations=[{"type": "cost", "max": 1}])

def test_typo(greenroom):
    greenroom.check(content="Hi", evaluatons=[])
""",
    )
    out = run_pytest(cli, code=1)
    assert "3 failed, 2 passed" in out
    assert "Last reply: In the file" in out
    assert "No verdict (errored)." in out
    assert 'Did you mean "evaluations"?' in out
    assert team.all("assistants/bot/test-cases") == []


def test_items_and_the_fixture_check_the_baseline_file_beside_the_suite(cli, team):
    checked = {"content": "Hi", "evaluations": [{"type": "baseline"}]}
    cli.suite({"name": "kept", **checked}, {"name": "strayed", **checked})
    paths = {"kept": [], "strayed": ["lookup"]}
    cases = {name: {"variants": [{"path": path}]} for name, path in paths.items()}
    cli.write("bot.baselines.json", json.dumps({"cases": cases}))
    tests = [f"def test_{n}(greenroom): greenroom.check(name={n!r}, **{checked})" for n in paths]
    cli.write("test_bot.py", "\n".join(tests))
    out = run_pytest(cli, code=1)
    assert "2 failed, 2 passed" in out and "skips lookup" in out
    assert "FAILED greenroom.yaml::strayed" in out and "FAILED test_bot.py::test_strayed" in out
    assert team.read("assistants/bot/baselines")["cases"] == {}
