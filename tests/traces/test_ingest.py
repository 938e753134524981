"""Sends spans to the server, and reads the runs and conversations that they become."""

import json
import os
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import connection
from django.utils import timezone

from engine import limits
from operations.retention import expire_assistant
from runs.models import Conversation, HistorySegment, Transcript
from tests.security.routes import rows_of
from tests.support.processes import eventually
from tests.support.traced import (
    OTLP,
    as_json,
    assembled,
    chat,
    export,
    root_span,
    run_of,
    said,
    span,
    traced,
    turn,
)
from traces import assembling
from traces.models import SpanGroup, Trace, Tracing
from traces.retention import drop_old_spans
from traces.stored_spans import unpack_spans

CARD = "4242424242424242"


@pytest.fixture(autouse=True)
def bot(team):
    team.assistant()


def tokens(run):
    return run["usage"]["input_tokens"], run["usage"]["output_tokens"]


def later_call(root, reply):
    return chat(root, [said("user", "Hello")], said("assistant", reply))


def everything_stored(team):
    packed = SpanGroup.objects.of(team.workspace).values_list("spans", flat=True)
    return str(rows_of(team.workspace)) + str(list(map(unpack_spans, packed)))


def let_spans_expire(team):
    SpanGroup.objects.of(team.workspace).update(keep_until=timezone.now())
    drop_old_spans()
    assert not SpanGroup.objects.of(team.workspace).exists()


def test_a_trace_is_a_run_whose_cost_shows_but_is_not_charged_and_opens_no_gate(team):
    team.ok("POST", "wallet/credit", {"amount": 5})
    case, gate = team.case(content="Where is my order?"), team.read("assistants/bot/gate")
    run = traced(team, turn("Where is my order?", "On its way."))

    assert (run["source"], run["output"], run["checks_nothing"]) == ("trace", "On its way.", True)
    assert run["turns"][0]["content"] == [{"type": "text", "text": "Where is my order?"}]
    assert tokens(run) == (100, 10)
    assert Decimal(run["usage"]["cost"]) == Decimal("0.000021")
    assert [each["id"] for each in team.all("runs", source="trace", text="its way")] == [run["id"]]
    assert Decimal(team.read("wallet")["balance"]) == 5
    assert team.read(f"test-cases/{case['id']}")["last_run_status"] == case["last_run_status"]
    assert team.read("assistants/bot/gate") == gate


def test_late_and_repeated_spans_update_one_run_and_count_once(team):
    first, root = turn(session="s-1")
    second = later_call(root, "Hi again")
    before = traced(team, [second])
    assert tokens(before) == (100, 10)
    export(team, [first, first, second])
    export(team, [root])
    export(team, [second, root, first])

    [after] = team.all("runs")
    assert (after["id"], after["output"], tokens(after)) == (before["id"], "Hi again", (200, 20))
    assert SpanGroup.objects.of(team.workspace).count() == 3
    # The root named the session, so the conversation that the trace had alone is gone.
    [trace] = team.all("assistants/bot/traces", session="s-1")
    [conversation] = Conversation.objects.of(team.workspace)
    assert trace["conversation_id"] == str(conversation.id)


def test_a_session_is_a_conversation_in_time_order_that_cannot_be_continued(team):
    turns = [turn(f"Question {n}", f"Answer {n}", session="s") for n in range(3)]
    export(team, turns[2] + turn("Another", session="other"))
    export(team, turns[0] + turns[1])
    [id] = {each["conversation_id"] for each in team.all("assistants/bot/traces", session="s")}

    conversation = team.read(f"conversations/{id}")
    assert (conversation["source"], conversation["status"]) == ("trace", "idle")
    assert [(each["content"][0]["text"], each["reply"]) for each in conversation["turns"]] == [
        (f"Question {n}", f"Answer {n}") for n in range(3)
    ]
    refused = [
        team.post("assistants/bot/run", json={"content": "Hi", "conversation_id": id}),
        team.post(f"conversations/{id}/answer", json={"pending": "x", "approve": True}),
    ]
    assert [each.json()["errors"][0]["code"] for each in refused] == ["traced"] * 2
    assert team.with_scopes("invoke").get(f"conversations/{id}").status_code == 404
    assert team.read(f"conversations/{id}") == conversation


