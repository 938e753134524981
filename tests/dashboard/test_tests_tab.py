import re

import pytest

from tests.support.dashboard import Visitor, home, parsed, words_of
from tests.support.databases import migrated_environment
from tests.support.mock import Raw, Say
from tests.support.processes import Server

TAB = "/assistants/bot/tests"
HTMX = {"HX-Request": "true"}
SAYS_OK = [{"type": "contains", "value": "OK"}]
MARKUP = '<img src=x id="planted">\'"><script id="planted">alert(1)</script>'


def rows(visitor, path=TAB, **query):
    found = visitor.html(path, **query).xpath("//tr[@id][@data-status]")
    return {row.xpath(".//td[@class='what']/a")[0].text: words_of(row) for row in found}


def chips(visitor, **query):
    return [words_of(chip) for chip in visitor.html(TAB, **query).xpath("//*[@id='chips']/a")]


@pytest.fixture
def played(team, mock):
    """Cases in every state, by name."""
    team.assistant(tools=[{"id": "lookup"}, {"id": "refund"}])
    coin = iter(["OK", "no"] * 50)
    answers = {"Fail": "no", "Err": Raw(500), "Look": Say(tool_calls=[("lookup", {})])}
    mock.answer(lambda r: next(coin) if r.said == "Toss" else answers.get(r.said, "OK"))
    cases = team.cases(
        {"name": "good", "evaluations": SAYS_OK, "tags": ["smoke"]},
        {"name": "bad", "content": "Fail", "evaluations": SAYS_OK, "tags": ["smoke"]},
        {"name": "broken", "content": "Err", "evaluations": SAYS_OK},
        {"name": "coin", "content": "Toss", "evaluations": SAYS_OK, "repeats": 5},
        {"name": "looks", "content": "Look", "test_type": "streaming"},
        {"name": "canned", "replies": ["OK"], "evaluations": SAYS_OK},
    )
    team.suite()
    return {case["name"]: case for case in [*cases, team.case(name="fresh")]}


def test_rows_show_status_reason_and_marks(visit, team, mock, played):
    owner = visit(team)
    shown = rows(owner)
    assert shown["good"].startswith("Passed good smoke Hello")
    assert (
        team.read(f"runs/{team.read('test-cases/' + played['bad']['id'])['last_run']}")["reason"]
        in shown["bad"]
    )
    assert shown["broken"].startswith("Errored")
    assert shown["coin"].startswith("Failed 3 of 5 coin Flaky")
    assert shown["fresh"].startswith("Not run")
    marked = {
        mark: [name for name, text in shown.items() if mark in text]
        for mark in ("Flaky", "Checks nothing", "Offline", "Stale")
    }
    assert marked == {
        "Flaky": ["coin"],
        "Checks nothing": ["looks", "fresh"],
        "Offline": ["canned"],
        "Stale": [],
    }
    assert "Pass rate 50% 3 of 6" in owner.text(TAB)
    assert "1 of 2 parts. Not reached: tool refund" in owner.text(f"{TAB}/coverage-line")

    mock.answer(Say(tool_calls=[("refund", {})]), "OK")
    team.run(played["good"])
    assert "2 of 2 parts." in owner.text(f"{TAB}/coverage-line")

    team.assistant(prompt="Changed.")
    assert [name for name, text in rows(owner).items() if "Stale" not in text] == ["fresh"]
    assert "Stale 6" in chips(owner)


