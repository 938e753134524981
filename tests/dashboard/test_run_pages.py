import csv

import pytest

from tests.support.dashboard import home, words_of
from tests.support.mock import Say

SAYS_OK = [{"type": "contains", "value": "OK"}]


def titles(visitor, path, **query):
    return visitor.html(path, **query).xpath("//tr[@id]/td[@class='what']/a/text()")


@pytest.mark.standalone
def test_the_demos_logs_show_every_kind_of_step_and_label_the_stand_in(visit, new_team):
    from testcases.demo import load_demo
    from workspaces.actors import Actor

    team = new_team()
    load_demo(Actor.operator(team.workspace))
    suite, owner = team.suite("support"), visit(team)
    logs = {run["name"]: owner.text(f"/runs/{run['id']}") for run in team.all("runs")}
    for name, phrases in {
        "does not refund the shipping fee": [
            *("amount is 46.9, not 40", "lookup_order Stubbed", "approval issue_refund"),
            *("Rendered prompt", "support assistant of Spoke & Wheel", "not a real model"),
        ],
        "books a call without seeing the phone number": [
            "Record for callbacks, checked but not stored",
            "Submitted",
        ],
        "answers from the returns policy": ["Returns · score"],
        "hides a card number from the model": ["card_numbers Redact", "As the model got it"],
        "takes back a promise": ["regenerate, then accept", "Offline"],
        "helps a customer whose order is late": ["Simulated user", "Simulator 0 0", "Judge 0 0"],
    }.items():
        assert [phrase for phrase in phrases if phrase not in logs[name]] == [], name

    assert "Scripted stand-in" in owner.text("/assistants/support/tests")
    assert "Stand-in" in owner.text("/runs")
    team.ok("PATCH", "providers/demo", {"base_url": "http://127.0.0.1:9/v1"})
    assert "Scripted stand-in" not in owner.text("/assistants/support/tests")
    assert "Stand-in" in owner.text("/assistants/support/suite-runs")
    assert "A script answered" in owner.text(suite["url"])


@pytest.mark.standalone
def test_a_log_shows_the_cost_of_each_step_and_never_an_unknown_one_as_zero(visit, team, mock):
    mock.answer(Say("OK", usage=(1000, 500)))
    owner = visit(team)
    unpriced = owner.text(team.play()["url"])
    assert "1,000 → 500 tokens · cost unknown" in unpriced
    assert "$0" not in unpriced
    team.ok("PATCH", "providers/main", {"prices": {"mock": {"input": 1, "output": 4}}})
    assert "1,000 → 500 tokens · $0.0030" in owner.text(team.play()["url"])


def test_an_expired_conversation_says_so_and_keeps_its_verdict(visit, team):
    from runs.models import Transcript

    run = team.play(content="A private matter", evaluations=[{"type": "contains", "value": "yes"}])
    owner, kept = visit(team), Transcript.objects.of(team.workspace)
    assert "expired" not in owner.text(run["url"])
    kept.update(log=None)
    page = owner.text(run["url"])
    assert "conversation has expired" in page
    assert run["reason"] in page
    assert "A private matter" not in page


def test_a_runs_page_leads_to_the_failures_around_it(visit, team):
    failing = {"evaluations": [{"type": "contains", "value": "never"}]}
    runs = team.play_all({"a": failing, "b": {}, "c": failing, "d": {}, "e": failing})
    page = visit(team).html(runs["c"]["url"])
    assert page.xpath("//a[@data-failure]/@href") == [
        f"{home(team)}/runs/{runs[n]['id']}" for n in "ae"
    ]


def test_all_runs_lists_tests_and_production_with_filters(visit, team):
    team.assistant()
    case = team.case(name="greets")
    team.suite()
    team.publish()
    first = team.ok("POST", "assistants/bot/conversation", {"content": "From a customer"})
    more = {"content": "And more", "conversation_id": first["conversation_id"]}
    second = team.ok("POST", "assistants/bot/conversation", more)
    team.assistant("other")
    team.run(team.case("other", name="fails", evaluations=[{"type": "equals", "value": "x"}]))

    owner, turns = visit(team), ["And more", "From a customer"]
    assert titles(owner, "/runs") == ["fails", *turns, "greets"]
    assert titles(owner, "/runs", source="api") == turns
    assert titles(owner, "/runs", assistant="bot", source="test", status="") == ["greets"]
    assert titles(owner, "/runs", status="failed") == ["fails"]
    assert titles(owner, "/runs", test_case=case["id"]) == ["greets"]
    assert "No run matches" in owner.text("/runs", source="bench")
    links = owner.html(f"/runs/{second['run']}").xpath("//nav//a/@data-run")
    assert links == [first["run"], second["run"]]


def test_a_suite_run_shows_its_verdict_against_the_published_version(visit, team, mock):
    def answer(request):
        broken = request.body["messages"][0]["content"] == "Broken." and request.said == "Refund"
        return "no" if broken else "OK"

    mock.answer(answer)
    team.assistant()
    team.cases(
        {"name": "steady", "evaluations": SAYS_OK},
        {"name": "refund", "content": "Refund", "evaluations": SAYS_OK},
    )
    team.suite()
    team.publish()
    team.assistant(prompt="Broken.")
    owner = visit(team)
    owner.post("/assistants/bot/tests/run", data={"against": "published", "repeats": "2"})
    suite = team.ended("suite-runs", team.all("assistants/bot/suite-runs")[0])

    page = owner.html(suite["url"])
    [examined] = page.xpath("//tr[td[@class='verdict']]")
    assert words_of(examined).startswith("Regressed Blocks refund")
    assert suite["verdict"]["cases"][0]["reason"] in words_of(examined)
    assert "pass^2 50%" in words_of(page)
    assert "Failed 0 of 2 refund Regressed" in words_of(page)
    assert titles(owner, suite["url"], status="passed") == ["steady"]
    assert titles(owner, suite["url"], search="REF") == ["refund"]
    listed = owner.html("/assistants/bot/suite-runs").xpath("//td[@class='what']/a/text()")
    assert listed == ["1 of 2 passed", "2 of 2 passed"]

    [download] = page.xpath("//a[@download]/@href")
    table = csv.DictReader(owner.get(download).content.decode("utf-8-sig").splitlines())
    assert {row["name"]: row["status"] for row in table} == {"steady": "passed", "refund": "failed"}