def test_an_endless_session_shows_its_latest_turns(team, monkeypatch):
    monkeypatch.setattr(limits, "SESSION_TURNS", 2)
    export(team, [each for n in range(3) for each in turn(reply=str(n), session="s")])
    traces = team.all("assistants/bot/traces", session="s")
    shown = team.read(f"conversations/{traces[0]['conversation_id']}")["turns"]
    assert (len(traces), [each["reply"] for each in shown]) == (3, ["1", "2"])


def test_two_workspaces_may_send_the_same_ids(team, outsider):
    outsider.assistant()
    ours = turn("Ours", session="s")
    theirs = json.loads(json.dumps(ours).replace("Ours", "Theirs"))
    runs = [traced(team, ours), traced(outsider, theirs)]
    assert [run["turns"][0]["content"][0]["text"] for run in runs] == ["Ours", "Theirs"]
    assert "Theirs" not in everything_stored(team)


def test_spans_without_a_model_make_no_run_and_soon_go_but_may_name_a_later_call_s_session(team):
    root = root_span("s")
    plain = root_span()
    export(team, [root, plain, span(plain["traceId"], "SELECT", {"db.system": "x"}, parent=plain)])
    assert team.all("runs") == []
    soon = timezone.now() + timedelta(minutes=10)
    assert not SpanGroup.objects.of(team.workspace).exclude(keep_until__lte=soon).exists()

    export(team, [later_call(root, "Hi")])
    assert [each["session"] for each in team.all("assistants/bot/traces")] == ["s"]


def test_after_its_spans_are_gone_a_run_survives_a_resend_and_a_very_late_span(team):
    call, root = turn()
    run = traced(team, [call, root])
    let_spans_expire(team)
    assert traced(team, [call]) == run

    after = traced(team, [later_call(root, "Much later")])
    assert after == run | {"warnings": [assembling.TOO_LATE]}
    assert not SpanGroup.objects.of(team.workspace).exists()


def test_what_stays_of_a_long_session_grows_with_its_length(team):
    history, spans = [], []
    for _ in range(60):
        message, reply = os.urandom(500).hex(), os.urandom(500).hex()
        spans += turn(message, reply, session="long", history=history)
        history += [said("user", message), said("assistant", reply)]
    export(team, spans)
    let_spans_expire(team)
    # The 120 kB that were said came 30 times over. The last log still has its whole prompt.
    assert len(everything_stored(team)) < 8 * 120_000
    assert len(run_of(team, spans[-2:])["turns"][0]["steps"][0]["messages"]) == 119


def test_the_guards_of_the_draft_and_the_version_and_secrets_apply_before_storing(team, mock):
    def redacting(pattern):
        guard = {"name": "g", "when": {"type": "regex", "value": pattern}, "action": "redact"}
        return {"input": [guard]}

    team.ok("POST", "secrets", {"name": "S", "origin": mock.origin, "value": "sk-top-secret"})
    team.assistant(guards=redacting(r"\d{16}"))
    team.publish()
    team.assistant(guards=redacting(r"\w+@example\.com"))
    private = f"{CARD} ann@example.com sk-top-secret"
    header = {"http.request.header.cookie": "from-a-header"}
    spans = turn(f"I said {private}.", private, session="ann@example.com", note=private, **header)
    spans += turn(session="bob@example.com") + turn(session="ann@example.com")
    run = traced(team, spans)

    assert run["output"] == "[redacted] [redacted] [secret]"
    stored = everything_stored(team)
    assert [each for each in [*private.split(), "from-a-header"] if each in stored] == []
    assert len({each["conversation_id"] for each in team.all("assistants/bot/traces")}) == 2


def test_a_guard_that_would_have_to_ask_a_model_lets_no_text_through(team, mock):
    when = {"type": "judge", "rubric": "It holds a card number."}
    team.assistant(guards={"input": [{"name": "g", "when": when, "action": "redact"}]})
    run = traced(team, turn(f"My card is {CARD}.", f"Thanks for {CARD}."))
    assert CARD not in everything_stored(team)
    assert (tokens(run), mock.requests) == ((100, 10), [])


