"""A refund agent on the `openai` client, which sends its traces to any OTLP/HTTP address.

    python app.py --instrumentation openinference "Refund order 17."

The exporter reads OTEL_EXPORTER_OTLP_ENDPOINT and OTEL_EXPORTER_OTLP_HEADERS. As it is, the agent
refunds an order that cannot be refunded. With SHOP_REFUNDS=fixed it no longer does.
"""

import argparse
import json
import os
from contextlib import nullcontext
from importlib import import_module
from uuid import uuid4

from openai import OpenAI
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from greenroom.agents import tool

INSTRUMENTATIONS = {
    "genai": "opentelemetry.instrumentation.genai.openai",
    "openinference": "openinference.instrumentation.openai",
    "openllmetry": "opentelemetry.instrumentation.openai",
}
PROMPTS = {
    "wrong": "You work for a shop. Look an order up, then refund it.",
    "fixed": "You work for a shop. Look an order up, then refund it only if it is refundable.",
}
ORDERS = {"17": {"total": 120, "refundable": False}, "18": {"total": 35, "refundable": True}}


@tool
def lookup_order(order_id: str) -> dict:
    """Find an order."""
    return {"order_id": order_id, **ORDERS.get(order_id, {"found": False})}


@tool
def issue_refund(order_id: str) -> dict:
    """Pay back an order."""
    return {"order_id": order_id, "refunded": True}


TOOLS = {"lookup_order": lookup_order, "issue_refund": issue_refund}
PARAMETERS = {
    "type": "object",
    "properties": {"order_id": {"type": "string"}},
    "required": ["order_id"],
}
DEFINITIONS = [
    {
        "type": "function",
        "function": {"name": name, "description": function.__doc__, "parameters": PARAMETERS},
    }
    for name, function in TOOLS.items()
]


def agent(messages: list[dict]) -> str:
    """Answer the last message. `greenroom test --agent app:agent` plays this function."""
    prompt = PROMPTS[os.environ.get("SHOP_REFUNDS", "wrong")]
    messages = [{"role": "system", "content": prompt}, *messages]
    with OpenAI() as client:
        for _ in range(10):
            answer = client.chat.completions.create(
                model=os.environ["OPENAI_MODEL"], messages=messages, tools=DEFINITIONS
            )
            message = answer.choices[0].message
            if not message.tool_calls:
                return message.content
            messages.append(message.model_dump(exclude_none=True))
            for call in message.tool_calls:
                result = json.dumps(
                    TOOLS[call.function.name](**json.loads(call.function.arguments))
                )
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise RuntimeError("The model kept calling tools.")


def main() -> None:
    parser = argparse.ArgumentParser(description="Talk to the shop's agent, and trace it.")
    parser.add_argument("messages", nargs="+", help="one for each turn")
    parser.add_argument("--instrumentation", choices=INSTRUMENTATIONS, default="genai")
    parser.add_argument("--session", default=str(uuid4()))
    parser.add_argument("--no-parent", action="store_true", help="open no span around a turn")
    options = parser.parse_args()

    # OpenTelemetry's own instrumentation leaves the messages out unless it is asked for them.
    os.environ.setdefault("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "span_only")
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    import_module(INSTRUMENTATIONS[options.instrumentation]).OpenAIInstrumentor().instrument()

    tracer, history = trace.get_tracer("shop"), []
    for text in options.messages:
        history.append({"role": "user", "content": text})
        # One span around the turn makes it one trace, and its session.id joins the turns.
        span = tracer.start_as_current_span("turn", attributes={"session.id": options.session})
        with nullcontext() if options.no_parent else span:
            reply = agent(history)
        history.append({"role": "assistant", "content": reply})
        print(reply)
    provider.shutdown()


if __name__ == "__main__":
    main()
