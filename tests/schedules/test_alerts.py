from schedules.reading import FAILING_WEBHOOKS
from tests.support.mock import Raw
from tests.support.processes import eventually
from tests.support.receiver import verified


def test_the_event_and_the_slack_text_name_each_group_once_it_is_decided(nights, team, receiver):
    nights.publish("fine", "broke", "wavers", "down")
    nights.script("old", broke="-", wavers="-|+", down="!")
    nights.schedule()
    receiver.add_to(team, "suite_run.failed", path="/slack", format="slack")
    receiver.add_to(team, "suite_run.failed")
    suite = nights.night()

    assert len(receiver.recorded()) == 1
    eventually(lambda: len(receiver.requests) == 2)
    standard, slack = sorted(receiver.requests, key=lambda request: request.path)
    data = verified(standard, receiver.webhook["secret"])["data"]
    assert (data["id"], data["schedule"]) == (suite["id"], nights.id)
    named = {group: data["diagnosis"][group] for group in ("dropped", "flaky", "errored")}
    assert named == {"dropped": ["broke"], "flaky": ["wavers"], "errored": ["down"]}
    assert data["cases"][0] == {"name": "broke", "status": "failed", "verdict": "dropped"}
    assert slack.body["text"] == "A scheduled run of bot confirmed a drop"
    lines = slack.body["blocks"][1]["text"]["text"].splitlines()
    assert lines[1:4] == ['• Confirmed drop: "broke"', '• Errored: "down"', '• Flaky: "wavers"']
    rows = team.all(f"suite-runs/{suite['id']}/results")
    assert [row["diagnosis"] for row in rows] == [None, "dropped", "flaky", "errored"]


def test_a_flaky_night_raises_no_failure_in_the_event_or_the_report(nights, team, receiver):
    nights.publish("wavers")
    nights.script("old", wavers="-|+")
    nights.schedule()
    receiver.add_to(team)
    suite = nights.night()
    [event] = receiver.recorded()
    assert (event["type"], event["data"]["diagnosis"]["flaky"]) == (
        "suite_run.finished",
        ["wavers"],
    )
    assert "<failure" not in team.get(f"suite-runs/{suite['id']}/junit").text


def test_a_firing_that_cannot_start_raises_the_failure_event(nights, team, receiver):
    team.assistant()
    nights.add("a")
    nights.schedule()
    receiver.add_to(team, "suite_run.failed")
    suite = nights.night()
    [event] = receiver.received()
    assert event["data"]["reason"] == "The schedule could not start. Nothing is published yet."
    for report in ("junit", "markdown"):
        assert "Nothing is published yet" in team.get(f"suite-runs/{suite['id']}/{report}").text


def test_an_agent_that_is_not_attached_raises_the_failure_event(
    nights, team, receiver, monkeypatch
):
    monkeypatch.setattr("runs.agents.request_table._GRACE_SECONDS", 0)
    team.assistant(agent={"attached": True, "revision": "1"})
    nights.add("a")
    nights.schedule(version="draft")
    receiver.add_to(team, "suite_run.failed")
    nights.night()
    [event] = receiver.received()
    assert "attach" in event["data"]["diagnosis"]["error"]


def test_the_page_says_so_while_the_only_webhook_refuses_its_events(nights, team, receiver, visit):
    team.assistant()
    nights.schedule()
    receiver.add_to(team, "suite_run.failed")
    owner, page = visit(team), f"/{nights.path}"
    assert "may go unheard" not in owner.text(page)
    others = team.read(nights.path)["warnings"]
    assert "webhook" not in str(others)
    receiver.answer(lambda _: Raw(404, "no_service"))
    receiver.test()
    assert owner.text(page).count("may go unheard") == 1
    assert team.read(nights.path)["warnings"] == [*others, FAILING_WEBHOOKS]
    receiver.answer(lambda _: Raw(200, "ok"))
    receiver.test()
    assert "may go unheard" not in owner.text(page)
