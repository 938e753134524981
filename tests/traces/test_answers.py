"""Every answer of the OTLP routes is OTLP's own, in the request's type."""

import gzip
import json

import pytest
from django.db import OperationalError, connection
from google.protobuf.json_format import Parse
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import (
    ExportMetricsServiceResponse,
)
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from engine import limits
from tests.security.routes import routes
from tests.support.processes import eventually
from tests.support.team import Api
from tests.support.traced import OTLP, as_json, as_protobuf, assembled, export, run_of, turn
from traces import receiving
from traces.models import SpanGroup, Tracing
from workspaces.db.locks import locked


class Exporter:
    def __init__(self, team, kind):
        self.team, self.kind = team, kind

    def encoded(self, spans):
        is_json = self.kind == "application/json"
        return json.dumps(as_json(spans)).encode() if is_json else as_protobuf(spans)

    def send(self, body=None, *, path=OTLP, client=None, method="POST", **headers):
        body = self.encoded(turn()) if body is None else body
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        headers = {"Content-Type": self.kind} | headers
        return (client or self.team).request(method, path, content=body, headers=headers)

    def read(self, response, status, message):
        assert (response.status_code, response.headers["Content-Type"]) == (status, self.kind)
        if self.kind == "application/json":
            return Parse(response.text, message())
        return message.FromString(response.content)

    def refusal(self, response, status):
        return self.read(response, status, Status).message


@pytest.fixture(params=["application/x-protobuf", "application/json"])
def exporter(request, team):
    team.assistant()
    return Exporter(team, request.param)


def test_plain_gzipped_and_empty_exports_are_accepted_with_a_key_that_only_traces(exporter, team):
    client, turns = Api(team.server_url), [turn(reply="One"), turn(reply="Two")]
    key = {"client": client, "x_api_key": team.with_scopes("trace").key}
    zipped = exporter.encoded(turns[1])
    zipped = gzip.compress(zipped[:50]) + gzip.compress(zipped[50:])
    for response in (
        exporter.send(exporter.encoded(turns[0]), **key),
        exporter.send(zipped, content_encoding="gzip", **key),
        exporter.send(exporter.encoded([]), **key),
    ):
        assert not exporter.read(response, 200, ExportTraceServiceResponse).ListFields()
    assembled(team)
    assert [run_of(team, each)["output"] for each in turns] == ["One", "Two"]


def test_a_bad_span_is_rejected_alone(exporter, team):
    good = turn()
    response = exporter.send(exporter.encoded([*good, good[0] | {"traceId": "ab"}]))
    partial = exporter.read(response, 200, ExportTraceServiceResponse).partial_success
    assert partial.rejected_spans == 1 and "traceId" in partial.error_message
    assembled(team)
    assert run_of(team, good)["output"] == "Hi"


def test_each_refusal_is_a_status_that_names_its_cause_and_stores_nothing(exporter, team):
    send, zipped = exporter.send, {"content_encoding": "gzip"}
    bomb = gzip.compress(bytes(limits.JSON_REQUEST_BYTES + 1), 1)
    others = team.with_scopes("read", "test", "invoke", "write", "admin")
    for status, words, response in (
        (400, "", send(exporter.encoded(turn())[:-9])),
        (400, "gzip", send(**zipped)),
        (400, "gzip", send(gzip.compress(exporter.encoded(turn()))[:-4], **zipped)),
        (400, "NUL", send(path=f"{OTLP}?a=%00")),
        (401, "OTEL_EXPORTER_OTLP_HEADERS", send(client=Api(team.server_url))),
        (403, '"trace"', send(client=others)),
        (404, "no such assistant", send(path=OTLP.replace("bot", "other"))),
        (404, "/otlp/v1/traces", send(path="assistants/bot/otlp")),
        (405, "PUT", send(method="PUT")),
        (413, "20 MB once it is decompressed", send(bomb, **zipped)),
        (413, "20 MB", send(bytes(limits.JSON_REQUEST_BYTES + 1))),
        (415, "gzip", send(content_encoding="br")),
    ):
        message = exporter.refusal(response, status)
        assert message and words in message
    assert not SpanGroup.objects.of(team.workspace).exists()


def test_a_body_of_neither_type_is_refused_in_json(team):
    team.assistant()
    response = team.post(OTLP, content=b"x", headers={"Content-Type": "application/grpc"})
    assert response.status_code == 415
    assert "application/x-protobuf" in Parse(response.text, Status()).message


def test_an_absent_database_and_a_full_backlog_ask_for_a_retry(exporter, team, monkeypatch):
    def away(*_, **__):
        raise OperationalError("The server closed the connection.")

    with monkeypatch.context() as patch:
        patch.setattr(receiving, "execute", away)
        response = exporter.send()
    assert "database" in exporter.refusal(response, 503)
    assert response.headers["Retry-After"]

    export(team, turn())
    tracing = Tracing.objects.of(team.workspace)
    eventually(lambda: tracing.filter(claimed_until=None).update(claimed_until="2999-01-01 00:00Z"))
    monkeypatch.setattr(limits, "TRACE_BACKLOG_SPANS", 2)
    receiving._waiting.cache_clear()
    assert exporter.send().is_success
    receiving._waiting.cache_clear()
    response = exporter.send()
    assert "wait for a worker" in exporter.refusal(response, 429)
    assert response.headers["Retry-After"]
    tracing.update(claimed_until=None)
    eventually(lambda: exporter.send().is_success)


def test_exports_past_the_rate_are_refused_while_other_requests_are_not(exporter, team, settings):
    settings.API_REQUESTS_PER_MINUTE = 5
    refused = eventually(lambda: (response := exporter.send()).status_code == 429 and [response])
    assert exporter.refusal(refused[0], 429)
    assert 0 < int(refused[0].headers["Retry-After"]) <= 60
    assert team.get("assistants").is_success


def test_metrics_and_logs_are_accepted_with_a_warning_and_not_kept(exporter, team):
    for signal, answer in (
        ("metrics", ExportMetricsServiceResponse),
        ("logs", ExportLogsServiceResponse),
    ):
        response = exporter.send(path=OTLP.replace("traces", signal))
        warning = exporter.read(response, 200, answer).partial_success.error_message
        assert f"OTEL_{signal.upper()}_EXPORTER=none" in warning
    assert not SpanGroup.objects.of(team.workspace).exists()


def test_the_scope_trace_opens_nothing_but_the_otlp_routes(team):
    opened = {route.pattern.rpartition(">")[2] for route in routes() if "trace" in route.needs}
    assert opened == {f"/otlp/v1/{signal}" for signal in ("traces", "metrics", "logs")}
    team.assistant()
    sender = team.with_scopes("trace")
    for path in ("workspace", "assistants/bot", "assistants/bot/traces", "runs", "models"):
        assert sender.get(path).status_code == 403


def test_a_key_with_all_the_other_scopes_may_grant_trace_and_no_weaker_key_may(team):
    full = team.with_scopes("read", "test", "invoke", "write", "admin")
    full.with_scopes("trace")
    full.ok("POST", "invitations", {"email": "new@example.com", "role": "editor"})
    refused = team.with_scopes("admin").post("api-keys", json={"name": "x", "scopes": ["trace"]})
    assert refused.status_code == 403


def test_a_trace_shows_while_the_workspace_is_locked(team):
    if connection.vendor != "postgresql":
        pytest.skip("SQLite has one lock for all writes.")
    team.assistant()
    spans = turn()
    with locked(team.workspace.id):
        export(team, spans)
        assert run_of(team, spans)["output"] == "Hi"