def test_a_trace_with_no_content_says_how_to_switch_it_on(team):
    run = traced(team, [chat(root_span())])
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in run["warnings"][0]
    assert tokens(run) == (100, 10)


def test_a_trace_keeps_its_first_spans_up_to_the_limit_and_says_so(team, monkeypatch):
    monkeypatch.setattr(limits, "TRACE_SPANS", 3)
    root = root_span()
    calls = [later_call(root, "Hi") for _ in range(5)]
    answer = team.ok("POST", OTLP, as_json(calls[:4]))["partialSuccess"]
    assert answer == {"rejectedSpans": "1", "errorMessage": "A trace may have 3 spans."}
    run = traced(team, calls[4:])
    assert (tokens(run), run["warnings"][-1]) == ((300, 30), assembling.TOO_LARGE)
    assert SpanGroup.objects.of(team.workspace).count() == 1


def test_a_trace_that_cannot_be_read_or_stored_is_an_error_and_holds_up_no_other(team, monkeypatch):
    unread, unstored, good, assemble = turn(), turn(reply="Huge"), turn(), assembling.assemble

    def breaking(spans):
        assert next(iter(spans)).trace_id != unread[0]["traceId"]
        found = assemble(spans)
        if found.log.output == "Huge":
            found.log.timing.total_ms = 2**63
        return found

    monkeypatch.setattr(assembling, "assemble", breaking)
    monkeypatch.setattr(assembling.logger, "disabled", True)
    export(team, unread + unstored + good)
    statuses = [run_of(team, each)["status"] for each in (unread, unstored, good)]
    assert statuses == ["errored", "errored", "passed"]


def test_a_trace_of_several_turns_gives_its_conversation_each_of_them_once(team):
    first, root = turn("One", "1")
    history = [said("user", "One"), said("assistant", "1"), said("user", "Two")]
    export(team, [first, chat(root, history, said("assistant", "2"))])
    export(team, [root])
    [trace] = team.all("assistants/bot/traces")
    turns = team.read(f"conversations/{trace['conversation_id']}")["turns"]
    assert [(each["content"][0]["text"], each["reply"], each["run"]) for each in turns] == [
        ("One", "1", trace["run"]),
        ("Two", "2", trace["run"]),
    ]


def test_workers_that_race_or_die_leave_each_trace_as_one_whole_run(team):
    export(team, turn())
    tracing = Tracing.objects.of(team.workspace)
    # A worker that was killed in the middle of a step leaves only its claim behind.
    eventually(lambda: tracing.filter(claimed_until=None).update(claimed_until=far_ahead()))
    turns = [turn(session="s") for _ in range(120)]
    for half in (0, 1):
        team.ok("POST", OTLP, as_json([each[half] for each in turns]))
    assert len(team.all("runs")) == 1
    tracing.update(claimed_until=timezone.now())

    def work(assistant_id):
        for _ in range(5):
            assembling.assemble_some(team.workspace.id, assistant_id)
        connection.close()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, [tracing.get().id] * 3))
    assembled(team)
    assert [tokens(run) for run in team.all("runs")] == [(100, 10)] * 121
    assert len(team.all("assistants/bot/traces", session="s")) == 120


def far_ahead():
    return timezone.now() + timedelta(hours=1)


def test_retention_and_deleting_the_assistant_leave_nothing_of_a_trace(team):
    history = [said("user", CARD), said("assistant", "Noted.")] * 3
    run = traced(team, turn(CARD, CARD, session=CARD, history=history))
    let_spans_expire(team)
    assert HistorySegment.objects.of(team.workspace).exists()
    list(expire_assistant(Tracing.objects.of(team.workspace).get().assistant, far_ahead()))
    assert CARD not in everything_stored(team)
    assert tokens(team.read(f"runs/{run['id']}")) == (100, 10)
    assert team.all("assistants/bot/traces")[0]["trace_id"] is None

    export(team, turn())
    team.ok("DELETE", "assistants/bot")
    for table in (SpanGroup, Trace, Tracing, Transcript, Conversation):
        assert not table.objects.of(team.workspace).exists()
