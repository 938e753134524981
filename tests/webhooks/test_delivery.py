"""How deliveries are sent, retried, shared between workers and bounded."""

import threading
import time
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest
from django.utils import timezone

from tests.support.mock import Chunks, Raw
from tests.support.processes import eventually
from tests.support.receiver import Receiver
from webhooks import deliveries, expiry, limits, sender
from webhooks.deliveries import AttemptResult
from webhooks.models import Delivery, Webhook
from workers import maintenance


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr(deliveries, "PAUSES_SECONDS", (0, 0))


@pytest.fixture
def stopped_sender(server):
    """Keeps the worker's sender out of its next step, until `release()`."""
    lock = maintenance.SENDER._lock
    lock.acquire()
    holder = threading.Event()
    holder.release = lambda: (holder.set(), lock.release())
    yield holder
    if not holder.is_set():
        holder.release()


def rows(team):
    return Delivery.objects.of(team.workspace)


def ended(receiver):
    eventually(lambda: not receiver.deliveries(status="pending"))
    return receiver.deliveries()


def seconds_until(moment):
    return (datetime.fromisoformat(moment) - datetime.now(UTC)).total_seconds()


def test_a_retry_keeps_its_id_and_is_signed_afresh(team, receiver, quick_retries):
    receiver.add_to(team).answer(Raw(500, delay=1), Raw(0), Raw(204))
    receiver.test(wait=0)
    first, _, last = receiver.received(3)
    [delivery] = ended(receiver)
    assert first == last == delivery["body"]
    assert {request.headers["webhook-id"] for request in receiver.requests} == {delivery["id"]}
    stamps = [int(request.headers["webhook-timestamp"]) for request in receiver.requests]
    assert stamps[0] < stamps[2]
    outcome = [delivery[key] for key in ("status", "attempts", "response_status", "error")]
    assert outcome == ["delivered", 3, 204, ""]


def test_pauses_grow_until_it_fails_and_then_it_can_be_sent_again(team, receiver, stopped_sender):
    receiver.add_to(team).test(wait=0)
    pauses = []
    while rows(team).get().status == "pending":
        rows(team).update(next_attempt_at=timezone.now())
        [claimed] = deliveries.claim(team.workspace.id, receiver.webhook["id"], 4)
        deliveries.store_attempt(claimed, AttemptResult(503, "Down."))
        row = rows(team).get()
        pauses += [row.next_attempt_at - row.attempted_at] if row.next_attempt_at else []
    assert (len(pauses), row.status, row.error) == (10, "failed", "Down.")
    assert pauses == sorted(set(pauses))
    assert sum(pauses, timedelta()) > timedelta(hours=41)

    stopped_sender.release()
    again = team.ok("POST", f"deliveries/{row.id}/resend", params={"wait": 20})
    assert (again["status"], again["attempts"]) == ("delivered", 12)
    assert receiver.requests[0].headers["webhook-id"] == str(row.id)


@pytest.mark.parametrize(("asked", "granted"), [("600", 600), ("99999999999", 3600)])
def test_retry_after_holds_back_new_events_too(team, receiver, asked, granted):
    receiver.add_to(team).answer(Raw(429, headers={"Retry-After": asked}))
    receiver.test()
    team.assistant()
    team.publish()
    waits = [seconds_until(each["next_attempt_at"]) for each in receiver.deliveries()]
    assert waits == [pytest.approx(granted, abs=60)] * 2

    receiver.answer(Raw(200))
    team.ok("PATCH", receiver.path, {"url": f"{receiver.origin}/moved"})
    assert {each["status"] for each in ended(receiver)} == {"delivered"}


def test_gone_switches_the_webhook_off(team, receiver):
    receiver.add_to(team).answer(Raw(410))
    assert receiver.test()["status"] == "failed"
    webhook = team.read(receiver.path)
    assert not webhook["enabled"] and "410" in webhook["disabled_reason"]
    assert "webhook.disabled" in [event["action"] for event in team.all("audit-log")]
    team.assistant()
    team.publish()
    assert len(receiver.deliveries()) == 1
    assert team.ok("PATCH", receiver.path, {"enabled": True})["disabled_reason"] == ""


def test_a_redirect_is_not_followed(team, receiver, mock):
    receiver.add_to(team).answer(Raw(307, headers={"Location": mock.origin}))
    assert "Redirects are not followed" in receiver.test()["error"]
    assert mock.requests == []


@pytest.mark.parametrize(
    ("answer", "status", "error"),
    [
        (Chunks(b"endless", 600), 200, ""),
        (Raw(500, b"x" * 100_000), 500, "The receiver answered 500."),
        (Raw(200, delay=600), None, "did not finish answering within 1 seconds"),
    ],
)
def test_no_answer_is_read_for_long(team, receiver, monkeypatch, answer, status, error):
    monkeypatch.setattr(limits, "ATTEMPT_SECONDS", 15 if status else 1)
    receiver.add_to(team).answer(answer)
    delivery = receiver.test()
    assert delivery["response_status"] == status and error in delivery["error"]
    assert (delivery["status"] == "delivered") == (status == 200)


def test_the_address_guard_applies(team, receiver, settings):
    settings.ALLOW_OUTBOUND = ""
    maintenance.SENDER.stop()  # Its next client is made from the settings.
    try:
        assert "GREENROOM_ALLOW_OUTBOUND" in receiver.add_to(team).test()["error"]
        assert receiver.requests == []
        team.ok("DELETE", receiver.path)
    finally:
        maintenance.SENDER.stop()


def test_a_hanging_receiver_delays_no_run_and_no_other_workspace(
    team, outsider, receiver, monkeypatch
):
    monkeypatch.setattr(sender, "AT_ONCE", 3)
    monkeypatch.setattr(limits, "ATTEMPT_SECONDS", 600)
    receiver.add_to(team).answer(Raw(200, delay=600))
    for _ in range(6):
        receiver.test(wait=0)
    eventually(lambda: len(receiver.requests) == 3)
    team.assistant()
    team.case()
    assert team.suite()["status"] == "passed"
    with Receiver() as other:
        assert other.add_to(outsider).test()["status"] == "delivered"
    assert len(receiver.requests) == 3


def test_several_workers_send_each_delivery_once(team, receiver, stopped_sender):
    receiver.add_to(team).answer(Raw(200, delay=0.02))
    ids = [receiver.test(wait=0)["id"] for _ in range(15)]

    def work():
        from django.db import connection

        own = sender.Sender()
        while rows(team).filter(status="pending").exists():
            own.step()
            time.sleep(0.01)
        own.stop()
        connection.close()

    workers = [threading.Thread(target=work) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(60)
    assert sorted(request.headers["webhook-id"] for request in receiver.requests) == sorted(ids)


def test_a_silent_workers_delivery_is_taken_up_when_its_lease_ends(team, receiver, stopped_sender):
    receiver.add_to(team).test(wait=0)
    where = (team.workspace.id, receiver.webhook["id"], 4)
    [lost] = deliveries.claim(*where)
    assert deliveries.claim(*where) == []
    rows(team).update(next_attempt_at=timezone.now())
    stopped_sender.release()
    assert [(each["status"], each["attempts"]) for each in ended(receiver)] == [("delivered", 2)]
    deliveries.store_attempt(lost, AttemptResult(500, "Too late."))
    assert receiver.deliveries()[0]["status"] == "delivered"


def test_a_long_attempt_keeps_its_lease_and_a_stopping_worker_hands_it_back(
    team, receiver, stopped_sender, monkeypatch
):
    monkeypatch.setattr(sender, "_SHUTDOWN_GRACE_SECONDS", 0)
    receiver.add_to(team).answer(Raw(200, delay=600), Raw(200))
    receiver.test(wait=0)
    own = sender.Sender()
    own.step()
    receiver.received()
    leased_until, own._renewed_at = rows(team).get().next_attempt_at, float("-inf")
    own.step()
    assert rows(team).get().next_attempt_at > leased_until
    own.stop()
    assert rows(team).get().next_attempt_at <= timezone.now()
    stopped_sender.release()
    assert ended(receiver)[0]["status"] == "delivered"


def test_the_backlog_and_the_history_are_bounded(team, receiver, stopped_sender, monkeypatch):
    receiver.add_to(team)
    ids = [receiver.test(wait=0)["id"] for _ in range(5)]
    monkeypatch.setattr(limits, "PENDING_DELIVERIES", 2)
    expiry.trim_backlogs()
    assert [each["status"] for each in receiver.deliveries()] == ["failed"] * 3 + ["pending"] * 2

    monkeypatch.setattr(limits, "KEPT_DELIVERIES", 4)
    rows(team).filter(id__in=ids[2:4]).update(created_at=timezone.now() - timedelta(days=31))
    maintenance.apply_retention()
    assert [each["id"] for each in receiver.deliveries()] == [ids[1], *ids[3:]]


def test_an_unreadable_url_and_an_own_error_are_outcomes_that_quote_nothing(team, receiver, server):
    receiver.add_to(team, path="/marker")
    with patch("webhooks.posting.signed_headers", side_effect=ValueError("/marker")):
        assert "server's log" in receiver.test()["error"]
    assert "/marker" not in server.output
    Webhook.objects.of(team.workspace).update(sealed_url="under another key")
    refused = receiver.test()
    team.ok("DELETE", receiver.path)  # Key rotation, in other tests, reads every workspace's rows.
    assert "cannot be decrypted" in refused["error"]
