"""Webhooks through the API, the command and the pages, and the secrets that they hold."""

import re
import subprocess
import sys
from contextlib import suppress
from datetime import timedelta
from types import SimpleNamespace

import pytest
from django.utils import timezone
from standardwebhooks import WebhookVerificationError

from greenroom import Client
from tests.security.routes import rows_of
from tests.support.dashboard import home, parsed
from tests.support.forms import Form
from tests.support.mock import Raw
from tests.support.processes import ROOT, eventually, free_port
from tests.support.receiver import verified
from tests.support.team import errors
from webhooks import limits, old_secrets
from webhooks.masking import masked
from webhooks.models import Webhook

TOKEN = "T0KEN"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://ci.example/hooks/greenroom", "https://ci.example/hooks/greenroom"),
        ("https://ci.example:8443/in?key=a#b", "https://ci.example:8443/in?***"),
        ("https://ci.example/in/0123456789abcdef/x", "https://ci.example/in/***/x"),
        ("https://HOOKS.slack.com./services/T/B/x", "https://HOOKS.slack.com./***"),
    ],
)
def test_what_may_be_a_token_is_masked(url, shown):
    assert masked(url, is_secret=False) == masked(shown, is_secret=False) == shown


def test_bad_settings_name_their_field_and_change_nothing(team, receiver, monkeypatch):
    receiver.add_to(team)
    before = team.read(receiver.path)
    for field, value in [
        ("url", "ftp://127.0.0.1/x"),
        ("url", f"http://user:{TOKEN}@127.0.0.1/"),
        ("url", f"http://127.0.0.1:{TOKEN}/"),
        ("url", f"{receiver.origin}/other/***"),
        ("events", []),
        ("events", ["suite_run.fail"]),
        ("format", "teams"),
    ]:
        [(attr, message)] = errors(team.patch(receiver.path, json={field: value})).items()
        assert attr.startswith(field) and TOKEN not in message and "header" not in message
    assert team.read(receiver.path) == before
    monkeypatch.setattr(limits, "WEBHOOKS", 1)
    assert team.post("webhooks", json={"url": receiver.origin}).status_code == 409
    assert team.with_scopes("read", "write", "test", "invoke").get("webhooks").status_code == 403


def test_the_secret_is_shown_once_also_to_a_repeated_request(team, receiver, server):
    request = {"json": {"url": receiver.origin}, "headers": {"Idempotency-Key": "once"}}
    first, second = (team.post("webhooks", **request).json() for _ in range(2))
    assert second == first | {"secret": None}
    path = f"webhooks/{first['id']}"
    for _ in range(2):
        team.ok("POST", f"{path}/test", headers={"Idempotency-Key": "test"})
    assert len(team.all(f"{path}/deliveries")) == 1
    later = [team.all("webhooks"), team.ok("PUT", path, team.read(path)), rows_of(team.workspace)]
    assert first["secret"].removeprefix("whsec_") not in f"{later}{server.output}"
    team.ok("DELETE", path)
    assert rows_of(team.workspace)["Delivery"] == team.all("webhooks") == []


def test_each_replaced_secret_signs_for_its_own_day(team, receiver, monkeypatch):
    def replaced():
        return team.ok("POST", f"{receiver.path}/secret")["secret"]

    def after(hours):
        clock = SimpleNamespace(now=lambda: timezone.now() + timedelta(hours=hours))
        monkeypatch.setattr(old_secrets, "timezone", clock)

    def signed_by(secret):
        receiver.test()
        with suppress(WebhookVerificationError):
            return bool(verified(receiver.requests[-1], secret))
        return False

    first, second = receiver.add_to(team).webhook["secret"], replaced()
    after(hours=12)
    third = replaced()
    monkeypatch.setattr(limits, "OLD_SECRETS", 2)
    assert team.post(f"{receiver.path}/secret").status_code == 409
    for hours, signing in [(23, [1, 1, 1]), (25, [0, 1, 1]), (37, [0, 0, 1])]:
        after(hours)
        assert [signed_by(each) for each in (first, second, third)] == signing


def test_a_slack_url_is_never_shown_and_survives_being_sent_back(team, receiver, visit, server):
    receiver.add_to(team, path=f"/services/{TOKEN}", format="slack")
    receiver.answer(lambda request: Raw(404, request.target, {"Location": request.target}))
    shown = team.read(receiver.path)
    assert shown["url"] == f"{receiver.origin}/***"
    seen = [receiver.webhook, team.ok("PUT", receiver.path, shown), receiver.test()]
    seen += [team.ok("PATCH", receiver.path, {"format": "standard"}), receiver.test()]
    assert {request.path for request in receiver.requests} == {f"/services/{TOKEN}"}
    owner = visit(team)
    pages = ("/workspace/webhooks", f"/workspace/{receiver.path}", "/workspace/audit")
    seen += [owner.get(page).raise_for_status().text for page in pages]
    assert TOKEN not in f"{seen}{rows_of(team.workspace)}{server.output}"