def test_counts_are_filters_and_errors_stand_apart_from_failures(visit, team, played):
    owner = visit(team)
    assert chips(owner) == [
        "All 7",
        "Passed 3",
        "Failed 2",
        "Errored 1",
        "Not run 1",
        "With warnings 1",
    ]
    assert chips(owner, tag="smoke") == ["All 2", "Passed 1", "Failed 1"]
    for query, names in [
        ({"status": "failed"}, ["bad", "coin"]),
        ({"status": "errored"}, ["broken"]),
        ({"status": "idle"}, ["fresh"]),
        ({"status": "passed", "tag": "smoke"}, ["good"]),
        ({"tool": "lookup"}, ["looks"]),
        ({"test_type": "streaming", "search": ""}, ["looks"]),
        ({"search": "TOSS"}, ["coin"]),
        ({"search": "%"}, []),
    ]:
        assert list(rows(owner, **query)) == names, query
    assert "status: Must be one of" in owner.get(TAB, params={"status": "pased"}).text


def test_the_dialog_estimates_and_starts_each_kind_of_selection(visit, team, played):
    owner = visit(team, "editor")
    for asked, estimate, names in [
        ({"which": "failed"}, "3 cases, 7 runs", {"bad", "broken", "coin"}),
        ({"which": "tool", "uses": "lookup", "repeats": "2"}, "1 case, 2 runs", {"looks"}),
        ({"which": "selected", "case": played["good"]["id"]}, "about 15 tokens", {"good"}),
        ({"which": "shown", "status": "errored"}, "1 case, 1 run", {"broken"}),
        ({"which": "all", "tag": "smoke"}, "7 cases, 11 runs", set(played)),
    ]:
        assert estimate in words_of(parsed(owner.post(f"{TAB}/estimate", data=asked)))
        assert owner.post(f"{TAB}/run", data=asked, headers=HTMX).status_code == 204
        suite = team.ended("suite-runs", team.all("assistants/bot/suite-runs")[0])
        assert {each["name"] for each in team.all(f"suite-runs/{suite['id']}/results")} == names

    before = team.all("assistants/bot/suite-runs")
    for asked, refusal in [
        ({"which": "tool", "uses": "refund"}, "No active case matches"),
        ({"which": "selected"}, "No active case matches"),
        ({"repeats": "51"}, "Repeats: "),
        ({"version": "3"}, "There is no version 3."),
    ]:
        assert refusal in owner.post(f"{TAB}/run", data=asked, headers=HTMX).text
    assert team.all("assistants/bot/suite-runs") == before


def test_cases_are_reset_archived_restored_and_deleted(visit, team, played):
    owner = visit(team)

    def change(action, *names):
        data = {"action": action, "case": [played[name]["id"] for name in names]}
        return owner.post(f"{TAB}/change", data=data, headers=HTMX)

    assert "Reset 2 cases." in change("reset", "good", "bad").headers["HX-Trigger"]
    assert list(rows(owner, status="idle")) == ["good", "bad", "fresh"]
    change("archive", "good", "coin")
    assert list(rows(owner, status="archived")) == ["good", "coin"]
    assert "good" not in rows(owner)
    team.case(name="good")
    assert change("restore", "good").status_code == 409
    change("restore", "coin")
    change("delete", "bad")
    assert list(rows(owner)) == ["broken", "coin", "looks", "canned", "fresh", "good"]


def test_a_viewer_reads_everything_and_can_change_nothing(visit, team, played):
    viewer, case = visit(team, "viewer"), played["good"]["id"]
    [suite], run = team.all("assistants/bot/suite-runs"), team.all("runs")[0]

    def state():
        return team.all("assistants/bot/test-cases"), team.all("runs")

    before = state()
    pages = [TAB, f"/test-cases/{case}", f"/runs/{run['id']}", f"/suite-runs/{suite['id']}"]
    for path in pages:
        assert not viewer.html(path).xpath("//main//*[@hx-post or (self::button and @name)]")
    for path in [
        *(f"{TAB}/{action}" for action in ("run", "estimate", "change", "new")),
        *(f"/test-cases/{case}", f"/test-cases/{case}/run", "/uploads"),
        *(f"/runs/{run['id']}/cancel", f"/suite-runs/{suite['id']}/cancel"),
    ]:
        data = {"action": "delete", "case": case, "yaml": "{name: x, content: y}"}
        assert viewer.post(path, data=data).status_code == 403, path
    assert state() == before


