"""Plays the scenes that `record.py` names, with real packages. It runs in `.venv-agents`."""

import asyncio
import json
import os
import sys
from contextlib import nullcontext, suppress
from importlib import import_module

import openai
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

INSTRUMENTATIONS = {
    "genai": "opentelemetry.instrumentation.genai.openai",
    "openinference": "openinference.instrumentation.openai",
    "openllmetry": "opentelemetry.instrumentation.openai",
}
MODEL, URL = os.environ["OPENAI_MODEL"], os.environ["OPENAI_BASE_URL"]
PROMPT = "You work for a shop."
QUESTION = "Where are orders 17 and 18? I am zoë@example.com."
HISTORY = [{"role": "user", "content": "Hello."}, {"role": "assistant", "content": "Good day."}]
SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}}
TOOL = {"name": "lookup_order", "description": "Find an order.", "parameters": SCHEMA}
PRIVATE = {"extra_headers": {"X-Team": "header-secret"}}


def lookup_order(order_id: str) -> dict[str, str]:
    """Find an order."""
    return {"order_id": order_id, "status": "shipped"}


def result_of(arguments):
    return json.dumps(lookup_order(**json.loads(arguments)))


def chat(scene):
    said, history = QUESTION, HISTORY * (40 if scene == "long" else 1)
    if scene == "image":
        urls = ("https://example.com/parcel.png", "data:image/png;base64,aGVsbG8=")
        said = [{"type": "text", "text": "What is this?"}]
        said += [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    messages = [{"role": "system", "content": PROMPT}, *history, {"role": "user", "content": said}]
    asked = {"model": MODEL, "tools": [{"type": "function", "function": TOOL}], **PRIVATE}
    create = openai.OpenAI().chat.completions.create
    while True:
        if scene == "stream":
            options = {"stream": True, "stream_options": {"include_usage": True}}
            calls = streamed_calls(create(messages=messages, **asked, **options))
        else:
            message = create(messages=messages, **asked).choices[0].message
            calls = [call.model_dump() for call in message.tool_calls or ()]
        if not calls:
            return
        messages = [*messages, {"role": "assistant", "content": None, "tool_calls": calls}]
        for call in calls:
            result = result_of(call["function"]["arguments"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def streamed_calls(chunks):
    calls = []
    for choice in (choice for chunk in chunks for choice in chunk.choices):
        for piece in choice.delta.tool_calls or ():
            if piece.id:
                calls.append(piece.model_dump(exclude={"index"}))
            else:
                calls[-1]["function"]["arguments"] += piece.function.arguments
    return calls


def responses():
    items = [*HISTORY, {"role": "user", "content": QUESTION}]
    asked = {"model": MODEL, "instructions": PROMPT, "tools": [{"type": "function", **TOOL}]}
    while True:
        output = openai.OpenAI().responses.create(input=items, **asked, **PRIVATE).output
        if not (calls := [item for item in output if item.type == "function_call"]):
            return
        items = [*items, *(call.model_dump(exclude_none=True) for call in calls)]
        for call in calls:
            answer = {"call_id": call.call_id, "output": result_of(call.arguments)}
            items.append({"type": "function_call_output", **answer})


async def pydantic_ai():
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel

    Agent.instrument_all()
    agent = Agent(OpenAIChatModel(MODEL), instructions=PROMPT, tools=[lookup_order])
    await agent.run(QUESTION, model_settings=PRIVATE)


async def agent_framework():
    from agent_framework import Agent
    from agent_framework.openai import OpenAIChatCompletionClient

    client = OpenAIChatCompletionClient(MODEL, base_url=URL)
    await Agent(client, instructions=PROMPT, tools=[lookup_order]).run(QUESTION)


async def google_adk():
    from google.adk import Agent
    from google.adk.integrations.openai import OpenAILlm
    from google.adk.runners import InMemoryRunner

    model = OpenAILlm(model=MODEL, base_url=URL)
    agent = Agent(name="shop", model=model, instruction=PROMPT, tools=[lookup_order])
    await InMemoryRunner(agent).run_debug(QUESTION, session_id="chat-1", quiet=True)


provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
for part in sys.argv[1:]:
    if part in INSTRUMENTATIONS:
        import_module(INSTRUMENTATIONS[part]).OpenAIInstrumentor().instrument()
for line in sys.stdin:
    scene, tracer = line.strip(), trace.get_tracer("shop")
    if sys.argv[1] in INSTRUMENTATIONS:
        parent = tracer.start_as_current_span("turn", attributes={"session.id": "chat-1"})
        with suppress(openai.BadRequestError), nullcontext() if scene == "no_parent" else parent:
            responses() if scene == "responses" else chat(scene)
    else:
        asyncio.run(globals()[sys.argv[1]]())
    provider.force_flush()
    print("done", flush=True)
