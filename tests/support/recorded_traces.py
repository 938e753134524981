"""Reads the spans that real instrumentations exported. `record.py`, beside them, made them."""

import json
from collections import defaultdict

from engine.traces import otlp
from tests.support.processes import ROOT

RECORDINGS = ROOT / "tests/engine/traces/recordings"


def recorded_requests(sender):
    """Map each of a sender's scenes to its request, as OTLP JSON."""
    lines = (RECORDINGS / f"{sender}.jsonl").read_bytes().splitlines()
    return {json.loads(line)["scene"]: line for line in lines}


def recorded_traces(sender, scene="loop"):
    """List a scene's traces in order, each as its spans."""
    spans = otlp.decode_request(recorded_requests(sender)[scene], otlp.JSON).spans
    traces = defaultdict(list)
    for span in sorted(spans, key=lambda span: span.start_ns):
        traces[span.trace_id].append(span)
    return list(traces.values())


def every_recording():
    senders = sorted(path.stem for path in RECORDINGS.glob("*.jsonl"))
    return [(sender, scene) for sender in senders for scene in recorded_requests(sender)]