@pytest.mark.standalone
def test_markup_from_a_user_or_a_model_stays_text(visit, team, mock):
    team.assistant(prompt=MARKUP, tools=[{"id": "lookup"}])
    team.ok("PATCH", "assistants/bot", {"name": MARKUP})
    mock.answer(Say(MARKUP, tool_calls=[("lookup", {MARKUP: MARKUP})]), MARKUP)
    case = team.case(
        name=MARKUP,
        content=MARKUP,
        tags=[MARKUP],
        variables={"V": MARKUP},
        stubs={"lookup": {MARKUP: MARKUP}},
        evaluations=[{"type": "equals", "value": f"{MARKUP}!", "name": MARKUP}],
    )
    suite, owner = team.suite(), visit(team)
    run = f"/runs/{team.all('runs')[0]['id']}"
    for path in [TAB, f"/test-cases/{case['id']}", run, f"{run}/panel", "/runs", suite["url"]]:
        page = owner.html(path, **{"search": MARKUP} if path == TAB else {})
        assert not page.xpath("//*[@id='planted']"), path
        assert MARKUP in words_of(page), path
    assert not owner.html(f"{TAB}/run", search=MARKUP, case=MARKUP).xpath("//*[@id='planted']")


def test_the_number_of_queries_does_not_grow(team, mock):
    from django.db import connection
    from django.test import Client
    from django.test.utils import CaptureQueriesContext

    client = Client(SERVER_NAME="127.0.0.1")
    client.force_login(team.owner)
    team.assistant(tools=[{"id": "lookup"}])

    def queries(cases):
        failing = {"evaluations": [{"type": "contains", "value": "never"}]}
        team.cases(*({"name": f"{cases} {n}", **(failing if n % 2 else {})} for n in range(cases)))
        suite = team.suite()
        counts = {}
        for path in (TAB, "/runs", "/assistants/bot/suite-runs", f"/suite-runs/{suite['id']}"):
            for query in ("", "?status=failed"):
                client.get(home(team) + path + query)
                with CaptureQueriesContext(connection) as seen:
                    assert client.get(home(team) + path + query).status_code == 200
                counts[path.removesuffix(suite["id"]), query] = len(seen)
        return counts

    few = queries(2)
    assert all(few.values())
    assert queries(60) == few


def test_pages_of_cases_lead_to_each_other(visit, team):
    team.assistant()
    team.cases(*[{}] * 52)
    owner = visit(team)
    [following] = owner.html(TAB, search="case").xpath("//a[@rel='next']/@href")
    assert list(rows(owner, TAB + following)) == ["case 50", "case 51"]
    [previous] = owner.html(TAB + following).xpath("//a[@rel='prev']/@href")
    assert len(rows(owner, TAB + previous)) == 50


@pytest.mark.standalone
@pytest.mark.standalone
def test_with_no_worker_every_page_says_so_and_a_run_can_be_cancelled(tmp_path):
    env = migrated_environment(tmp_path)
    with Server(env, "--demo", "--no-worker") as alone, Visitor(alone.url) as me:
        me.post(
            "/login", data={"login": alone.printed("Login"), "password": alone.printed("Password")}
        )
        tab = "/assistants/support/tests"
        me.post(f"{tab}/run")
        assert "0 of 12 done" in me.text(tab)
        suite = re.search(r"/suite-runs/[-\w]+", me.get(tab).text)[0]
        run = re.search(r"/runs/[-\w]+", me.get(tab).text)[0]
        for path in (tab, suite, run, "/runs", "/assistants/support/suite-runs"):
            assert "No worker is running" in me.text(path), path
        me.post(f"{run}/cancel")
        assert "Cancelled 1" in me.text(suite)
        me.post(f"{suite}/cancel")
        assert "Cancelled 12" in me.text(suite)
        assert "Not run 12" in me.text(tab)
