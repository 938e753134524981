from greenroom import Client
from tests.support.dashboard import plain
from tests.support.forms import Form

LIST = "/assistants/bot/schedules"


def test_a_schedule_is_made_run_and_read_on_its_pages(nights, team, visit):
    nights.publish("<b>broke</b>", "wavers")
    nights.script("old", **{"<b>broke</b>": "-", "wavers": "-|+"})
    owner = visit(team)
    assert "No schedules yet" in owner.text(LIST)
    typed = {"cron": "0 3 29 2 *", "timezone": "Europe/Berlin"}
    assert ", 03:00 CET" in owner.text(f"{LIST}/times", **typed)

    form = Form(owner, f"{LIST}/new")
    wrong = {"cron": "0 3 30 2 *", "timezone": "Berlin", "suite_run.repeats": "99"}
    assert form.refused(wrong).errors.keys() == wrong.keys()
    page = plain(form.saved(typed))
    assert "Nobody is told" in owner.text(page)
    owner.post(f"{page}/run")
    [suite] = team.all(f"{page[1:]}/firings")
    team.ended("suite-runs", {"id": suite["suite_run"]})

    for path in (page, f"/suite-runs/{suite['suite_run']}"):
        text = visit(team, "viewer").text(path)
        assert "Confirmed drop <b>broke</b>" in text
        assert "Flaky wavers It passed 1 of 1 earlier run, and 4 of 4 re-runs." in text
    assert 'Confirmed drop: "<b>broke</b>". Flaky: "wavers".' in owner.text(LIST)


def test_the_form_keeps_what_it_does_not_show_and_what_another_changed(nights, team, visit):
    nights.publish("a")
    nights.schedule(tests=[nights.case("own")], tags=["x"])
    form = Form(visit(team), f"/{nights.path}/edit")
    team.ok("PATCH", nights.path, {"timezone": "Asia/Tokyo", "enabled": False})
    form.saved({"suite_run.tags": "", "suite_run.version": "1"})
    saved = team.read(nights.path)
    assert (saved["timezone"], saved["enabled"]) == ("Asia/Tokyo", False)
    assert (saved["suite_run"].keys(), saved["suite_run"]["version"]) == ({"tests", "version"}, 1)


def test_a_firing_that_could_not_start_says_why_on_every_page(nights, team, visit):
    team.assistant()
    nights.add("a")
    nights.schedule()
    assert "Nothing is published yet." in visit(team).text(LIST)
    suite = nights.night()
    for path in (
        LIST,
        f"/{nights.path}",
        f"/suite-runs/{suite['id']}",
        "/assistants/bot/suite-runs",
    ):
        assert "could not start. Nothing is published yet." in visit(team).text(path)


def test_the_command_and_the_client_manage_and_run_a_schedule(nights, team, cli):
    nights.publish("a")
    made = cli("schedule", "add", "0 3 29 2 *", "--assistant", "bot", "--repeats", 2, "--json").json
    assert "Nobody is told" in cli("schedule", "list", "--assistant", "bot").err
    assert "never fires" in cli("schedule", "add", "0 3 30 2 *", "--assistant", "bot", code=2).err
    assert "Passed: 1 of 1" in cli("schedule", "run", made["id"]).out
    nights.script("old", a="-")
    assert "DROPPED a" in cli("schedule", "run", made["id"], code=1).out
    assert "paused" in cli("schedule", "change", made["id"], "--pause", "--version", 1).out
    assert 'Confirmed drop: "a".' in cli("schedule", "show", made["id"]).out
    assert "failed" in cli("schedule", "list", "--assistant", "bot").out

    with Client(team.server_url, team.key) as client:
        [schedule] = client.schedules.list("bot")
        assert schedule.suite_run == {"version": 1, "repeats": 2}
        assert schedule.last_firing.diagnosis["dropped"] == ["a"]
    cli("schedule", "remove", made["id"])
    assert team.all("assistants/bot/schedules") == []


def test_removing_or_demoting_a_member_says_that_their_schedules_will_stop(nights, team, visit):
    nights.publish("a")
    nights.schedule()
    owner, told = visit(team), "1 schedule that they saved will stop until someone else saves it."
    assert owner.get("/workspace/members").text.count(told) == 2
    team.ok("PATCH", nights.path, {"enabled": False})
    assert "will stop until" not in owner.get("/workspace/members").text
