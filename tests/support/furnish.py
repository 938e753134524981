"""Fills a workspace with one of everything, through the API alone."""

import json

from tests.support import shop, traced
from tests.support.processes import eventually

SECRET = "sk-marker-of-a-secret"
PRIVATE = "Zanzibar"  # A word that only this workspace holds.
RUBRIC = "Names the place."


def _model(request):
    if RUBRIC in str(request.body["messages"]):
        return json.dumps({"reason": f"It names {PRIVATE}.", "score": 0.9})
    if request.body["messages"][-1]["role"] == "tool":
        return f"OK, {PRIVATE}."
    if "lead" in str(request.said):
        return shop.calls("save_leads", email=f"{PRIVATE}@example.com")
    return shop.calls("refund" if "refund" in str(request.said) else "lookup", order_id="17")


def furnish(team, mock):
    """Returns what a request needs in order to name each thing."""
    mock.answer(lambda request: _model(request) if "chat" in request.path else {"ok": True})
    prices = {"mock": {"input": 1, "output": 2}}
    team.ok("PATCH", "providers/main", {"api_key": SECRET, "prices": prices})
    team.ok("POST", "secrets", {"name": "SHOP", "origin": mock.origin, "value": SECRET})
    team.ok("POST", "wallet/credit", {"amount": 500})
    team.ok("POST", "invitations", {"email": f"{PRIVATE}@example.com"})
    team.ok("POST", "api-keys", {"name": PRIVATE, "scopes": ["read"]})
    upload = team.post("uploads", files={"file": PRIVATE.encode()}).json()["file_uri"]
    lookup, refund = shop.tools(mock)
    spec = {
        "prompt": f"You work in {PRIVATE}.",
        "tools": [lookup | {"headers": {"Authorization": {"secret": "SHOP"}}}, refund],
        "approvals": {"refund": "operator"},
        "collections": {"leads": {"fields": {"email": {}}}},
        "knowledge": [{"title": "Returns", "text": f"Send them to {PRIVATE}."}],
        "guards": {"input": [shop.guard("poison", "block")]},
    }
    team.assistant(**spec)
    content = [{"type": "text", "text": PRIVATE}, {"type": "url", "file_uri": upload}]
    evaluations = [{"type": "judge", "rubric": RUBRIC}]
    checks = {"expect": {"tool:lookup": "called"}, "evaluations": evaluations}
    case = team.case(name=PRIVATE, content=content, repeats=3, **checks)
    earlier, suite = team.suite(), team.suite()
    assert suite["status"] == "passed"
    labelled = min(run["id"] for run in team.all("runs"))
    team.ok("PUT", f"runs/{labelled}/labels/judge", {"outcome": "passed", "note": PRIVATE})
    team.ok("POST", "assistants/bot/judge-trials", {"check": "judge", "threshold": 0.8})
    told = {"url": f"{mock.origin}/{SECRET}", "format": "slack", "events": ["version.published"]}
    webhook = team.ok("POST", "webhooks", told)
    team.publish()
    eventually(lambda: team.all(f"webhooks/{webhook['id']}/deliveries", status="delivered"))
    team.ok("PATCH", f"webhooks/{webhook['id']}", {"enabled": False})
    team.ok("POST", "assistants/bot/baselines/update")
    started = team.ok("POST", "assistants/bot/experiments", {"kind": "rules", "max_runs": 1})
    experiment = team.ended("experiments", started)
    unmet = {"name": PRIVATE, "content": "Hello", "expect": {"tool:lookup": "not_called"}}
    nightly = {"cron": "0 3 * * *", "enabled": False, "suite_run": {"tests": [unmet]}}
    schedule = team.ok("POST", "assistants/bot/schedules", nightly)
    assert team.ended("suite-runs", team.ok("POST", f"schedules/{schedule['id']}/run"))["diagnosis"]
    spans = traced.turn(PRIVATE, f"{PRIVATE} {SECRET}", session=PRIVATE)
    team.ok("POST", traced.OTLP, traced.as_json(spans))
    eventually(lambda: team.all("assistants/bot/traces"))
    turn = shop.say(team, "Take this lead.")
    team.ended("runs", {"id": turn["run"]})
    paused = shop.say(team, "I want a refund.")
    return {
        "upload": upload,
        "url": mock.origin,
        "case": case["id"],
        "run": team.read(f"test-cases/{case['id']}")["last_run"],
        "suite_run": suite["id"],
        "earlier_suite_run": earlier["id"],
        "experiment": experiment["id"],
        "conversation": turn["conversation_id"],
        "pending": paused["pending"]["id"],
    }
