"""Defines the command `serve`, which migrates the database and starts the web server and
a worker."""

import ipaddress
import os
import signal
import socket
import sys
from argparse import ArgumentParser
from contextlib import nullcontext
from typing import Any
from urllib.parse import urljoin

import uvicorn
from django.conf import settings
from django.core.management import BaseCommand, CommandError
from django.db import OperationalError, connection

from engine.errors import Invalid
from workers.embedded import worker_beside
from workers.first_start import FirstLogin, add_demo, create_first_workspace
from workers.web_server import WebServer
from workspaces.access.claims import claim_link
from workspaces.db.migrating import migrate
from workspaces.management.options import Once


class Command(BaseCommand):
    help = "Check the settings, migrate, and serve the API and the dashboard with a worker beside."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", action=Once, default="127.0.0.1")
        parser.add_argument(
            "--port", action=Once, type=int, default=os.environ.get("GREENROOM_PORT") or 8000
        )
        parser.add_argument("--demo", action="store_true", help="load the example assistant")
        parser.add_argument("--no-worker", action="store_true", help="workers run elsewhere")

    def handle(self, *, host: str, port: int, demo: bool, no_worker: bool, **_: Any) -> None:
        listener = _listen(host, port)
        address, port = listener.getsockname()[:2]
        if _is_private(address) and "GREENROOM_ALLOW_OUTBOUND" not in os.environ:
            # Whoever can reach this server is on this machine, and may use models on it too.
            settings.ALLOW_OUTBOUND = os.environ["GREENROOM_ALLOW_OUTBOUND"] = "127.0.0.0/8,::1"
        try:
            migrate()
        except OperationalError as error:
            raise CommandError(f"The database cannot be reached: {error}") from None
        shown = f"[{host}]" if ":" in host else host
        self._greet(settings.PUBLIC_URL or f"http://{shown}:{port}", demo)
        connection.close()

        # uvicorn raises the signal again once it has stopped; the worker must still be stopped.
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda *_: sys.exit(0))
        config = uvicorn.Config(
            "config.asgi:application",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,  # GREENROOM_PROXIES says how far forwarded addresses are trusted.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=5,
        )
        with nullcontext() if no_worker else worker_beside():
            WebServer(config).run([listener])

    def _greet(self, url: str, demo: bool) -> None:
        lines = [f"Greenroom is at {url}"]
        # A hosted server's output goes to a log, which is no place for a password.
        if not settings.EMBEDDED and not demo:
            lines.append("  To add a team, run: manage.py create_workspace NAME --owner EMAIL")
        elif login := create_first_workspace():
            lines += _first_login(login, url)
        elif settings.PASSWORDS:
            lines.append("  Lost your password? Run: manage.py changepassword EMAIL")
        else:
            lines.append("  Cannot log in? Run: manage.py sso_link EMAIL")
        try:
            if demo and (loaded := add_demo()):
                lines.append(f"  Demo:     {loaded}")
        except Invalid as error:
            lines.append(f"  The demo was not loaded. {error}")
        self.stdout.write("\n".join(lines))
        self.stdout.flush()


def _first_login(login: FirstLogin, url: str) -> list[str]:
    if login.password:
        way_in, note = f"Password: {login.password}", "The password and the key are"
    else:
        link = urljoin(url, claim_link(login.email))
        way_in, note = f"Link:     {link}", "The link connects single sign-on. It and the key are"
    return [
        f"  Login:    {login.email}",
        f"  {way_in}",
        f"  API key:  {login.api_key}",
        f"  {note} shown only this once.",
    ]


def _is_private(address: str) -> bool:
    """Say whether only this machine can call the server. Loopback behind a proxy does not count."""
    is_shared = settings.PUBLIC_URL or settings.ALLAUTH_TRUSTED_PROXY_COUNT or settings.SIGNUP
    return settings.EMBEDDED and ipaddress.ip_address(address).is_loopback and not is_shared


def _listen(host: str, port: int) -> socket.socket:
    """Open the socket. Call it first, so that a busy port fails before any secret is printed."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise CommandError(f"Cannot listen on {host}:{port} ({error}). Try --port.") from None
