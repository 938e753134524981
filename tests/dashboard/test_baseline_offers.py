"""A baseline is switched on, started and accepted without the command line."""

from tests.support.forms import drawn
from tests.verdicts.stage import Clerk


def press(visitor, path, button, **typed):
    [form] = visitor.html(path).xpath("//form[button[contains(., $words)]]", words=button)
    sent = visitor.post(form.action, data=drawn(form) | typed, headers={"Referer": path})
    assert sent.headers["Location"].endswith(path)


def test_a_baseline_is_started_and_accepted_from_the_log_of_the_run_that_it_stopped(
    team, mock, visit
):
    clerk, editor = Clerk(mock), visit(team, "editor")
    team.assistant(tools=[{"id": "lookup"}, {"id": "refund"}])
    case = team.case(stubs={"lookup": {}, "refund": {}})
    press(editor, "/assistants/bot/tests/baselines", "Switch on for every case")
    first = team.run(case)
    assert first["status"] == "errored"
    press(editor, f"/runs/{first['id']}", "Make this path the baseline")
    assert team.run(case)["status"] == "passed"

    clerk.calls = ["refund"]
    departed = team.run(case)
    log = f"/runs/{departed['id']}"
    assert departed["status"] == "failed"
    assert "Accept this path" not in visit(team, "viewer").text(log)
    press(editor, log, "Accept this path", reason="The order is known.")
    assert "The baseline holds this path" in editor.text(log)
    assert team.run(case)["status"] == "passed"
