"""Serves a mock provider at the least CPU cost. The model's name chooses how it answers."""

import asyncio
import sys
from typing import Any

import orjson
import uvloop
from aiohttp import web

SLOW_SECONDS = 0.5
CHUNKS = 100

_USAGE = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 25}
_ENVELOPE = {"id": "chatcmpl-1", "created": 1, "model": "mock"}


def _completion(**message: Any) -> bytes:
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": "stop"}
    return orjson.dumps({**_ENVELOPE, "choices": [choice], "usage": _USAGE})


def _event(delta: dict[str, str], finish_reason: str | None = None, **more: Any) -> bytes:
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return b"data: %s\n\n" % orjson.dumps({**_ENVELOPE, "choices": [choice], **more})


_OK = _completion(content="OK")
_VERDICT = _completion(content='{"reason": "It is polite.", "score": 1}')
_LOOK_UP = {"name": "lookup_order", "arguments": '{"order_id": "17"}'}
_CALL = _completion(
    content=None, tool_calls=[{"id": "1", "type": "function", "function": _LOOK_UP}]
)
_SEARCH = {"name": "search_knowledge", "arguments": '{"query": "w17x"}'}
_SEARCHING = _completion(
    content=None, tool_calls=[{"id": "1", "type": "function", "function": _SEARCH}]
)
_STREAM = [_event({"content": "OK "})] * CHUNKS + [
    _event({}, "stop", usage=_USAGE) + b"data: [DONE]\n\n"
]


async def _answer(request: web.Request) -> web.StreamResponse:
    body = orjson.loads(await request.read())
    request.app[_CALLS][0] += 1
    if body.get("stream"):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        for event in _STREAM:
            await response.write(event)
        return response
    if body["model"] == "slow":
        await asyncio.sleep(SLOW_SECONDS)
    if body["model"] in ("wordy", "simulator"):
        text = f"Message {request.app[_CALLS][0]}. " + "Lorem ipsum dolor sit amet. " * 19
        move = orjson.dumps({"message": text, "state": "continue"}).decode()
        wordy = _completion(content=move if body["model"] == "simulator" else text)
        return web.Response(body=wordy, content_type="application/json")
    call = _SEARCHING if body["model"] == "searcher" else _CALL
    wants_tool = body.get("tools") and body["messages"][-1]["role"] == "user"
    reply = _VERDICT if body["model"] == "judge" else call if wants_tool else _OK
    return web.Response(body=reply, content_type="application/json")


async def _count(request: web.Request) -> web.Response:
    return web.json_response(request.app[_CALLS][0])


_CALLS = web.AppKey("calls", list[int])

if __name__ == "__main__":
    app = web.Application()
    app[_CALLS] = [0]
    app.add_routes([web.post("/v1/chat/completions", _answer), web.get("/calls", _count)])
    web.run_app(
        app,
        host="127.0.0.1",
        port=int(sys.argv[1]),
        backlog=2048,
        access_log=None,
        print=None,
        loop=uvloop.new_event_loop(),
    )
