"""A real HTTP server on loopback that plays a provider, a tool's server or a web site."""

import json
import socketserver
import sys
import threading
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: Any  # Parsed if it is JSON, else bytes.
    target: str  # The path and query as they were sent.

    @property
    def said(self):
        """The content of a chat request's last message."""
        return self.body["messages"][-1]["content"]


@dataclass
class Say:
    """A model's reply, streamed word by word if the request asks for a stream."""

    text: str | None = None
    tool_calls: Sequence[tuple[str, Any]] = ()  # Arguments given as text are sent as they are.
    usage: tuple[int, int] | dict | None = (10, 5)  # Input and output tokens.
    delay: float = 0
    finish_reason: str | None = None
    extra: dict = field(default_factory=dict)  # More fields for the message.


@dataclass
class Raw:
    """Any answer. A body that is not text or bytes is sent as JSON; status 0 hangs up."""

    status: int = 200
    body: Any = b""
    headers: dict = field(default_factory=dict)
    delay: float = 0


class Chunks:
    """A stream of exactly these items, with no finish_reason or [DONE] unless they are listed.

    Text is a content delta, a dict is a whole event, bytes go out as they are, and a number is a
    pause in seconds. `broken` drops the connection in place of ending the body.
    """

    def __init__(self, *items, broken=False):
        self.items = items
        self.broken = broken


def delta(finish_reason=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}


STOP = delta("stop")
DONE = b"data: [DONE]\n\n"


class Mock:
    def __init__(self, port=0):
        self.requests: list[Request] = []
        self._answers: list = ["OK"]
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.mock = self
        self.port = self._server.server_address[1]
        self.origin = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.origin}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, *answers):
        """Give these in order, and repeat the last. A function is called with the request.

        On a path that is not a model's, text is the body, and a dict or list is sent as JSON.
        Embeddings count words, and use up no answer unless it is a `Raw` or a function.
        """
        with self._lock:
            self._answers = list(answers)

    def close(self):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _answer_to(self, request):
        with self._lock:
            self.requests.append(request)
            number, answer = len(self.requests), self._answers[0]
            unused = request.path.endswith("/embeddings") and isinstance(answer, str | Say)
            if len(self._answers) > 1 and not unused:
                del self._answers[0]
        answer = answer(request) if callable(answer) else answer
        if isinstance(answer, Raw | Chunks):
            return answer
        if not isinstance(answer, str | Say):
            return Raw(200, answer)
        say = Say(answer) if isinstance(answer, str) else answer
        if request.path.endswith("/embeddings"):
            return _embeddings(request.body["input"])
        if not request.path.endswith("/chat/completions"):
            return Raw(200, say.text or "", delay=say.delay)
        return completion(say, request.body, number)


def completion(say, body, number):
    calls = [
        {
            "id": f"call_{number}_{index}",
            "type": "function",
            "function": {
                "name": name,
                "arguments": args if isinstance(args, str) else json.dumps(args),
            },
        }
        for index, (name, args) in enumerate(say.tool_calls)
    ]
    finish_reason = say.finish_reason or ("tool_calls" if calls else "stop")
    usage = say.usage
    if isinstance(usage, tuple):
        usage = {"prompt_tokens": usage[0], "completion_tokens": usage[1]}
    if not body.get("stream"):
        message = {"role": "assistant", "content": say.text, **say.extra}
        if calls:
            message["tool_calls"] = calls
        choice = {"index": 0, "message": message, "finish_reason": finish_reason}
        return Raw(200, {"choices": [choice], "usage": usage}, delay=say.delay)
    first, *rest = (say.text or "").split(" ")
    items = [delta(role="assistant", **say.extra), say.delay, first, *(f" {w}" for w in rest)]
    items += [delta(tool_calls=[{"index": index, **call}]) for index, call in enumerate(calls)]
    items.append(delta(finish_reason))
    if usage and body.get("stream_options", {}).get("include_usage"):
        items.append({"choices": [], "usage": usage})
    return Chunks(*items, DONE)


def _embeddings(texts):
    data = []
    for index, text in enumerate(texts):
        vector = [0.0] * 256
        for word in text.lower().split():
            vector[zlib.crc32(word.strip(".,!?").encode()) % 256] += 1
        data.append({"index": index, "embedding": vector})
    return Raw(200, {"data": data, "usage": {"prompt_tokens": 10, "total_tokens": 10}})


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    mock: Mock

    def server_bind(self):
        socketserver.TCPServer.server_bind(self)  # HTTPServer would look up the host's name.

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        if body and "json" in self.headers.get("Content-Type", ""):
            body = json.loads(body)
        if self.server.mock._closed.is_set():
            self.close_connection = True
            return
        url = urlsplit(self.path)
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        request = Request(self.command, url.path, query, self.headers, body, self.path)
        answer = self.server.mock._answer_to(request)
        if isinstance(answer, Chunks):
            self._stream(answer)
        else:
            self._send(answer)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _send(self, answer):
        self.server.mock._closed.wait(answer.delay)
        if answer.status == 0:
            self.close_connection = True
            return
        body, content_type = answer.body, "text/plain; charset=utf-8"
        if not isinstance(body, str | bytes):
            body, content_type = json.dumps(body), "application/json"
        body = body.encode() if isinstance(body, str) else body
        self._begin(
            answer.status,
            {"Content-Type": content_type, "Content-Length": len(body), **answer.headers},
        )
        self.wfile.write(body)

    def _stream(self, answer):
        self._begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for item in answer.items:
            if isinstance(item, int | float):
                self.server.mock._closed.wait(item)
                continue
            if not isinstance(item, bytes):
                event = delta(content=item) if isinstance(item, str) else item
                item = f"data: {json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(item), item))
        if answer.broken:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass
