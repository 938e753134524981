"""Records what real instrumentations export, around a model that is played on loopback.

    .venv/bin/python -m tests.engine.traces.recordings.record [SENDER ...]

For the two Vercel senders, VERCEL_FOLDER names a folder with the packages that `vercel.mjs`
imports. Each sender gets a file here: a line for each scene, with its spans as OTLP JSON. Stack
traces and the resource's details are left out, since they describe the machine.
"""

import base64
import json
import os
import re
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.frameworks import PYTHON, settings
from tests.support.mock import Mock, Raw
from tests.support.vendors import Answer, stream_of, written

HERE = Path(__file__).parent
MODEL = "gpt-4o-mini"
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
NUMBERS = count(1)
LOOKUPS = Answer(calls=[("lookup_order", {"order_id": n}) for n in ("17", "18")])
REPLY = Answer("Both have shipped.", input_tokens=200, cached_tokens=128, output_tokens=30)
LOOP = [LOOKUPS, REPLY]
ANSWERS = {
    "error": [Raw(400, {"error": {"message": "The model is out of order."}})],
    "image": [Answer("A parcel.")],
    "long": [Answer("Still here.")],
}
CLIENT = ("loop", "no_parent", "stream", "responses", "error", "image")
ON = {CAPTURE: "span_only"}
HIDDEN = {"OPENINFERENCE_HIDE_INPUTS": "true", "OPENINFERENCE_HIDE_OUTPUTS": "true"}
LATEST = {"OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental"}
# Each file has its sender's parts, its environment and its scenes.
SENDERS = {
    "genai": ("genai", ON, CLIENT),
    "openinference": ("openinference", {}, (*CLIENT, "long")),
    "openllmetry": ("openllmetry", {}, CLIENT),
    "genai-off": ("genai", {}, ["loop"]),
    "openinference-off": ("openinference", HIDDEN, ["loop"]),
    "openllmetry-off": ("openllmetry", {"TRACELOOP_TRACE_CONTENT": "false"}, ["loop"]),
    "all-three": ("genai openinference openllmetry", ON, ["loop", "stream"]),
    "pydantic-ai": ("pydantic_ai", {}, ["loop"]),
    "pydantic-ai-and-client": ("pydantic_ai openinference", {}, ["loop"]),
    "agent-framework": ("agent_framework", {"ENABLE_SENSITIVE_DATA": "true"}, ["loop"]),
    "agent-framework-off": ("agent_framework", {}, ["loop"]),
    "google-adk": ("google_adk", {}, ["loop"]),
    "google-adk-latest": ("google_adk", ON | LATEST, ["loop"]),
    "vercel": ("vercel OpenTelemetry", {}, ["loop", "stream", "error", "image", "off"]),
    "vercel-legacy": (
        "vercel LegacyOpenTelemetry",
        {},
        ["loop", "stream", "error", "image", "off"],
    ),
}


def record(name):
    parts, own, scenes = SENDERS[name]
    with Mock() as model, Mock() as collector:
        collector.answer(Raw(200))
        env = settings(model.url, MODEL) | own | {"PATH": os.environ["PATH"]}
        env |= {"OTEL_SDK_DISABLED": "false", "ENABLE_INSTRUMENTATION": "true"}
        env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.origin}
        command = [PYTHON, HERE / "senders.py", *parts.split()]
        if parts.startswith("vercel"):
            script = shutil.copy(HERE / "vercel.mjs", os.environ["VERCEL_FOLDER"])
            command = ["node", script, parts.split()[1]]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        lines = []
        with subprocess.Popen(command, env=env, **pipes) as sender:
            for scene in scenes:
                model.requests.clear()
                collector.requests.clear()
                model.answer(*(answering(model, each) for each in ANSWERS.get(scene, LOOP)))
                print(scene, file=sender.stdin, flush=True)
                assert sender.stdout.readline() == "done\n"
                sent = [each for one in collector.requests for each in resources(one.body)]
                lines.append({"scene": scene, "resourceSpans": without_the_machine(sent)})
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    (HERE / f"{name}.jsonl").write_text(text)


def answering(model, answer):
    def respond(request):
        protocol = "responses" if request.path.endswith("responses") else "chat"
        written_out = json.dumps(written(protocol, answer, len(model.requests)))
        # A real server gives each answer an id of its own, and instrumentations rely on that.
        written_out = re.sub("resp_1|chatcmpl-1", f"answer-{next(NUMBERS)}", written_out)
        reply, events = json.loads(written_out.replace('"model": "m"', f'"model": "{MODEL}"'))
        return stream_of(protocol, events) if request.body.get("stream") else Raw(200, reply)

    return respond if isinstance(answer, Answer) else answer


def resources(body):
    if isinstance(body, dict):
        return body["resourceSpans"]
    request = ExportTraceServiceRequest.FromString(body)
    found = MessageToDict(request, use_integers_for_enums=True)["resourceSpans"]
    for span in (span for one in found for scope in one["scopeSpans"] for span in scope["spans"]):
        for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
            span[key] = base64.b64decode(span[key]).hex()
    return found


def without_the_machine(value):
    if isinstance(value, dict):
        return {key: without_the_machine(item) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    private = ("exception.stacktrace", "process.", "host.", "service.instance", "code.")
    kept = (item for item in value if not item.get("key", "").startswith(private))
    return list(map(without_the_machine, kept))


if __name__ == "__main__":
    for chosen in sys.argv[1:] or SENDERS:
        record(chosen)