def test_a_url_at_slack_implies_its_format(team):
    """It is switched off, so nothing is sent there."""
    body = {"url": " https://hooks.slack.com/services/T/B/x\n", "enabled": False}
    made = team.ok("POST", "webhooks", body)
    team.ok("DELETE", f"webhooks/{made['id']}")
    assert (made["format"], made["url"]) == ("slack", "https://hooks.slack.com/***")


def test_key_rotation_encrypts_the_url_and_both_secrets_anew(team, receiver):
    from operations.sealed import reseal

    receiver.add_to(team)
    team.ok("POST", f"{receiver.path}/secret")
    columns = ("sealed_url", "sealed_secret", "sealed_old_secret")
    stored = Webhook.objects.of(team.workspace).values_list(*columns)
    before = stored.get()
    reseal()
    assert set(before).isdisjoint(stored.get())
    receiver.test()
    assert receiver.received()


def test_switching_off_fails_what_waits_and_an_assistant_takes_its_events_along(team, receiver):
    receiver.add_to(team).answer(Raw(503))
    team.assistant()
    team.publish()
    team.ok("PATCH", receiver.path, {"enabled": False})
    [delivery] = receiver.deliveries(status="failed")
    assert "switched off" in delivery["error"]
    team.ok("DELETE", "assistants/bot")
    assert receiver.deliveries() == []


def test_the_command_and_the_client_manage_a_webhook(cli, team, receiver):
    assert "webhook add" in cli("webhook", "list").out
    url = f"{receiver.origin}/in?key={TOKEN}"
    added = cli(
        "webhook", "add", "--url-env", "PYTEST_URL", "--event", "wallet.empty", PYTEST_URL=url
    )
    receiver.team, secret = team, re.search(r"whsec_\S+", added.out)[0]
    [webhook] = cli("webhook", "list", "--json").json
    assert webhook["events"] == ["wallet.empty"] and TOKEN not in added.out

    receiver.answer(Raw(410), Raw(200))
    assert "410" in cli("webhook", "test", webhook["id"], code=1).out
    assert " off " in cli("webhook", "list").out
    assert "switched off" not in cli("webhook", "change", webhook["id"], "--on").out
    listed = cli("webhook", "deliveries", webhook["id"], "--status", "failed").out
    assert "OK" in cli("webhook", "resend", listed.splitlines()[1].split()[0]).out
    assert verified(receiver.requests[1], secret)["type"] == "webhook.test"
    assert secret not in cli("webhook", "replace-secret", webhook["id"]).out

    with Client(team.server_url, team.key) as client:
        made = client.webhooks.add(receiver.origin, ["version.published"])
        assert made.secret not in repr(made)
        assert client.webhooks.test(made).status == "delivered"
        client.webhooks.remove(made)
    cli("webhook", "remove", webhook["id"])
    assert team.all("webhooks") == []


def test_the_pages_add_test_and_edit_a_webhook(team, receiver, visit):
    owner, receiver.team = visit(team), team
    form = Form(owner, f"{home(team)}/workspace/webhooks")
    assert "No webhooks yet" in form.text
    assert "http://" in form.refused({"url": "example"}).text
    added = parsed(form.send({"url": f"{receiver.origin}/in?key={TOKEN}"}))
    [secret], [webhook] = added.xpath("//*[@id='shown-once']/@value"), team.all("webhooks")
    page = f"{home(team)}/workspace/webhooks/{webhook['id']}"

    stale, form = Form(owner, page), Form(owner, page)
    assert "Nothing has been sent yet" in form.text
    form.saved({"events": ["wallet.empty"]})
    assert "Not saved yet" in stale.refused({"events": ["approval.waiting"]}).text
    assert team.all("webhooks") == [webhook | {"events": ["wallet.empty"]}]

    owner.post(f"{page}/test")
    eventually(lambda: "The receiver answered 200." in owner.text(page))
    assert verified(receiver.requests[0], secret) and receiver.requests[0].query == {"key": TOKEN}
    assert "No failed deliveries" in owner.text(page, status="failed")
    assert secret not in owner.get(page).text
    assert "whsec_" in owner.post(f"{page}/secret").text
    assert visit(team, "editor").get(page).status_code == 403


@pytest.mark.standalone
def test_the_receiver_in_the_docs_takes_only_what_is_signed(team, receiver):
    [source] = re.findall(
        r"```python\n(# receiver.py.*?)```", (ROOT / "docs/webhooks.md").read_text(), re.S
    )
    port, receiver.team = free_port(), team
    good, forged = (team.ok("POST", "webhooks", {"url": f"http://127.0.0.1:{port}"}) for _ in "ab")
    process = subprocess.Popen(
        [sys.executable, "-u", "-c", source.replace("8080", str(port))],
        env={"WEBHOOK_SECRET": good["secret"]},
        stdout=subprocess.PIPE,
        text=True,
    )
    try:
        assert "Listening" in process.stdout.readline()
        tests = [team.ok("POST", f"webhooks/{w['id']}/test?wait=20") for w in (good, forged)]
        assert [each["response_status"] for each in tests] == [204, 401]
        assert process.stdout.readline().startswith("webhook.test")
    finally:
        process.kill()
        process.communicate()
