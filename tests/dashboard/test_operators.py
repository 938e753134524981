"""What production leaves for an operator: cards that wait, and records."""

import csv

from tests.support.mock import Say
from tests.support.processes import eventually

MARKUP = "<img src=x onerror=alert(1)>"


def publish(team, **spec):
    team.assistant(**spec)
    team.case(evaluations=[{"type": "contains", "value": "OK"}])
    team.suite()
    team.publish()


def test_an_operator_approves_a_card_once(team, outsider, mock, visit):
    pay = {"id": "pay", "description": "Pay.", "url": f"{mock.origin}/pay"}
    pay["parameters"] = {"type": "object", "properties": {"to": {"type": "string"}}}
    publish(team, tools=[pay], approvals={"pay": "operator"})
    mock.answer(Say(tool_calls=[("pay", {"to": MARKUP})]), {"paid": True}, "Paid")
    paused = team.ok("POST", "assistants/bot/run", {"content": f"Pay {MARKUP}"})
    viewer, editor = visit(team, "viewer"), visit(team, "editor")
    assert viewer.text("/approvals").count(MARKUP) == 2
    assert "Nothing waits" in visit(outsider).text("/approvals")

    path = f"/approvals/{paused['conversation_id']}"
    sent = {"pending": paused["pending"]["id"], "answer": "approve"}
    assert viewer.post(path, data=sent).status_code == 403
    assert visit(outsider).post(path, data=sent).status_code == 404
    after = editor.post(path, data=sent, follow_redirects=True).text
    assert "Nothing waits" in after
    assert f"/runs/{paused['run']}" in after
    assert editor.post(path, data=sent).status_code == 409
    eventually(lambda: team.read(f"runs/{paused['run']}")["output"] == "Paid")
    assert [request.path for request in mock.requests].count("/pay") == 1
    assert f"Approved by {editor.user.email}" in viewer.text(f"/runs/{paused['run']}")
    [event] = [each for each in team.all("audit-log") if each["action"] == "approval.approved"]
    assert (event["actor"], event["subject"]) == (editor.user.email, "pay")


def test_a_card_that_is_declined_through_the_api_names_the_key(team, mock):
    publish(team, tools=[{"id": "pay"}], approvals={"pay": "operator"})
    mock.answer(Say(tool_calls=[("pay", {})]), "Not paid")
    paused = team.ok("POST", "assistants/bot/run", {"content": "Pay"})
    sent = {"pending": paused["pending"]["id"], "approve": False}
    team.ok("POST", f"conversations/{paused['conversation_id']}/answer", sent)
    steps = team.read(f"runs/{paused['run']}")["turns"][0]["steps"]
    assert [step["answered_by"] for step in steps if step["type"] == "approval"] == ["key all"]
    newest = team.all("audit-log")[0]
    assert (newest["action"], newest["detail"]["run"]) == ("approval.declined", paused["run"])


def test_records_are_listed_exported_and_deleted(team, outsider, mock, visit):
    publish(team, collections={"leads": {"fields": {"note": {"type": "string"}}}})
    viewer, note = visit(team, "viewer"), f"=1+1 {MARKUP}"
    assert "No records yet" in viewer.text("/workspace/records")
    mock.answer(Say(tool_calls=[("save_leads", {"note": note})]), "Saved")
    team.ok("POST", "assistants/bot/run", {"content": "Note this"})

    assert note in viewer.text("/workspace/records")
    [row] = csv.DictReader(viewer.get("/workspace/records/bot/leads.csv").text[1:].splitlines())
    assert row["note"] == f"'{note}"
    [record] = viewer.get("/workspace/records/bot/leads.json").json()
    assert visit(outsider).get("/workspace/records/bot/leads.json").status_code == 404

    delete = f"/workspace/records/{record['id']}/delete"
    assert viewer.post(delete).status_code == 403
    assert note in viewer.text("/workspace/records")
    visit(team, "editor").post(delete)
    assert "No records yet" in viewer.text("/workspace/records")
