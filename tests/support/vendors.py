"""Makes the mock speak each protocol as its vendor does. Whatever passes is checked by type."""

import json
import re
from dataclasses import dataclass
from typing import Any

from tests.support.mock import DONE, Chunks, Raw
from tests.support.vendor_types import checked_reply, request_fault

PROTOCOLS = ("chat", "responses", "messages")
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
SIGNATURE = "signed-reasoning"


@dataclass
class Answer:
    """Describes a model's reply in no protocol's terms."""

    text: str | None = None
    calls: tuple[tuple[str, Any], ...] = ()
    reasoning: str | None = None
    ending: str = "whole"  # The others are `cut` and `filtered`.
    input_tokens: int = 100
    cached_tokens: int = 0
    output_tokens: int = 20


def speak(mock, *answers):
    """Give these answers in order, in the protocol of each request, and repeat the last."""
    mock.answer(*(_answering(mock, each) if isinstance(each, Answer) else each for each in answers))


def _answering(mock, answer):
    def respond(request):
        protocol = next(name for name, path in PATHS.items() if path == request.path)
        if fault := request_fault(protocol, without_extensions(request.body)):
            return Raw(400, {"error": {"message": f"The vendor's types refuse this: {fault}"}})
        reply, events = written(protocol, answer, len(mock.requests))
        return stream_of(protocol, events) if request.body.get("stream") else Raw(200, reply)

    return respond


def without_extensions(body):
    """Drop the reasoning that other servers add to chat, of which OpenAI's types do not know."""
    if "messages" not in body:
        return body
    kept = [{k: v for k, v in m.items() if k != "reasoning_content"} for m in body["messages"]]
    return body | {"messages": kept}


def written(protocol, answer, number=1):
    """Return the answer as one reply, and as the events of a stream."""
    calls = [
        (f"call_{number}_{place}", name, json.dumps(arguments))
        for place, (name, arguments) in enumerate(answer.calls)
    ]
    reply, events = _WRITERS[protocol](answer, calls)
    checked_events = [checked_reply(protocol, event, is_event=True) for event in events]
    return checked_reply(protocol, reply), checked_events


def stream_of(protocol, events, *more, broken=False):
    if protocol == "chat":
        return Chunks(*events, *(more or [DONE]), broken=broken)
    return Chunks(*map(named_event, events), *more, broken=broken)


