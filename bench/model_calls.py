"""Measures the engine's own CPU time for one model call, plain and streamed.

    python bench/model_calls.py [--calls 3000] [--protocol chat] [--profile]

The server runs in another process and answers at once, so only the caller's CPU is counted.
"""

import argparse
import asyncio
import cProfile
import multiprocessing
import pstats
import socket
import sys
import time
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import orjson
import uvloop
from aiohttp import web

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from engine.environment import Endpoint, Price, ProtocolName
from engine.messages import Message, SystemMessage, UserMessage
from engine.model.calls import Calls
from engine.money import USD
from engine.outbound import AllowList, Outbound
from engine.protocols.registry import PROTOCOLS
from engine.schema.spec import ModelChoice

IN_FLIGHT = 50
CHUNKS = 100
KEY = "sk-a-key-that-is-looked-for-in-every-reply"
ENVELOPE = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "bench"}
USAGE = {"prompt_tokens": 20, "completion_tokens": CHUNKS}
NATIVE_USAGE = {"input_tokens": 20, "output_tokens": CHUNKS}
Answers = tuple[dict[str, Any], list[dict[str, Any]]]


def chat_answers() -> Answers:
    choice = {"message": {"role": "assistant", "content": "words " * 20}, "finish_reason": "stop"}
    word = {"choices": [{"index": 0, "delta": {"content": " some"}, "finish_reason": None}]}
    stop = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}], "usage": USAGE}
    events = [ENVELOPE | event for event in [word] * CHUNKS + [stop]]
    return {**ENVELOPE, "choices": [choice], "usage": USAGE}, events


def responses_answers() -> Answers:
    item = {"type": "message", "content": [{"type": "output_text", "text": "words " * 20}]}
    whole = {"status": "completed", "output": [item], "usage": NATIVE_USAGE}
    word = {"type": "response.output_text.delta", "item_id": "msg_1", "delta": " some"}
    return whole, [*[word] * CHUNKS, {"type": "response.completed", "response": whole}]


def messages_answers() -> Answers:
    ending = {"stop_reason": "end_turn", "usage": NATIVE_USAGE}
    word = {"index": 0, "delta": {"type": "text_delta", "text": " some"}}
    return {"content": [{"type": "text", "text": "words " * 20}], **ending}, [
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text"}},
        *[{"type": "content_block_delta", **word}] * CHUNKS,
        {"type": "message_delta", "delta": ending, "usage": NATIVE_USAGE},
        {"type": "message_stop"},
    ]


ANSWERS = {"chat": chat_answers, "responses": responses_answers, "messages": messages_answers}


def serve(listener: socket.socket, protocol: ProtocolName) -> None:
    reply, events = ANSWERS[protocol]()
    whole, stream = orjson.dumps(reply), b""
    for event in events:
        stream += f"event: {event['type']}\n".encode() if "type" in event else b""
        stream += b"data: %s\n\n" % orjson.dumps(event)
    stream += b"data: [DONE]\n\n" if protocol == "chat" else b""

    async def answer(request: web.Request) -> web.Response:
        return web.Response(body=stream if b'"stream"' in await request.read() else whole)

    app = web.Application()
    app.router.add_post("/v1" + PROTOCOLS[protocol].path, answer)
    web.run_app(app, sock=listener, access_log=None, print=None)


async def no_wait(*_: object) -> None:
    pass


async def measure(port: int, count: int, protocol: ProtocolName) -> None:
    prices = {"bench": Price(Decimal(1), Decimal(2))}
    endpoint = Endpoint(
        "main",
        f"http://127.0.0.1:{port}/v1",
        {"Authorization": KEY},
        prices=prices,
        protocol=protocol,
    )
    environment: Any = SimpleNamespace(
        outbound=Outbound(AllowList.parse(f"127.0.0.1:{port}")),
        confidential=[KEY],
        endpoint=lambda _: endpoint,
        before_call=no_wait,
        after_failure=no_wait,
        is_rate_limited=lambda _: False,
    )
    choice = ModelChoice(provider="main", model="bench")
    messages: list[Message] = [SystemMessage("Be brief."), UserMessage("Hello")]

    async def caller(times: int, stream: bool) -> None:
        for _ in range(times):
            calls, heard = Calls(environment, USD), list[str]()
            await calls.chat("assistant", choice, messages, [], stream=stream, on_text=heard.append)
            calls.usage()

    for label, stream in (("plain call", False), (f"stream of {CHUNKS} chunks", True)):
        await asyncio.gather(*(caller(1, stream) for _ in range(IN_FLIGHT)))
        started, each = time.process_time(), max(1, count // IN_FLIGHT)
        await asyncio.gather(*(caller(each, stream) for _ in range(IN_FLIGHT)))
        print(f"{label}: {(time.process_time() - started) * 1000 / (each * IN_FLIGHT):.3f} ms CPU")
    await environment.outbound.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=3000)
    parser.add_argument("--protocol", choices=list(ANSWERS), default="chat")
    parser.add_argument("--profile", action="store_true")
    options = parser.parse_args()
    listener = socket.create_server(("127.0.0.1", 0), backlog=IN_FLIGHT)
    multiprocessing.Process(target=serve, args=(listener, options.protocol), daemon=True).start()
    measuring = measure(listener.getsockname()[1], options.calls, options.protocol)
    if options.profile:
        profile = cProfile.Profile()
        profile.runcall(uvloop.run, measuring)
        pstats.Stats(profile).sort_stats("tottime").print_stats(25)
    else:
        uvloop.run(measuring)


if __name__ == "__main__":
    main()
