"""Each doubt about a case shows beside it, wherever its result is read."""

from xml.etree.ElementTree import fromstring

import pytest

from tests.support.mock import Say

HELLO = {"evaluations": [{"type": "contains", "value": "Hello"}]}
CUT_OFF = "A reply was cut off at the model's token limit."
UNUSED = "The stub for lookup answered no call."
NOTHING = "The case checks nothing, so it passes whenever it completes."
WARNINGS = {"cut": [CUT_OFF], "unused": [UNUSED], "empty": [NOTHING], "sound": []}
CASES = [
    HELLO | {"name": "cut", "content": "Long", "repeats": 3},
    HELLO | {"name": "unused", "stubs": {"lookup": {}}},
    {"name": "empty"},
    HELLO | {"name": "sound"},
]
TOOLS = {"tools": [{"id": "lookup"}]}


@pytest.fixture(autouse=True)
def one_repeat_is_cut_off(mock):
    reasons = iter(["stop", "length", "stop"])
    mock.answer(lambda r: Say("Hello", finish_reason=next(reasons) if r.said == "Long" else None))


def test_every_report_shows_the_warnings_of_all_repeats_and_counts_the_cases(cli, team):
    cli.suite(*CASES, **TOOLS)

    out = cli("test", "--junit", "junit.xml", "--markdown", "summary.md").out

    assert f"PASSED cut (3 of 3)\n  Warning: {CUT_OFF}\n" in out
    assert f"PASSED empty\n  Warning: {NOTHING}\nPASSED sound\n\n" in out
    assert "Passed: 4 passed, of 4 cases. Cases with warnings: 3." in out
    [suite] = team.all("assistants/bot/suite-runs")
    rows = team.all(f"suite-runs/{suite['id']}/results")
    assert {row["name"]: row["warnings"] for row in rows} == WARNINGS
    assert (suite["warned"], {row["ending"] for row in rows}) == (3, {"completed"})
    assert team.read(f"runs/{rows[0]['run']}")["warnings"] == [CUT_OFF]
    junit = fromstring(cli.read("junit.xml"))
    assert junit.findtext(".//testcase[@name='unused']/system-out") == f"Warning: {UNUSED}"
    assert junit.find(".//property[@name='cases_with_warnings']").get("value") == "3"
    summary = cli.read("summary.md")
    assert all(text in summary for text in (CUT_OFF, UNUSED, NOTHING, "Cases with warnings: 3."))
    assert "sound" not in summary


def test_a_warning_is_not_lost_among_many_passes(cli):
    cli.suite(*[HELLO] * 51, CASES[1], **TOOLS)
    out = cli("test").out
    assert f"PASSED unused\n  Warning: {UNUSED}" in out
    assert out.count("PASSED") == 1


def test_pytest_lists_and_counts_the_warnings_of_cases_that_pass(cli):
    cli.suite(*CASES, **TOOLS)
    with cli.start("greenroom.yaml", module="pytest") as process:
        out = cli.finish(process).out
    assert f"unused: {UNUSED}" in out
    assert "4 passed, 3 warnings" in out


def test_a_summary_does_not_say_passed_of_a_case_that_failed(cli, team, mock):
    mock.answer("Hello")
    team.assistant()
    team.cases(HELLO)
    team.suite()
    team.publish()
    team.assistant(prompt="Changed.")
    mock.answer("Go away", "Hello")

    out = cli("test", "--assistant", "bot", "--against", "published", "--markdown", "a.md").out

    assert "No regressions: 0 passed, 1 failed, of 1 case. Against version 1: 1 flaky." in out
    assert cli.read("a.md").splitlines()[0].endswith(": no regressions")


def test_junit_marks_a_pass_on_too_few_repeats_as_unproved(team):
    team.assistant()
    team.cases(HELLO | {"name": "short", "repeats": 3}, HELLO | {"name": "sound"})

    junit = fromstring(team.get(f"suite-runs/{team.suite(repeats=1)['id']}/junit").text)

    assert "passed without proof" in junit.findtext(".//testcase[@name='short']/system-out")
    assert junit.find(".//testcase[@name='sound']/system-out") is None
    assert junit.find(".//property[@name='unproved_passes']").get("value") == "1"
