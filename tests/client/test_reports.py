"""A suite run as JUnit XML and as Markdown."""

import re

import pytest
from lxml import etree
from markdown_it import MarkdownIt

from tests.support.mock import Raw, Say
from tests.support.processes import ROOT

SCHEMA = ROOT.parent / "shared/data/junit/junit-10.xsd"
SAYS_YES = {"evaluations": [{"type": "contains", "value": "Yes"}]}
UNRULY = "@everyone #1 ``` ![x](http://x.example/a) <img src=x> ]]> | \x00\x08\x1b[2J\uffff\n/close"


def report(team, suite, kind):
    response = team.get(f"suite-runs/{suite['id']}/{kind}")
    assert response.status_code == 200, response.text
    return etree.fromstring(response.content) if kind == "junit" else response.text


def faults(junit):
    return {case.get("name"): [each.tag for each in case] for case in junit.iter("testcase")}


@pytest.fixture
def unruly(team, mock):
    mock.answer(lambda request: {"a": "Yes", "b": UNRULY, "c": Raw(500, UNRULY)}[request.said])
    team.assistant()
    names = {"a": "passes", "b": "<b> & `@me`", "c": "errs"}
    return team.suite(tests=[{"name": n, "content": c, **SAYS_YES} for c, n in names.items()])


def test_junit_tells_failures_from_errors_and_spells_out_control_characters(team, unruly):
    junit = report(team, unruly, "junit")
    assert faults(junit) == {"passes": [], "<b> & `@me`": ["failure"], "errs": ["error"]}
    assert [junit.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    [failed] = team.all("runs", status="failed")
    assert r"\u0008\u001b[2J" in junit.findtext(".//failure")
    assert junit.findtext(".//failure").endswith(failed["url"])


@pytest.mark.skipif(not SCHEMA.exists(), reason="../shared/data/junit is absent")
def test_junit_is_valid_for_jenkins(team, unruly):
    etree.XMLSchema(etree.parse(SCHEMA)).assertValid(report(team, unruly, "junit"))


def test_markdown_keeps_replies_and_names_inside_code(team, unruly):
    summary = report(team, unruly, "markdown")
    page = etree.HTML(MarkdownIt("commonmark").render(summary))
    assert "<b> & `@me`" in [code.text for code in page.iter("code")]
    assert any("@everyone #1 ```" in code.text for code in page.iter("code"))
    assert not re.search("[@#<]|/close", "".join(page.xpath("//text()[not(parent::code)]")))
    assert all(link.startswith(team.server_url) for link in page.xpath("//@href | //@src"))
    assert "\x1b" not in summary


def test_cases_without_a_verdict_are_errors(team, mock):
    mock.answer(Say("Yes", delay=60))
    team.assistant()
    suite = team.start_suite(tests=[{"name": "slow", "content": "Hi"}])
    assert faults(report(team, suite, "junit")) == {"slow": ["error"]}
    team.ok("POST", f"suite-runs/{suite['id']}/cancel")
    assert faults(report(team, suite, "junit")) == {"slow": ["error"]}
    assert "0 passed, 1 cancelled, of 1 case." in report(team, suite, "markdown")


def test_a_summary_of_many_failures_fits_in_a_comment(team):
    team.assistant()
    tests = [{"name": f"{n}", "content": "Hi", "replies": ["No " * 500]} for n in range(120)]
    summary = report(team, team.suite(tests=[t | SAYS_YES for t in tests]), "markdown")
    assert len(summary) < 65_536
    assert summary.count("[failed]") + int(re.search(r"- (\d+) more", summary)[1]) == 120


def test_with_against_the_reports_carry_the_verdict_and_the_comparison(team, mock):
    def answer(request):
        is_broken = request.said == "old" or "Worse" in request.body["messages"][0]["content"]
        return "No" if is_broken else "Yes"

    mock.answer(answer)
    spec = team.assistant()["draft"]
    team.cases({"name": "refund", **SAYS_YES}, {"name": "steady"})
    team.suite()
    team.publish()
    suite = team.suite(spec=spec | {"prompt": "Worse ```"}, against="published")
    # The steady case checks nothing, which is a warning.
    assert faults(report(team, suite, "junit")) == {"refund": ["failure"], "steady": ["system-out"]}
    summary = report(team, suite, "markdown")
    assert "- `refund`: [regressed]" in summary
    assert suite["verdict"]["cases"][0]["reason"] in summary
    assert "- Worse: `refund`\n- The same: 1" in summary
    assert "| Tokens | 15 | 15 | +0% |" in summary
    assert "+prompt: Worse ```\n````" in summary


def test_a_failure_that_against_excuses_does_not_turn_junit_red(team, mock):
    mock.answer("Yes", "No", "Yes")
    spec = team.assistant()["draft"]
    team.case(name="unlucky", **SAYS_YES)
    team.suite()
    team.publish()
    suite = team.suite(spec=spec | {"prompt": "Other"}, against="published")
    assert suite["status"] == "passed"
    assert faults(report(team, suite, "junit")) == {"unlucky": ["skipped"]}
    assert "- `unlucky`: [flaky]" in report(team, suite, "markdown")