def named_event(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


def _pieces(text):
    return re.findall(r"\S+\s*", text or "")


def _chat(answer, calls):
    finish = {"cut": "length", "filtered": "content_filter"}.get(answer.ending)
    finish = finish or ("tool_calls" if calls else "stop")
    usage = {
        "prompt_tokens": answer.input_tokens,
        "completion_tokens": answer.output_tokens,
        "total_tokens": answer.input_tokens + answer.output_tokens,
        "prompt_tokens_details": {"cached_tokens": answer.cached_tokens},
    }
    message, deltas = {"role": "assistant", "content": answer.text}, [{"role": "assistant"}]
    if answer.reasoning:
        message["reasoning_content"] = answer.reasoning
        deltas += [{"reasoning_content": piece} for piece in _pieces(answer.reasoning)]
    deltas += [{"content": piece} for piece in _pieces(answer.text)]
    for index, (call_id, name, arguments) in enumerate(calls):
        call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": ""}}
        deltas.append({"tool_calls": [{"index": index, **call}]})
        for piece in _pieces(arguments):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
        whole = call | {"function": {"name": name, "arguments": arguments}}
        message["tool_calls"] = [*message.get("tool_calls", ()), whole]
    envelope = {"id": "chatcmpl-1", "created": 1, "model": "m", "object": "chat.completion.chunk"}
    choices = [{"index": 0, "delta": each} for each in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": finish})
    events = [envelope | {"choices": [choice]} for choice in choices]
    choice = {"index": 0, "message": message, "finish_reason": finish}
    reply = envelope | {"object": "chat.completion", "choices": [choice], "usage": usage}
    return reply, [*events, envelope | {"choices": [], "usage": usage}]


def output_message(text, item_id="msg_1", **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    item = {"type": "message", "id": item_id, "role": "assistant", "status": "completed"}
    return item | {"content": content, **fields}


def response_of(output, answer=None):
    """Return a response with these items, and the events that stream it."""
    answer = answer or Answer()
    reason = {"cut": "max_output_tokens", "filtered": "content_filter"}.get(answer.ending)
    status = "incomplete" if reason else "completed"
    begun = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "output": []}
    begun |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "error": None}
    usage = {
        "input_tokens": answer.input_tokens,
        "input_tokens_details": {"cached_tokens": answer.cached_tokens, "cache_write_tokens": 0},
        "output_tokens": answer.output_tokens,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": answer.input_tokens + answer.output_tokens,
    }
    reply = begun | {"output": output, "status": status, "usage": usage}
    reply["incomplete_details"] = reason and {"reason": reason}
    events = [{"type": "response.created", "response": begun}]
    for index, item in enumerate(output):
        place = {"item_id": item["id"], "output_index": index}
        if item["type"] == "reasoning":
            empty, kind = (
                {"summary": [], "encrypted_content": "unfinished"},
                "reasoning_summary_text",
            )
            text, place = item["summary"][0]["text"], place | {"summary_index": 0}
        elif item["type"] == "message":
            empty, kind, text = {"content": []}, "output_text", item["content"][0]["text"]
            place |= {"content_index": 0, "logprobs": []}
        else:
            empty, kind, text = {"arguments": ""}, "function_call_arguments", item["arguments"]
        added = {"type": "response.output_item.added", "output_index": index, "item": item | empty}
        events.append(added)
        events += [{"type": f"response.{kind}.delta", "delta": p, **place} for p in _pieces(text)]
        events.append(added | {"type": "response.output_item.done", "item": item})
    events.append({"type": f"response.{status}", "response": reply})
    return reply, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _responses(answer, calls):
    output = []
    if answer.reasoning:
        summary = [{"type": "summary_text", "text": answer.reasoning}]
        output.append(
            {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": SIGNATURE}
        )
    output += [output_message(answer.text)] if answer.text else []
    for call_id, name, arguments in calls:
        item = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id}
        output.append(item | {"name": name, "arguments": arguments})
    return response_of(output, answer)


def _messages(answer, calls):
    blocks = []  # Each entry is the whole block, its empty start, and its deltas.
    if answer.reasoning:
        deltas = [{"type": "thinking_delta", "thinking": p} for p in _pieces(answer.reasoning)]
        deltas.append({"type": "signature_delta", "signature": SIGNATURE})
        whole = {"type": "thinking", "thinking": answer.reasoning, "signature": SIGNATURE}
        blocks.append((whole, whole | {"thinking": "", "signature": ""}, deltas))
    if answer.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(answer.text)]
        blocks.append(({"type": "text", "text": answer.text}, {"type": "text", "text": ""}, deltas))
    for call_id, name, arguments in calls:
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in _pieces(arguments)]
        whole = {"type": "tool_use", "id": call_id, "name": name, "input": json.loads(arguments)}
        blocks.append((whole, whole | {"input": {}}, deltas))
    stop = {"cut": "max_tokens", "filtered": "refusal"}.get(answer.ending)
    stop = stop or ("tool_use" if calls else "end_turn")
    usage = {"input_tokens": answer.input_tokens - answer.cached_tokens, "output_tokens": 1}
    usage["cache_read_input_tokens"] = answer.cached_tokens
    begun = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": []}
    events = [{"type": "message_start", "message": begun | {"usage": usage}}]
    for index, (_, start, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    written_so_far = {"output_tokens": answer.output_tokens}
    events.append(
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": written_so_far}
    )
    reply = begun | {"content": [whole for whole, _, _ in blocks], "stop_reason": stop}
    return reply | {"usage": usage | written_so_far}, [*events, {"type": "message_stop"}]


_WRITERS = {"chat": _chat, "responses": _responses, "messages": _messages}
