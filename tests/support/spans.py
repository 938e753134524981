"""Writes GenAI spans by hand, for the traces that no recording has."""

import json

from engine.traces.span import Span

MS = 1_000_000


def span(number, attributes=(), *, parent=None, name="span", lasts=1, **fields):
    """The number is both the span's id and the millisecond at which it starts."""
    parent_id = parent and f"{parent:016x}"
    times = (number * MS, (number + lasts) * MS)
    ids = ("a" * 32, f"{number:016x}", parent_id)
    return Span(*ids, name, *times, attributes=dict(attributes), **fields)


def says(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def asks(tool, call_id="c1", **arguments):
    call = {"type": "tool_call", "id": call_id, "name": tool, "arguments": arguments}
    return {"role": "assistant", "parts": [call]}


def answers(result, call_id="c1"):
    part = {"type": "tool_call_response", "id": call_id, "response": result}
    return {"role": "tool", "parts": [part]}


def chat(number, messages, output, *, prompt="You work for a shop.", tools=(), more=(), **fields):
    """Text among the messages is the user's, and as the output it is the assistant's."""
    messages = [says("user", each) if isinstance(each, str) else each for each in messages]
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4o-mini",
        "gen_ai.system_instructions": prompt,
        "gen_ai.input.messages": json.dumps(messages),
        "gen_ai.tool.definitions": [{"type": "function", "name": name} for name in tools],
    }
    if output is not None:
        output = says("assistant", output) if isinstance(output, str) else output
        attributes["gen_ai.output.messages"] = json.dumps([output])
        attributes |= {"gen_ai.usage.input_tokens": 100, "gen_ai.usage.output_tokens": 20}
    return span(number, attributes | dict(more), **fields)


def tool(number, name, call_id=None, arguments=None, result=None, **fields):
    given = {"name": name, "call.id": call_id, "call.arguments": arguments, "call.result": result}
    attributes = {f"gen_ai.tool.{key}": value for key, value in given.items() if value is not None}
    return span(number, {"gen_ai.operation.name": "execute_tool"} | attributes, **fields)
