"""Serves the same sandbox at a URL: python serve.py PORT. Any language can do this."""

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from shop import Shop

from greenroom.agents import ToolError

SHOPS: dict[str, Shop] = {}


def answer(path: str, body: dict[str, Any]) -> dict[str, Any]:
    if path == "/start":
        SHOPS[body["run"]] = Shop(body["setup"])
        return {}
    if path == "/end":  # After a crash it may come twice, or for a run that never started.
        shop = SHOPS.pop(body["run"], None)
        return {"state": shop.state()} if shop else {}
    shop = SHOPS[body["run"]]
    tools = {"lookup_order": shop.lookup_order, "cancel_order": shop.cancel_order}
    try:
        return {"result": tools[body["tool"]](**body["arguments"])}
    except ToolError as error:
        return {"error": str(error)}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text = json.dumps(answer(self.path, body)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)


class Server(ThreadingHTTPServer):
    request_queue_size = 1024  # Hundreds of runs may start at once.


if __name__ == "__main__":
    Server(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
