"""Fixtures for the dashboard: a logged-in HTTP client, and a logged-in Chromium."""

import asyncio
import contextlib
import re
import shutil
import uuid
from unittest.mock import patch

import httpx
import pytest

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
PHONE = {"width": 390, "height": 800}
# Pages that are not ours, such as the OpenID provider's, name hosts on the internet.
_ONLY_LOOPBACK = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]
_NO_GPU = ["--disable-gpu", "--disable-software-rasterizer"]  # Emulating one only costs time.
DESKTOP = {"width": 1360, "height": 860}
# Only the violations leave the browser, since axe's whole report is slow to pass to Python.
_VIOLATIONS = "axe.run({resultTypes: ['violations'], preload: false}).then(all => all.violations)"


def member(team, role):
    """The team's owner, or a new user with that role."""
    from workspaces.models import Member, User

    if role == "owner":
        return team.owner
    user = User(email=f"{role}-{uuid.uuid4().hex[:8]}@example.com")
    user.set_unusable_password()
    user.save()
    Member.objects.create(workspace=team.workspace, user=user, role=role)
    return user


def session_of(user):
    """A session's key, made without the cost of hashing a password."""
    from django.test import Client

    client = Client()
    client.force_login(user)
    return client.cookies["sessionid"].value


class Visitor(httpx.Client):
    """A user without a browser. It passes the CSRF check.

    It follows no redirect but the one that adds the workspace to an address.
    """

    def __init__(self, server_url, user=None):
        token = uuid.uuid4().hex
        super().__init__(base_url=server_url, timeout=90, verify=False)
        self.user = user
        self.cookies.set("csrftoken", token, "127.0.0.1")
        if user:
            self.cookies.set("sessionid", session_of(user), "127.0.0.1")
        self.event_hooks["request"].append(self._add_token)

    def _add_token(self, request):
        request.headers["X-CSRFToken"] = self.cookies["csrftoken"]

    def send(self, request, **options):
        response = super().send(request, **options)
        target = response.headers.get("Location", "")
        asked = plain(request.url.raw_path.decode())
        if request.method == "GET" and target and plain(target) == asked:
            return super().send(response.next_request, **options)
        return response

    def html(self, path, **query):
        """A page that must load, parsed by lxml."""
        response = self.get(path, params=query or None, follow_redirects=True)
        assert response.status_code == 200, f"{path}: {response.status_code}"
        return parsed(response)

    def text(self, path, **query):
        return words_of(self.html(path, **query))


def home(team):
    """What the addresses of the team's pages begin with."""
    return f"/w/{team.workspace.id}"


def plain(address):
    """The address without its workspace."""
    return re.sub(r"^/w/[^/]+", "", address)


def parsed(response):
    import lxml.html

    return lxml.html.fromstring(response.text)


def words_of(element):
    return " ".join(" ".join(element.itertext()).split())


def check_page(page):
    """axe finds nothing serious and nothing overflows: wide and light, then narrow and dark."""
    from axe_playwright_python.sync_playwright import Axe

    if not page.evaluate("'axe' in window"):
        page.evaluate(Axe().axe_script)
    for size, scheme in ((PHONE, "dark"), (DESKTOP, "light")):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=scheme)
        serious = [
            (fault["id"], [node["html"] for node in fault["nodes"][:3]])
            for fault in page.evaluate(_VIOLATIONS)
            if fault["impact"] in ("serious", "critical")
        ]
        assert not serious, f"{page.url} in {scheme}: {serious}"
        width = page.evaluate("document.documentElement.scrollWidth")
        assert width <= size["width"], f"{page.url} is {width} px wide"


@pytest.fixture
def visit(server):
    """`visit(team, role)` is a `Visitor`, and `visit()` one who has not logged in."""
    with contextlib.ExitStack() as stack:
        yield lambda team=None, role="owner": stack.enter_context(
            Visitor(server.url, team and member(team, role))
        )


@pytest.fixture(scope="session")
def launched_chromium():
    """The browser, and the event loop that Playwright runs in the tests' own thread."""
    if not CHROMIUM:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, args=[*_ONLY_LOOPBACK, *_NO_GPU]
        )
        loop = asyncio.get_running_loop()
        asyncio._set_running_loop(None)  # The server may start next, and it queries the database.
        yield browser, loop
        asyncio._set_running_loop(loop)


@pytest.fixture
def chromium(launched_chromium):
    """Playwright's loop counts as running only during this test, so others can run their own."""
    browser, loop = launched_chromium

    def servers_loop():
        if (running := asyncio.get_running_loop()) is loop:
            raise RuntimeError
        return running

    asyncio._set_running_loop(loop)
    # Django refuses queries on an event loop. It should go on doing so on the server's.
    with patch("django.utils.asyncio.get_running_loop", servers_loop):
        yield browser
    asyncio._set_running_loop(None)


@pytest.fixture
def browse(chromium, server):
    """`browse(team, role)` is a Playwright page. A console error or a CSP violation fails."""
    faults = []

    def note(message):
        if message.type == "error":
            faults.append(f"{message.text} ({message.location['url']})")

    with contextlib.ExitStack() as stack:

        def open_page(team=None, role="owner"):
            context = chromium.new_context(
                base_url=server.url, viewport=DESKTOP, reduced_motion="reduce"
            )
            stack.callback(context.close)
            if team:
                session = session_of(member(team, role))
                context.add_cookies([{"name": "sessionid", "value": session, "url": server.url}])
            page = context.new_page()
            page.on("console", note)  # Chromium reports CSP violations here too.
            page.on("pageerror", lambda error: faults.append(str(error)))
            page.faults = faults  # A test that provokes a refusal checks and clears these.
            return page

        yield open_page
    assert not faults
