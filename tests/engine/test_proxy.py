"""The operator's proxy and a private CA. Every socket here is a loopback server of the test's."""

import asyncio
import os
import select
import socket
import socketserver
import ssl
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from engine.outbound import AllowList, Outbound, OutboundError, addresses
from engine.outbound.proxy import Proxy, tunnel_targets
from tests.support.mock import Mock, Raw


class Tunnel(socketserver.StreamRequestHandler):
    """Connects only to the port that the test has opened, whatever it is asked for."""

    def handle(self):
        head = b"".join(iter(self.rfile.readline, b"\r\n")).decode()
        self.server.asked.append(head)
        if f":{self.server.onward} " not in head:
            self.wfile.write(b"HTTP/1.1 403 Forbidden\r\n\r\n")
            return
        with socket.create_connection(("127.0.0.1", self.server.onward)) as onward:
            self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
            other = {self.request: onward, onward: self.request}
            while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                other[ready].sendall(data)


@pytest.fixture
def proxy(mock):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads, server.asked, server.onward = True, [], mock.port
        server.setting = f"http://me:p%40ss@127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def loopback_is_public(monkeypatch):
    monkeypatch.setattr(addresses, "is_public", lambda address: address == "127.0.0.1")


def fetch(url, proxy, allowed=""):
    async def request():
        outbound = Outbound(AllowList.parse(allowed), Proxy.parse(proxy.setting))
        try:
            return await outbound.request("GET", url, timeout=60, follow_redirects=True)
        finally:
            await outbound.close()

    with ThreadPoolExecutor(1) as beside_playwright:
        return beside_playwright.submit(asyncio.run, request()).result()


@pytest.mark.parametrize(
    ("host", "resolved", "targets"),
    [
        ("a.example", ["2606:4700::1", "10.0.0.1", "1.1.1.1"], ["1.1.1.1", "2606:4700::1"]),
        ("a.example", ["169.254.169.254", "::ffff:127.0.0.1", "10.1.0.1"], []),
        ("a.example", [], []),
        ("named.example", ["1.1.1.1"], ["named.example"]),
        ("named.example", [], ["named.example"]),
        ("named.example", ["10.0.0.1"], []),
    ],
)
def test_the_proxy_gets_only_public_addresses_and_allowed_names(host, resolved, targets):
    allowed = AllowList.parse("10.1.0.0/16, named.example:443")
    assert tunnel_targets(allowed, host, 443, resolved) == targets


@pytest.mark.parametrize("bad", ["proxy:3128", "socks5://a:hunter2@b:1", "http://a:hunter2@b:x"])
def test_a_bad_setting_is_refused_without_its_password(bad):
    with pytest.raises(ValueError, match="http://HOST:PORT") as refusal:
        Proxy.parse(bad)
    assert "hunter2" not in str(refusal.value)


def test_a_request_is_tunnelled_to_the_address_that_was_judged(proxy, mock, loopback_is_public):
    assert fetch(f"http://localhost:{mock.port}/page", proxy).text == "OK"
    [head], [request] = proxy.asked, mock.requests
    assert head.startswith(f"CONNECT 127.0.0.1:{mock.port} ") and "Basic bWU6cEBzcw==" in head
    assert request.headers["Host"] == f"localhost:{mock.port}"
    assert "Proxy-Authorization" not in request.headers


def test_a_proxy_that_refuses_is_not_gone_around(proxy, loopback_is_public):
    with Mock() as other, pytest.raises(OutboundError, match=r"proxy .* answered HTTP 403"):
        fetch(other.origin, proxy)
    assert not other.requests


def test_the_guard_holds_and_the_operators_own_networks_are_reached_directly(proxy, mock):
    with Mock() as allowed:
        allowed.answer(Raw(302, "", {"Location": mock.origin}))
        for url in (mock.origin, f"http://localhost:{mock.port}", proxy.setting, allowed.origin):
            with pytest.raises(OutboundError, match="GREENROOM_ALLOW_OUTBOUND"):
                fetch(url, proxy, f"127.0.0.1:{allowed.port}")
    assert (len(allowed.requests), proxy.asked, mock.requests) == (1, [], [])


FETCH = """
import asyncio, sys
from engine.outbound import AllowList, Outbound, addresses
from engine.outbound.proxy import Proxy
addresses.is_public = lambda address: address == "127.0.0.1"
async def main():
    for proxy in (None, Proxy.parse(sys.argv[2])):
        outbound = Outbound(AllowList(), proxy)
        print((await outbound.request("GET", sys.argv[1], timeout=60)).text)
        await outbound.close()
asyncio.run(main())
"""


def test_a_private_ca_is_trusted_through_ssl_cert_file(proxy, mock, tmp_path, loopback_is_public):
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    script = f"""{new} -subj /CN=ca -keyout ca.key -out ca.pem -addext keyUsage=keyCertSign
        {new} -subj /CN=site -keyout site.key -out site.pem -CA ca.pem -CAkey ca.key \\
            -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE"""
    subprocess.run(["sh", "-ec", script], cwd=tmp_path, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(tmp_path / "site.pem", tmp_path / "site.key")
    mock._server.get_request = lambda: _with_tls(context, mock._server.socket)
    url = f"https://localhost:{mock.port}/"

    with pytest.raises(OutboundError, match=r"was not accepted.*SSL_CERT_FILE"):
        fetch(url, proxy)
    trusting = os.environ | {"SSL_CERT_FILE": str(tmp_path / "ca.pem")}
    command = [sys.executable, "-c", FETCH, url, proxy.setting]
    said = subprocess.check_output(command, env=trusting, cwd=Path(__file__).parents[2], text=True)
    assert (said, len(proxy.asked)) == ("OK\nOK\n", 2)


def _with_tls(context, listener):
    connection, address = listener.accept()
    return context.wrap_socket(connection, server_side=True), address
